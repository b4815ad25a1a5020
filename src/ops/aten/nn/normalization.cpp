#include "ops/aten/nn/normalization.h"

#include "ops/dispatch/define.h"
#include "ops/dispatch/taping.h"

namespace rush::ops {

Moments moments(const Tensor& x, const Dims& dims) {
  const Tensor values = to(x, compute_dtype(x.dtype()));
  const Tensor centre = mean(values, dims, true);
  const Tensor deviation = values - centre;
  return {centre, mean(deviation * deviation, dims, true)};
}

void check_norm_parameter(const Tensor& input, const Tensor& parameter, const Dims& sizes, std::string_view name) {
  if (!parameter.defined()) return;
  check(parameter.sizes() == sizes, "the {} is {}, but the input {} needs {}", name, parameter.sizes(), input.sizes(),
        sizes);
  if (parameter.dtype() != compute_dtype(input.dtype())) require_same_dtype(input, parameter, name);
}

std::pair<Tensor, Tensor> saved_statistics(const Moments& moments, double epsilon, const Dims& sizes, DType dtype) {
  return {to(reshape(moments.mean, sizes), dtype), to(reshape(rsqrt(moments.variance + epsilon), sizes), dtype)};
}

Tensor scale_channels(const Tensor& x, const Tensor& scale, const Tensor& shift) {
  if (!scale.defined() && !shift.defined()) return x;
  const DType computed = compute_dtype(x.dtype());
  const Dims sizes = Dims::filled(x.dim() - 1, 1).with(0, x.size(1));
  const auto column = [&](const Tensor& values, double otherwise) {
    return values.defined() ? reshape(to(values, computed), sizes) : full(sizes, otherwise, computed);
  };
  return call("rush::multiply_add", x, column(scale, 1), column(shift, 0));
}

Tensor normalize_groups(const Tensor& x, int64_t groups, const Tensor& weight, const Tensor& bias, double epsilon) {
  constexpr int64_t kFewestPositions = 64;
  const int64_t positions = x.sizes().slice(2).product();
  const Dims grouped{x.size(0), groups, x.size(1) / groups};
  // Layer norm has the quicker gradient, but needs each group in one row, which takes a copy of a channels-last image.
  if (positions < kFewestPositions || x.numel() == 0 || autograd::must_tape({x, weight, bias})) {
    const Tensor rows = reshape(x, grouped.with(2, grouped[2] * positions));
    const Tensor standard = call("aten::layer_norm", rows, Dims{rows.size(2)}, kw("eps", epsilon));
    return scale_channels(view(standard, x.sizes()), weight, bias);
  }
  require_floating(x, "input");
  const Tensor values = to(x, compute_dtype(x.dtype()));
  const auto each = call<Value>("rush::moments", values, Dims::range(x.dim()).slice(2), 0.0, false, false);
  Tensor variance = reshape(each[0].tensor(), grouped);
  Tensor centre = reshape(each[1].tensor(), grouped);
  if (grouped[2] > 1) {
    const Moments of_centres = moments(centre, {2});
    variance = mean(variance, {2}, true) + of_centres.variance;
    centre = of_centres.mean;
  }
  const auto by_channel = [&](const Tensor& parameter) {
    return reshape(to(parameter, values.dtype()), grouped.slice(1));
  };
  const Tensor scale = weight.defined() ? rsqrt(variance + epsilon) * by_channel(weight) : rsqrt(variance + epsilon);
  const auto spread = [&](const Tensor& t) {
    return reshape(expand(t, grouped), x.sizes().slice(0, 2) + Dims::filled(x.dim() - 2, 1));
  };
  const Tensor centred = values - spread(centre);
  return to(bias.defined() ? call("rush::multiply_add", centred, spread(scale), spread(by_channel(bias)))
                           : centred * spread(scale),
            x.dtype());
}

}  // namespace rush::ops
