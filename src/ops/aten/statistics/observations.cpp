// Covariances of variables, and integrals over their samples.

#include "ops/dispatch/define.h"

namespace rush::ops {
namespace {

/// Each row is a variable. A frequency says how often its column was observed, and an importance how much it counts.
Tensor covariance(const Tensor& input, int64_t correction, const Tensor& frequencies, const Tensor& importances) {
  check(input.dim() <= 2 && input.dtype() != DType::Bool,
        "the input must be a vector or a matrix of numbers, but it is {}", input.type());
  const Tensor x = to(call("aten::atleast_2d", input), inexact(input.dtype()));
  Tensor weights = ones({x.size(1)}, real_dtype(x.dtype()));
  for (const Tensor& factor : {frequencies, importances}) {
    if (!factor.defined()) continue;
    check(factor.dim() <= 1 && factor.numel() == x.size(1), "the weights {} don't suit {} observations", factor.sizes(),
          x.size(1));
    weights = weights * factor;
  }
  const Tensor total = sum(weights);
  const Tensor freedom =
      importances.defined() ? total - correction * sum(weights * importances) / total : total - correction;
  const Tensor deviations = x - sum(x * weights, {1}, true) / total;
  return call("aten::squeeze", matmul(deviations, call("aten::mH", deviations * weights)) / relu(freedom));
}

Tensor correlation(const Tensor& x) {
  const Tensor c = covariance(x, 1, {}, {});
  if (c.dim() == 0) return c / c;
  const Tensor deviations = sqrt(call("aten::real", call("aten::diagonal", c)));
  const Tensor ratios = c / unsqueeze(deviations, 1) / deviations;
  if (!is_complex(c.dtype())) return clamp(ratios, -1, 1);
  return call("aten::view_as_complex", clamp(call("aten::view_as_real", ratios), -1, 1));
}

/// The area under `y` between each two neighbours. `spacing` is their distance, or a tensor of their positions.
Tensor trapezoids(const Tensor& y, const Value& spacing, int64_t dim) {
  check(y.dim() > 0 && y.dtype() != DType::Bool, "the input must have a dimension and hold numbers, but it is {}",
        y.type());
  dim = wrap_dim(dim, y.dim()) - y.dim();
  const Tensor heights = (slice(y, dim, 1, {}) + slice(y, dim, {}, -1)) / 2;
  if (!spacing.is_tensor()) return heights * spacing;
  Tensor x = spacing.tensor();
  if (x.dim() == 1) x = view(x, Dims::filled(-dim, 1).with(0, x.numel()));
  while (x.dim() < y.dim()) x = unsqueeze(x, 0);
  return heights * call("aten::diff", x, 1, dim);
}

void define_integral(Definitions& ops, std::string_view name, const char* total) {
  const auto integrate = [total](const Tensor& y, const Value& spacing, int64_t dim) {
    return call(total, trapezoids(y, spacing, dim), wrap_dim(dim, y.dim()) - y.dim());
  };
  ops.composite(fmt::format("aten::{}(Tensor y, Tensor x, *, int dim=-1) -> Tensor", name), integrate);
  ops.composite(fmt::format("aten::{}(Tensor y, *, Scalar dx=1, int dim=-1) -> Tensor", name), integrate);
}

}  // namespace

void define_observations(Definitions& ops) {
  ops.composite("aten::cov(Tensor self, *, int correction=1, Tensor? fweights=None, Tensor? aweights=None) -> Tensor",
                covariance);
  ops.composite("aten::corrcoef(Tensor self) -> Tensor", correlation);
  define_integral(ops, "trapezoid", "aten::sum");
  ops.alias("aten::trapz", "aten::trapezoid");
  define_integral(ops, "cumulative_trapezoid", "aten::cumsum");
}

}  // namespace rush::ops
