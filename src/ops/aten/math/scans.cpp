#include "base/integers.h"
#include "base/parallel.h"
#include "ops/aten/math/element_functions.h"
#include "ops/aten/math/folding.h"
#include "ops/aten/math/folds.h"
#include "ops/dispatch/define.h"

namespace rush::ops {
namespace {

/// A result of the shape of `x`, which the kernel writes row by row.
Operand output_rows(Step& step, const Tensor& x, const Reduction& lines, DType dtype, DType as) {
  return step.output(TensorType::contiguous(dtype, x.sizes()), lines.layout(x, as));
}

template <typename Combine, typename T>
[[gnu::always_inline]] inline void scan_line(const T* x, T* y, int64_t length, int64_t step) {
  Accumulator<T> total = y[0] = x[0];
  for (int64_t i = 1; i < length; ++i) y[i * step] = total = Combine()(total, Accumulator<T>(x[i * step]));
}

/// Scans `count` neighbouring lines, whose values are `step` apart, a row of them at a time.
template <typename Combine, int64_t kMostLines, typename T>
void scan_lines(const T* x, T* y, int64_t length, int64_t count, int64_t step) {
  if (count == 1) return scan_line<Combine>(x, y, length, step);
  Accumulator<T> totals[kMostLines];
  for (int64_t j = 0; j < count; ++j) totals[j] = y[j] = x[j];
  for (int64_t i = step; i < length * step; i += step) {
    for (int64_t j = 0; j < count; ++j) y[i + j] = totals[j] = Combine()(totals[j], Accumulator<T>(x[i + j]));
  }
}

template <typename TypeList, typename Combine>
void prepare_scan(Step& step, const Tensor& x, int64_t dim) {
  constexpr int64_t kWidth = 256;
  constexpr int64_t kFewestAcross = 8;  // Fewer lines are scanned one by one, with the total in a register.
  const Folding folding(x, Reduction(x, {dim}, true));
  TypeList::visit(x.dtype(), [&]<typename T>() {
    const Operand in = folding.input(step, x, dtype_of<T>());
    const Operand out = step.output(TensorType::contiguous(x.dtype(), x.sizes()), folding.layout(x, dtype_of<T>()));
    step.run([=, shape = folding.shape](const Memory& m) {
      const int64_t width = shape.inner < kFewestAcross ? 1 : std::min(kWidth, shape.inner);
      const int64_t blocks = ceil_div(shape.inner, width);
      parallel_for(shape.outer, 2 * shape.length * shape.inner, [&](int64_t begin, int64_t end) {
        const auto scan = [&](int64_t slab, int64_t block) {
          const int64_t at = slab * shape.length * shape.inner + block * width;
          scan_lines<Combine, kWidth>(m.get<T>(in) + at, m.get<T>(out) + at, shape.length,
                                      std::min(width, shape.inner - block * width), shape.inner);
        };
        const T* x = m.get<T>(in);
        T* y = m.get<T>(out);
        for (int64_t slab = begin, length = shape.length; shape.inner == 1 && slab < end; ++slab)
          scan_line<Combine>(x + slab * length, y + slab * length, length, 1);
        for (int64_t slab = begin; shape.inner > 1 && slab < end; ++slab)
          parallel_each(blocks, 2 * shape.length * width, [&](int64_t block) { scan(slab, block); });
      });
    });
  });
}

struct LogAddExp {
  auto operator()(auto a, auto b) const { return log_add_exp(a, b); }
};

/// Unlike `max`, this takes the last of equal values, and the last NaN.
template <typename AtLeastAsGood>
void prepare_running_extreme(Step& step, const Tensor& x, int64_t dim) {
  const Reduction lines(x, {dim}, true);
  Reals::visit(x.dtype(), [&]<typename T>() {
    const Operand in = lines.input(step, x, dtype_of<T>());
    const Operand extremes = output_rows(step, x, lines, x.dtype(), dtype_of<T>());
    const Operand positions = output_rows(step, x, lines, DType::Int64, DType::Int64);
    step.run([=, rows = lines.rows, length = lines.length](const Memory& m) {
      parallel_each(rows, 2 * length, [&](int64_t row) {
        const T* values = m.get<T>(in) + row * length;
        for (int64_t i = 0, best = 0; i < length; ++i) {
          if (std::isnan(values[i]) || AtLeastAsGood()(values[i], values[best])) best = i;
          m.get<T>(extremes)[row * length + i] = values[best];
          m.get<int64_t>(positions)[row * length + i] = best;
        }
      });
    });
  });
}

Tensor differences(const Tensor& x, int64_t order, int64_t dim, const Tensor& prepend, const Tensor& append) {
  check(x.dim() > 0, "the input must have a dimension");
  check(order >= 0, "the order must not be negative, but it is {}", order);
  if (order == 0) return clone(x);
  std::vector<Tensor> parts = {prepend, x, append};
  std::erase_if(parts, [](const Tensor& part) { return !part.defined(); });
  Tensor result = parts.size() > 1 ? cat(parts, dim) : x;
  do {
    const Tensor later = slice(result, dim, 1, {});
    const Tensor earlier = slice(result, dim, 0, -1);
    result = result.dtype() == DType::Bool ? ne(later, earlier) : later - earlier;
  } while (--order > 0 && result.size(dim) > 0);
  return result;
}

}  // namespace

void define_scans(Definitions& ops) {
  ops.primitive("rush::cumsum(Tensor self, int dim) -> Tensor", prepare_scan<Numbers, std::plus<>>);
  ops.primitive("rush::cumprod(Tensor self, int dim) -> Tensor", prepare_scan<Numbers, std::multiplies<>>);
  for (const char* name : {"cumsum", "cumprod"}) {
    ops.composite(
        fmt::format("aten::{}(Tensor self, int dim, *, ScalarType? dtype=None) -> Tensor", name),
        [primitive = fmt::format("rush::{}", name)](const Tensor& x, int64_t dim, std::optional<DType> dtype) {
          return call(primitive, to(x, dtype.value_or(accumulated_dtype(x.dtype()))), dim);
        });
  }
  ops.primitive("aten::logcumsumexp(Tensor self, int dim) -> Tensor", prepare_scan<Inexact, LogAddExp>);
  ops.primitive("aten::cummax(Tensor self, int dim) -> (Tensor values, Tensor indices)",
                prepare_running_extreme<std::greater_equal<>>);
  ops.primitive("aten::cummin(Tensor self, int dim) -> (Tensor values, Tensor indices)",
                prepare_running_extreme<std::less_equal<>>);
  ops.composite("aten::diff(Tensor self, int n=1, int dim=-1, Tensor? prepend=None, Tensor? append=None) -> Tensor",
                differences);
}

}  // namespace rush::ops
