#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "rushlight/jit/script_module.h"

namespace rush {

struct QuantizeOptions {
  /// Typical calls. With them, convolutions run in integers too, on the ranges that their inputs had in these.
  std::vector<Arguments> calibration;
  /// The calls on which to measure what quantizing costs. By default, some of those for calibration.
  std::vector<Arguments> samples;
  /// Shell patterns for the modules and the weights to leave in float32, such as "fc" or "layer*.conv1".
  std::vector<std::string> skip;
  /// Leaves the layers that lose most in float32, until no output's error on the samples is above this.
  std::optional<double> max_error;
  std::string method = "forward";  ///< What those calls call.
};

/// What quantizing cost. An error is the Euclidean norm of a difference, over that of the float32 model's values. For
/// integers it is the share that differ. Without samples there are no outputs, times or errors.
struct QuantizationReport {
  struct Output {
    std::string name;  ///< Such as "0" or "logits". Empty for a result that is one tensor.
    double error = 0;
    double largest_difference = 0;
  };

  struct Layer {
    std::string name;    ///< The path of its weight.
    std::string format;  ///< The scheme's name, "int8 static", "int8 stored", or "float32" if it was left out.
    int64_t bytes = 0;
    std::optional<double> error;  ///< Of its own result, if it alone is quantized.
  };

  int64_t bytes_before = 0;  ///< Of the model's tensors.
  int64_t bytes_after = 0;
  std::optional<double> seconds_before;  ///< Of a call with the first sample.
  std::optional<double> seconds_after;
  std::vector<Output> outputs;
  std::vector<Layer> layers;  ///< Those that lose most come first.
};

struct Quantized {
  ScriptModule model;
  QuantizationReport report;
};

/// A new model whose weights are stored by the scheme "int8", "int4", "float16" or "bfloat16". It takes any model that
/// can be saved, and leaves that as it is. The result saves as plain TorchScript.
ScriptModule quantize(const nn::Ref<>& model, std::string_view scheme, const QuantizeOptions& options = {});

/// The same, and what it cost.
Quantized quantize_with_report(const nn::Ref<>& model, std::string_view scheme, const QuantizeOptions& options = {});

}  // namespace rush
