// What running the float32 model shows of its layers.
#pragma once

#include <optional>
#include <span>

#include "quantize/rounding.h"

namespace rush::quantization {

/// Calls of one method of a model. None of them changes its state.
struct Calls {
  ir::Instance& model;
  std::string_view method;
  std::span<const Arguments> arguments;
};

/// For each weight, the ranges of its input if it is that of a convolution which would run faster in integers.
std::vector<std::optional<InputRanges>> observe_inputs(const Calls& calls, std::span<const Weight> weights);

/// For each weight whose product or lookup the calls reach, the relative error of that with the stored form.
std::vector<std::optional<double>> measure_layers(const Calls& calls, std::span<const Weight> weights,
                                                  std::span<const StoredWeight> stored);

/// Adds up how far some tensors are from others.
class Deviation {
 public:
  void add(const Tensor& given, const Tensor& wanted);

  /// As `QuantizationReport` defines it.
  double error() const;
  double largest() const { return largest_; }

 private:
  double squared_difference_ = 0;
  double squared_size_ = 0;
  double largest_ = 0;
  bool are_counts_ = false;
};

}  // namespace rush::quantization
