#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace rush::kernels {

/// Rows of inputs against one panel of weights. Both are made of 32-bit words, each of which holds a few consecutive
/// values along the depth. The panel has one word for each column, then the next word for each, and so on.
struct PanelProduct {
  const std::byte* inputs;
  int64_t rows;
  int64_t words;  ///< In each row.
  const std::byte* panel;
  int32_t* sums;
  int64_t sums_stride;
};

/// On AVX2, the products of this many words can stay in two 16-bit sums, one for the first half of each word and one
/// for the second. That is exact for inputs up to `kLargestShortInput`, if the weights' `short_sum_load` is at most
/// `kMostShortSumLoad`.
constexpr int64_t kShortSumWords = 8;
constexpr int kLargestShortInput = 127;
constexpr int kMostShortSumLoad = INT16_MAX / kLargestShortInput;

/// The most that the weights of one sign add up to, in any such sum of a column.
int short_sum_load(std::span<const int16_t> weights);

/// One way to multiply integer matrices. Sums are exact, modulo 2^32.
struct Multiplier {
  /// Those that this processor has, fastest first. The last takes any values, and runs anywhere.
  static std::vector<const Multiplier*> available();
  /// The fastest for inputs up to `largest_input`, and for weights that fit in 8 bits or else in 9.
  static const Multiplier& choose(int largest_input, bool byte_weights);

  std::string_view name;
  int speed;           ///< Roughly the multiply-adds in a cycle, in its fastest form.
  int64_t value_size;  ///< 1 or 2 bytes, for inputs and weights alike.
  int64_t width;       ///< The columns of a panel, a multiple of 16.
  int largest_input;
  uint8_t input_bias;  ///< 128 if it reads input bytes as signed, so that this much must be taken off them. Else 0.
  void (*multiply)(const PanelProduct&);
  /// If it isn't null, a faster form for the same panels, where short sums are exact.
  void (*multiply_in_short_sums)(const PanelProduct&) = nullptr;
  bool dequantizes = false;  ///< Whether its panels suit `multiply_and_dequantize`.
};

}  // namespace rush::kernels
