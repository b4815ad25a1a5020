// Running a model on samples, to see how far it is from another.
#pragma once

#include <span>
#include <vector>

#include "base/function_ref.h"
#include "program/ir/instance.h"
#include "rushlight/quantize/quantize.h"

namespace rush::quantization {

/// Calls of one method of a model, which are made in turn, so that each starts from the state that the last has left.
struct Calls {
  /// Makes them through `call`, in eval mode. Afterwards the model and the arguments are as they were.
  void make(FunctionRef<void(const Arguments&)> call) const;

  ir::Instance& model;
  std::string_view method;
  std::span<const Arguments> arguments;
};

/// The tensors in the result of each call, by name.
using Results = std::vector<nn::Named<Tensor>>;
Results results_of(const Calls& calls);

std::vector<QuantizationReport::Output> compare(const Results& given, const Results& wanted);

/// The best time of the first call.
double seconds_for(const Calls& calls);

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
