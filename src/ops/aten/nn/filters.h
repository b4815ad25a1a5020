#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "ops/aten/nn/blending.h"

// Which inputs each output of a resized axis reads, and with what weights. The arithmetic is done in the precision
// that PyTorch uses, because its rounding decides which input is the nearest.

namespace rush::ops {

enum class Filter : uint8_t { Linear, Cubic, AntialiasedLinear, AntialiasedCubic, Lanczos };

struct Resizing {
  int64_t input;
  int64_t output;
  std::optional<double> factor;  ///< If given, it stands in for `output / input`.
  bool align_corners = false;
};

/// For each output, taps whose offsets are input positions.
template <typename T>
using FilterTable = std::vector<std::vector<Tap<T>>>;

template <typename T>
FilterTable<T> filter_table(const Resizing& axis, Filter filter);

/// The table for bytes, whose weights PyTorch rounds to 16-bit fixed point.
FilterTable<double> fixed_point_table(const Resizing& axis, Filter filter);

/// The input that each output copies. `centred` measures between the centres of pixels instead of their edges.
template <typename T>
std::vector<int64_t> nearest_inputs(const Resizing& axis, bool centred);

}  // namespace rush::ops
