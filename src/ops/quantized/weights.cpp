#include "ops/quantized/weights.h"

#include <algorithm>

#include "core/quantization.h"
#include "ops/aten/tensor/memory_format.h"
#include "ops/dispatch/define.h"

namespace rush::ops {

Tensor centred_integers(const Tensor& weight) {
  const Quantization& quantization = quantization_of(weight);
  const bool symmetric = std::ranges::all_of(quantization.zero_points, [](int64_t zero) { return zero == 0; });
  if (symmetric && weight.dtype() == DType::QInt8) return integers_of(weight);
  const Dims sizes = Dims::filled(weight.dim(), 1).with(quantization.axis.value_or(0), quantization.zero_points.size());
  return to(integers_of(weight), DType::Int16) - view(zero_points_of(quantization).dense_copy(DType::Int16), sizes);
}

Tensor output_scales(const Tensor& weight, int64_t outputs) {
  // The groups of a transposed convolution share their scales.
  const std::vector<double>& given = quantization_of(weight).scales;
  std::vector<float> scales(outputs);
  for (int64_t i = 0; i < outputs; ++i) scales[i] = given[i % given.size()];
  return Tensor::from(scales);
}

Operand channels_last_bytes(Step& step, const Tensor& x) {
  // A strided copy is slow when its rows are as short as the channels of a photograph.
  constexpr int64_t kFewChannels = 8;
  const TensorType layout = channels_last(DType::UInt8, x.sizes());
  if (x.size(1) >= kFewChannels || !x.is_contiguous() || lies_as(x.type(), layout.strides))
    return step.input(x, layout);
  const auto interleave = [batch = x.size(0), channels = x.size(1), area = x.sizes().slice(2).product()](
                              void* to, const void* from) {
    for (int64_t plane = 0; plane < batch * channels; ++plane) {
      const uint8_t* source = static_cast<const uint8_t*>(from) + plane * area;
      uint8_t* target = static_cast<uint8_t*>(to) + plane / channels * channels * area + plane % channels;
      for (int64_t i = 0, count = area, step = channels; i < count; ++i) target[i * step] = source[i];
    }
  };
  return step.derive(step.input(x, DType::UInt8), "interleaved", x.numel(), interleave);
}

IntegerProduct::IntegerProduct(Step& step, kernels::IntegerShape shape, const Tensor& weight, int largest_input) {
  check(shape.in_channels > 0, "the weight {} has no inputs", weight.sizes());
  shape.byte_weights = weight.dtype() == DType::Int8;
  shape.largest_input = largest_input;
  method_ = kernels::IntegerConvolution::choose(shape, kernels::Multiplier::choose(largest_input, shape.byte_weights));
  packed_ = step.derive(step.input(weight, channels_last(DType::Int16, weight.sizes())), method_->packing_format(),
                        method_->packed_size(), [method = method_](void* to, const void* from) {
                          method->pack(static_cast<const int16_t*>(from), static_cast<std::byte*>(to));
                        });
  scratch_ = step.scratch(method_->scratch_size());
  step.flops = 2.0 * shape.pixels() * weight.numel();
}

Tensor dynamic_linear(const Tensor& x, const PackedLinear& layer, bool reduce_range) {
  check(x.dtype() == DType::Float32, "the input of a dynamically quantized layer must be float32, but it is {}",
        x.type());
  if (!is_quantized(layer.weight.dtype())) return linear(x, layer.weight, layer.bias);
  // As a step of its own, one quantization serves all the layers that read this input.
  const auto quantized = call<std::vector<Tensor>>("rush::quantize_dynamically", x, reduce_range);
  return call("rush::dynamic_linear", quantized[0], quantized[1], reduce_range, centred_integers(layer.weight),
              layer.bias, output_scales(layer.weight, layer.weight.size(0)));
}

}  // namespace rush::ops
