// What running the float32 model shows of its layers.
#pragma once

#include <optional>
#include <span>

#include "quantize/rounding.h"
#include "quantize/trials.h"

namespace rush::quantization {

/// For each weight, the ranges of its input if it is that of a convolution which would run faster in integers.
std::vector<std::optional<InputRanges>> observe_inputs(const Calls& calls, std::span<const Weight> weights);

/// For each weight whose product or lookup the calls reach, the relative error of that with the stored form.
std::vector<std::optional<double>> measure_layers(const Calls& calls, std::span<const Weight> weights,
                                                  std::span<const StoredWeight> stored);

}  // namespace rush::quantization
