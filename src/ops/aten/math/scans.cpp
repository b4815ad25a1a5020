#include "base/parallel.h"
#include "ops/aten/math/element_functions.h"
#include "ops/aten/math/folds.h"
#include "ops/dispatch/define.h"

namespace rush::ops {
namespace {

/// A result of the shape of `x`, which the kernel writes row by row.
Operand output_rows(Step& step, const Tensor& x, const Reduction& lines, DType dtype, DType as) {
  return step.output(TensorType::contiguous(dtype, x.sizes()), lines.layout(x, as));
}

template <typename TypeList, typename Combine>
void prepare_scan(Step& step, const Tensor& x, int64_t dim) {
  const Reduction lines(x, {dim}, true);
  TypeList::visit(x.dtype(), [&]<typename T>() {
    const Operand in = lines.input(step, x, dtype_of<T>());
    const Operand out = output_rows(step, x, lines, x.dtype(), dtype_of<T>());
    step.run([=, rows = lines.rows, length = lines.length](const Memory& m) {
      parallel_each(rows, 2 * length, [&](int64_t row) {
        const T* values = m.get<T>(in) + row * length;
        T* totals = m.get<T>(out) + row * length;
        Accumulator<T> total = totals[0] = values[0];
        for (int64_t i = 1; i < length; ++i) totals[i] = total = Combine()(total, Accumulator<T>(values[i]));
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
