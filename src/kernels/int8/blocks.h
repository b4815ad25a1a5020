// Products of integers with a scale for each block of 32, in the inputs as in the weights.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "kernels/compressed.h"

namespace rush::kernels {

/// AVX2 multiplies bytes into 16-bit sums, and widening each of those would halve its speed. So a block's products stay
/// in two 16-bit sums, one for the first two of every four values and one for the others. Inputs are rounded to within
/// ±63 for 8-bit weights, whose `block_load` is then at most `kMostBlockLoad`, and to within ±127 for 4-bit ones.
constexpr int largest_block_input(WeightFormat format) { return format == WeightFormat::Int8 ? 63 : 127; }
constexpr int kMostBlockLoad = INT16_MAX / largest_block_input(WeightFormat::Int8);

/// The larger of the two sums of the sizes of a block's weights.
inline int block_load(const int8_t* weights) {
  int loads[2] = {};
  for (int i = 0; i < CompressedLayout::kBlockRows; ++i) loads[i / 2 % 2] += std::abs(weights[i]);
  return std::max(loads[0], loads[1]);
}

struct RoundedBlock {
  int8_t values[CompressedLayout::kBlockRows];
  int32_t correction;  ///< Where the two 16-bit sums start, so that the weights' bias cancels.
  float scale;         ///< Not finite if a value wasn't.
};

/// Rows of inputs against up to four panels of a `CompressedLayout`.
struct BlockProduct {
  WeightFormat format;
  const RoundedBlock* inputs;
  int64_t rows;
  int64_t blocks;
  const std::byte* values;
  const uint16_t* scales;
  int64_t panels;
  float* sums;
  int64_t sums_stride;
};

struct BlockMultiplier {
  /// Null if this processor can't multiply bytes.
  static const BlockMultiplier* available();

  /// Rounds one row of A.
  void (*round)(const CompressedLayout& layout, const float* row, RoundedBlock* blocks);
  void (*multiply)(const BlockProduct&);
};

}  // namespace rush::kernels
