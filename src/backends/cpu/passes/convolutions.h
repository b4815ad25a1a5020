#pragma once

#include <algorithm>

#include "backends/cpu/passes/passes.h"
#include "ops/dispatch/arguments.h"

namespace rush::cpu {

/// Reads an instruction as a float32 convolution of images.
class Convolution {
 public:
  explicit Convolution(const Instruction& instruction) : instruction_(instruction) {}

  /// One tap that mixes the channels of each pixel.
  bool is_pointwise() const {
    return is_valid() && groups() == 1 && weight().sizes().slice(2).product() == 1 && all_are("stride", 1) &&
           all_are("padding", 0);
  }
  bool is_depthwise() const {
    return is_valid() && groups() > 1 && weight().size(0) == groups() && weight().size(1) == 1 &&
           all_are("dilation", 1);
  }

  // These need one of the above to hold.
  const Tensor& weight() const { return instruction_["weight"].tensor(); }
  bool has_residual() const { return !instruction_["residual"].is_none(); }

 private:
  bool is_valid() const {
    const Tensor& y = instruction_.results[0];
    return instruction_.is("rush::convolution") && y.dtype() == DType::Float32 && y.dim() == 4 && y.numel() > 0;
  }
  int64_t groups() const { return instruction_["groups"].to_int(); }
  bool all_are(std::string_view attribute, int64_t value) const {
    return std::ranges::all_of(ops::unbox<Dims>(instruction_[attribute]), [&](int64_t x) { return x == value; });
  }

  const Instruction& instruction_;
};

}  // namespace rush::cpu
