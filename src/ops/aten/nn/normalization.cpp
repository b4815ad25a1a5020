#include "ops/aten/nn/normalization.h"

#include "ops/dispatch/define.h"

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

}  // namespace rush::ops
