#pragma once

#include <memory>

#include "core/packed.h"
#include "kernels/int8/convolution.h"
#include "ops/dispatch/step.h"

// What the operators with an integer product share.

namespace rush::ops {

/// The integers of a quantized weight, less their zero points: int8 if those are all zero, else int16.
Tensor centred_integers(const Tensor& weight);
/// A float32 vector with the weight's scale for each of the outputs.
Tensor output_scales(const Tensor& weight, int64_t outputs);

/// An image of bytes, with its channels innermost.
Operand channels_last_bytes(Step& step, const Tensor& x);

/// An integer product inside a step: its method, its packed weight and its working memory.
class IntegerProduct {
 public:
  /// `weight` comes from `centred_integers`. No input will be above `largest_input`.
  IntegerProduct(Step& step, kernels::IntegerShape shape, const Tensor& weight, int largest_input = 255);

  void run(const Memory& m, const uint8_t* x, int32_t zero_point, kernels::SumSink sink) const {
    method_->run(x, zero_point, m.get<std::byte>(packed_), sink, m.get<std::byte>(scratch_));
  }
  void run(const Memory& m, const uint8_t* x, int32_t zero_point, const kernels::Dequantization& how) const {
    method_->run_and_dequantize(x, zero_point, m.get<std::byte>(packed_), how, m.get<std::byte>(scratch_));
  }

 private:
  std::shared_ptr<const kernels::IntegerConvolution> method_;
  Operand packed_;
  Operand scratch_;
};

/// A linear layer on a float32 input, which is quantized for the call if the weight is quantized.
Tensor dynamic_linear(const Tensor& x, const PackedLinear& layer, bool reduce_range);

}  // namespace rush::ops
