// Products of integers with a scale for each block of 32, in the inputs as in the weights.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "kernels/compressed.h"

namespace rush::kernels {

/// AVX2 multiplies bytes into 16-bit sums, and widening each of those would halve its speed. So a block's products stay
/// in two 16-bit sums, one for the first two of every four values and one for the others. By the Cauchy-Schwarz
/// inequality, such a sum fits if its weights and its inputs each have a Euclidean norm of at most this.
constexpr int kLargestBlockNorm = 181;

/// The larger of the two squared norms of a block.
inline int squared_block_norm(const int8_t* weights) {
  int norms[2] = {};
  for (int i = 0; i < CompressedLayout::kBlockRows; i += 4) {
    norms[0] += weights[i] * weights[i] + weights[i + 1] * weights[i + 1];
    norms[1] += weights[i + 2] * weights[i + 2] + weights[i + 3] * weights[i + 3];
  }
  return std::max(norms[0], norms[1]);
}

/// Sizes are compared by their bits, among which NaN is the greatest. The reciprocal of this one is still finite.
constexpr int32_t kLeastBlockSize = std::bit_cast<int32_t>(1e-30f);

struct RoundedBlock {
  int8_t values[CompressedLayout::kBlockRows];
  int32_t correction;  ///< Where the sums start, so that the weights' bias cancels.
  float scale;         ///< NaN if a value wasn't finite.
  int32_t gain;        ///< With VNNI, `scale` is the row's, and the block's has this much more in its bits.
};

/// Rows of inputs against a few panels of a `CompressedLayout`.
struct BlockProduct {
  static constexpr int kMostPanels = 4;  ///< Each row of sums has room for this many.

  WeightFormat format;
  const RoundedBlock* inputs;
  int64_t rows;
  int64_t blocks;
  const std::byte* values;
  const uint16_t* scales;
  int64_t panels;
  float* sums;
  int64_t sums_stride;

  // Only for a multiplier that `adds_terms`. It stores no more than `columns` of each row.
  int64_t columns = kMostPanels * CompressedLayout::kPanelColumns;
  const float* bias = nullptr;
  const float* residual = nullptr;
  int64_t residual_stride = 0;
};

struct BlockMultiplier {
  /// The fastest. Null if this processor can't multiply bytes.
  static const BlockMultiplier* available();

  /// Rounds one row of A.
  void (*round)(const CompressedLayout& layout, const float* row, RoundedBlock* blocks);
  void (*multiply)(const BlockProduct&);
  bool adds_terms = false;  ///< Whether it can add a bias and a residual as it stores the sums.
};

/// Null without AVX-512 and VNNI.
const BlockMultiplier* vnni_block_multiplier();

}  // namespace rush::kernels
