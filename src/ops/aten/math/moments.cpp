#include "base/parallel.h"
#include "ops/aten/math/folds.h"
#include "ops/dispatch/define.h"

namespace rush::ops {
namespace {

/// The variance, or its square root, and the mean.
void prepare_moments(Step& step, const Tensor& x, const Dims& dims, double correction, bool keepdim, bool root) {
  require_inexact(x);
  const Reduction reduction(x, dims, keepdim);
  const double freedom = std::max(reduction.length - correction, 0.0);
  Inexact::visit(x.dtype(), [&]<typename T>() {
    using Real = decltype(std::real(T()));
    const Operand in = reduction.input(step, x, dtype_of<T>());
    const Operand spreads = step.output(real_dtype(x.dtype()), reduction.result_sizes, dtype_of<Real>());
    const Operand means = step.output(x.dtype(), reduction.result_sizes, dtype_of<T>());
    step.run([=, rows = reduction.rows, length = reduction.length](const Memory& m) {
      parallel_each(rows, 2 * length, [&](int64_t row) {
        const T* values = m.get<T>(in) + row * length;
        const auto centre = sum_of(length, [&](int64_t i) { return values[i]; }) / static_cast<double>(length);
        const double variance = sum_of(length, [&](int64_t i) { return std::norm(values[i] - centre); }) / freedom;
        m.get<Real>(spreads)[row] = root ? std::sqrt(variance) : variance;
        m.get<T>(means)[row] = centre;
      });
    });
  });
}

void define_statistic(Definitions& ops, std::string_view name, bool root, bool with_mean) {
  using MaybeDims = std::optional<Dims>;
  const auto compute = [=](const Tensor& x, const MaybeDims& dims, double correction, bool keepdim) {
    const auto moments = call<Value>("rush::moments", x, dims.value_or(Dims()), correction, keepdim, root);
    return with_mean ? moments : moments[0];
  };
  const auto schema = [&](std::string_view parameters) {
    return fmt::format("aten::{}(Tensor self, {}) -> {}", name, parameters, with_mean ? "(Tensor, Tensor)" : "Tensor");
  };
  // In this order, so that the int in `var(x, 1)` is taken for a dimension and not for a flag.
  ops.composite(schema("int[1]? dim, bool unbiased=True, bool keepdim=False"),
                [=](const Tensor& x, const MaybeDims& dims, bool unbiased, bool keepdim) {
                  return compute(x, dims, unbiased, keepdim);
                });
  ops.composite(schema("bool unbiased=True"),
                [=](const Tensor& x, bool unbiased) { return compute(x, {}, unbiased, false); });
  ops.composite(schema("int[1]? dim=None, *, Scalar? correction=None, bool keepdim=False"),
                [=](const Tensor& x, const MaybeDims& dims, std::optional<double> correction, bool keepdim) {
                  return compute(x, dims, correction.value_or(1), keepdim);
                });
}

}  // namespace

void define_moments(Definitions& ops) {
  ops.primitive("rush::moments(Tensor self, int[] dims, float correction, bool keepdim, bool root) -> (Tensor, Tensor)",
                prepare_moments);
  define_statistic(ops, "var", /*root=*/false, /*with_mean=*/false);
  define_statistic(ops, "std", /*root=*/true, /*with_mean=*/false);
  define_statistic(ops, "var_mean", /*root=*/false, /*with_mean=*/true);
  define_statistic(ops, "std_mean", /*root=*/true, /*with_mean=*/true);
}

}  // namespace rush::ops
