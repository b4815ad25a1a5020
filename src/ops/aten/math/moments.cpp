#include <algorithm>
#include <cmath>

#include "ops/aten/math/folding.h"
#include "ops/dispatch/compute.h"
#include "ops/dispatch/define.h"

namespace rush::ops {
namespace {

/// The variance, or its square root, and the mean.
void prepare_moments(Step& step, const Tensor& x, const Dims& dims, double correction, bool keepdim, bool root) {
  require_floating(x, "input");
  const Reduction reduction(x, dims, keepdim);
  const Folding folding(x, reduction);
  const double freedom = std::max(reduction.length - correction, 0.0);
  Floats::visit(x.dtype(), [&]<typename T>() {
    const Operand in = folding.input(step, x, dtype_of<T>());
    const Operand spreads = folding.output(step, x.dtype(), dtype_of<T>());
    const Operand means = folding.output(step, x.dtype(), dtype_of<T>());
    folding.run<T>(step, in, [=](const Memory& m, const kernels::Lines<T>& lines) {
      double centres[kernels::Lines<T>::kMost];
      double squares[kernels::Lines<T>::kMost];
      lines.fold(kernels::Fold::Sum, centres);
      for (int64_t i = 0; i < lines.count; ++i) centres[i] /= lines.length;
      lines.fold(kernels::Fold::Squares, squares, centres);
      for (int64_t i = 0; i < lines.count; ++i) {
        m.get<T>(spreads)[lines.number(i)] = root ? std::sqrt(squares[i] / freedom) : squares[i] / freedom;
        m.get<T>(means)[lines.number(i)] = centres[i];
      }
    });
  });
}

Value moments_of(const Tensor& x, const Dims& dims, double correction, bool keepdim, bool root) {
  require_inexact(x);
  if (!is_complex(x.dtype())) return call<Value>("rush::moments", x, dims, correction, keepdim, root);
  // The variance of complex numbers is the sum of those of their parts, and so the deviation is a norm.
  const Dims reduced = Reduction(x, dims, keepdim).dims;
  const Tensor parts = call("aten::view_as_real", x.dim() == 0 ? unsqueeze(x, 0) : x);
  const Value moments = x.dim() == 0 ? moments_of(parts, {0}, correction, false, root)
                                     : moments_of(parts, reduced, correction, keepdim, root);
  const Tensor& spreads = moments[0].tensor();
  return Tuple{root ? call("aten::linalg_vector_norm", spreads, 2, Dims{-1}) : sum(spreads, {-1}),
               call("aten::complex", select(moments[1].tensor(), -1, 0), select(moments[1].tensor(), -1, 1))};
}

void define_statistic(Definitions& ops, std::string_view name, bool root, bool with_mean) {
  using MaybeDims = std::optional<Dims>;
  const auto compute = [=](const Tensor& x, const MaybeDims& dims, double correction, bool keepdim) {
    const auto moments = moments_of(x, dims.value_or(Dims()), correction, keepdim, root);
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
