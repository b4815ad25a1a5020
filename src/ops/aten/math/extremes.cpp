#include "base/parallel.h"
#include "ops/aten/math/folds.h"
#include "ops/dispatch/define.h"

namespace rush::ops {
namespace {

/// The position of the first NaN, or else of the first value that no other beats.
template <typename T, typename NoBetter>
int64_t find_extreme(const T* values, int64_t length, const NoBetter& no_better) {
  int64_t position = 0;
  T best = values[0];
  for (int64_t i = 0; i < length; ++i) {
    if (no_better(values[i], best)) [[likely]]
      continue;
    position = i;
    best = values[i];
    if (std::isnan(best)) break;
  }
  return position;
}

/// The extreme values, and their row-major positions among the reduced dimensions.
void prepare_extremes(Step& step, const Tensor& x, const Dims& dims, bool keepdim, bool largest) {
  const Reduction reduction(x, dims, keepdim);
  check(reduction.length > 0, "the input {} has no elements along the dimensions {}", x.sizes(), reduction.dims);
  Reals::visit(x.dtype(), [&]<typename T>() {
    const Operand in = reduction.input(step, x, dtype_of<T>());
    const Operand values = step.output(x.dtype(), reduction.result_sizes, dtype_of<T>());
    const Operand positions = step.output(DType::Int64, reduction.result_sizes);
    step.run([=, rows = reduction.rows, length = reduction.length](const Memory& m) {
      parallel_each(rows, length, [&](int64_t row) {
        const T* line = m.get<T>(in) + row * length;
        const int64_t position =
            largest ? find_extreme(line, length, std::less_equal()) : find_extreme(line, length, std::greater_equal());
        m.get<T>(values)[row] = line[position];
        m.get<int64_t>(positions)[row] = position;
      });
    });
  });
}

Value extremes(const Tensor& x, const Dims& dims, bool keepdim, bool largest) {
  return call<Value>("rush::extremes", x, dims, keepdim, largest);
}

Dims one_or_all(std::optional<int64_t> dim) { return dim ? Dims{*dim} : Dims(); }

void define_end(Definitions& ops, std::string_view name, bool largest) {
  ops.composite(fmt::format("aten::{}(Tensor self) -> Tensor", name),
                [largest](const Tensor& x) -> Value { return extremes(x, {}, false, largest)[0]; });
  ops.composite(
      fmt::format("aten::{}.dim(Tensor self, int dim, bool keepdim=False) -> (Tensor values, Tensor indices)", name),
      [largest](const Tensor& x, int64_t dim, bool keepdim) { return extremes(x, {dim}, keepdim, largest); });
  ops.composite(fmt::format("aten::{}.other(Tensor self, Tensor other) -> Tensor", name), largest ? maximum : minimum);
  ops.composite(fmt::format("aten::a{}(Tensor self, int[1] dim=[], bool keepdim=False) -> Tensor", name),
                [largest](const Tensor& x, const Dims& dims, bool keepdim) -> Value {
                  return extremes(x, dims, keepdim, largest)[0];
                });
  ops.composite(fmt::format("aten::arg{}(Tensor self, int? dim=None, bool keepdim=False) -> Tensor", name),
                [largest](const Tensor& x, std::optional<int64_t> dim, bool keepdim) -> Value {
                  return extremes(x, one_or_all(dim), keepdim, largest)[1];
                });
}

}  // namespace

void define_extremes(Definitions& ops) {
  ops.primitive("rush::extremes(Tensor self, int[] dims, bool keepdim, bool largest) -> (Tensor, Tensor)",
                prepare_extremes);
  define_end(ops, "max", true);
  define_end(ops, "min", false);
  ops.composite("aten::aminmax(Tensor self, *, int? dim=None, bool keepdim=False) -> (Tensor min, Tensor max)",
                [](const Tensor& x, std::optional<int64_t> dim, bool keepdim) {
                  const Dims dims = one_or_all(dim);
                  return Tuple{extremes(x, dims, keepdim, false)[0], extremes(x, dims, keepdim, true)[0]};
                });
}

}  // namespace rush::ops
