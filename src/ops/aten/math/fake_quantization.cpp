// Rounding to a quantized grid while staying in floating point, as quantization-aware training does.

#include <cmath>

#include "ops/dispatch/define.h"
#include "ops/dispatch/elementwise.h"

namespace rush::ops {
namespace {

void prepare_fake_quantize(Step& step, const Tensor& x, const Value& scale, const Value& zero_point, int64_t min,
                           int64_t max) {
  require_floating(x, "input");
  check(min <= max, "quant_min {} is above quant_max {}", min, max);
  if (zero_point.is_int()) {
    check(zero_point.to_int() >= min && zero_point.to_int() <= max, "the zero point {} is outside [{}, {}]",
          zero_point.to_int(), min, max);
  }
  const bool fractional = zero_point.is_tensor() && is_floating(zero_point.tensor().dtype());
  // Which way a near tie goes depends on multiplying by a float32 reciprocal, as PyTorch does for every dtype.
  const auto quantize = [=]<typename T>(T a, T wide_scale, T zero) {
    const float unit = wide_scale;
    const T steps = a * (1 / unit);
    const T level = fractional ? std::rint(steps + zero) : std::rint(steps) + zero;
    return (std::fmin(std::fmax(level, T(min)), T(max)) - zero) * unit;
  };
  elementwise<Floats>(step, x.dtype(), quantize, x, scale, zero_point);
}

Tensor per_tensor(const Tensor& x, const Value& scale, const Value& zero_point, int64_t min, int64_t max) {
  const auto single = [](const Value& v) { return v.is_tensor() ? Value(reshape(v.tensor(), {})) : v; };
  return call("rush::fake_quantize", x, single(scale), single(zero_point), min, max);
}

Tensor per_channel(const Tensor& x, const Tensor& scale, const Tensor& zero_point, int64_t axis, int64_t min,
                   int64_t max) {
  const int64_t channels = x.size(axis);
  check(scale.sizes() == Dims{channels} && zero_point.sizes() == Dims{channels},
        "the scale {} and the zero point {} must have one value for each of {} channels", scale.sizes(),
        zero_point.sizes(), channels);
  const Dims sizes = Dims::filled(x.dim(), 1).with(wrap_dim(axis, x.dim()), channels);
  return call("rush::fake_quantize", x, reshape(scale, sizes), reshape(zero_point, sizes), min, max);
}

}  // namespace

void define_fake_quantization(Definitions& ops) {
  ops.primitive(
      "rush::fake_quantize(Tensor self, Tensor|Scalar scale, Tensor|int zero_point, int min, int max) -> Tensor",
      prepare_fake_quantize);
  ops.composite(
      "aten::fake_quantize_per_tensor_affine(Tensor self, Tensor|Scalar scale, Tensor|int zero_point, int quant_min, "
      "int quant_max) -> Tensor",
      per_tensor);
  ops.composite(
      "aten::fake_quantize_per_channel_affine(Tensor self, Tensor scale, Tensor zero_point, int axis, int quant_min, "
      "int quant_max) -> Tensor",
      per_channel);
}

}  // namespace rush::ops
