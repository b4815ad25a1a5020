#include "quantize/rounding.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <optional>
#include <span>

#include "base/parallel.h"
#include "kernels/int8/blocks.h"
#include "kernels/int8/multiplier.h"
#include "rushlight/ops/functions.h"

namespace rush::quantization {
namespace {

constexpr int64_t kBlock = kernels::CompressedLayout::kBlockRows;
constexpr float kLeastScale = 1e-30f;  // Its reciprocal is finite.

using Block = std::array<float, kBlock>;

/// Exact below 2^22, and quicker than a call of `nearbyint`.
float nearest(float x) { return x + 0x1.8p23f - 0x1.8p23f; }

float largest_size(std::span<const float> values) {
  float largest = 0;
  for (const float value : values) largest = std::max(largest, std::abs(value));
  return largest;
}

/// The next bfloat16 that is no nearer to zero.
float up_to_bfloat16(float x) { return std::bit_cast<float>((std::bit_cast<uint32_t>(x) + 0xffff) & 0xffff0000); }

/// Returns the scale: the least with which the values fit in 8 bits, and the kernels' sums in 16.
float round_block_to_bytes(const Block& values, int8_t* rounded) {
  for (float scale = std::max(largest_size(values) / INT8_MAX, kLeastScale);;) {
    scale = up_to_bfloat16(scale);
    const float inverse = 1 / scale;
    for (int64_t i = 0; i < kBlock; ++i) rounded[i] = static_cast<int8_t>(nearest(values[i] * inverse));
    const int squared_norm = kernels::squared_block_norm(rounded);
    if (squared_norm <= kernels::kLargestBlockNorm * kernels::kLargestBlockNorm) return scale;
    scale *= std::sqrt(static_cast<float>(squared_norm)) / kernels::kLargestBlockNorm;
  }
}

/// Tries several scales that put the largest value near -8, which has no positive twin. Returns the best.
float round_block_to_nibbles(const Block& values, uint8_t* rounded) {
  const float extreme = *std::ranges::max_element(values, {}, [](float x) { return std::abs(x); });
  const auto level = [](float steps) { return nearest(std::min(std::max(steps, -8.0f), 7.0f)); };
  float best = kLeastScale;
  float most_explained = 0;
  for (int tried = 0; tried <= 10 && std::abs(extreme) > kLeastScale; ++tried) {
    const float reach = -6.8f - 0.24f * tried;
    float products = 0, squares = 0;
    for (const float value : values) {
      const float share = value / extreme;
      const float whole = level(share * reach);
      products += whole * share;
      squares += whole * whole;
    }
    // The scale that fits these levels best leaves an error that is smaller by this much.
    const float explained = products * products / squares;
    if (explained > most_explained) most_explained = explained, best = up_to_bfloat16(products / squares * extreme);
  }
  const auto nibble = [&](int64_t i) { return static_cast<int>(level(values[i] / best)) + 8; };
  for (int64_t i = 0; i < kBlock; i += 2) rounded[i / 2] = nibble(i) | nibble(i + 1) << 4;
  return best;
}

/// Rounds one output's filter, which is `[taps, channels]`, so that the errors cancel where the inputs are alike.
class FilterRounder {
 public:
  /// `means` has the mean input of each channel.
  FilterRounder(std::span<const float> exact, std::span<const float> means, std::span<int16_t> rounded)
      : exact_(exact), means_(means), rounded_(rounded) {}

  /// Returns the scale. With `has_short_sums`, it is large enough for `Multiplier::multiply_in_short_sums`.
  float run(bool has_short_sums) {
    for (float scale = std::max(largest_size(exact_) / INT8_MAX, kLeastScale);;) {
      inverse_ = 1 / scale;
      for (size_t i = 0; i < exact_.size(); ++i) rounded_[i] = static_cast<int16_t>(nearest(exact_[i] * inverse_));
      const auto load = [&] { return has_short_sums ? kernels::short_sum_load(rounded_) : 0; };
      if (load() <= kernels::kMostShortSumLoad && !means_.empty()) {
        balance_taps();
        balance_means();
      }
      if (load() <= kernels::kMostShortSumLoad) return scale;
      scale *= std::max(static_cast<float>(load()) / kernels::kMostShortSumLoad, 1.01f);
    }
  }

 private:
  float error(size_t i) const { return rounded_[i] - exact_[i] * inverse_; }

  float channel_error(size_t channel) const {
    float total = 0;
    for (size_t i = channel; i < exact_.size(); i += means_.size()) total += error(i);
    return total;
  }

  /// The channel's tap that costs least to move by `step`, which is 1 or -1.
  std::optional<size_t> cheapest_tap(size_t channel, int step) const {
    std::optional<size_t> best;
    for (size_t i = channel; i < exact_.size(); i += means_.size()) {
      if (std::abs(rounded_[i] + step) <= INT8_MAX && (!best || step * error(i) < step * error(*best))) best = i;
    }
    return best;
  }

  /// Neighbouring inputs are nearly equal, so the errors of a channel's taps should add up to little.
  void balance_taps() {
    for (size_t channel = 0; channel < means_.size(); ++channel) {
      for (int excess = static_cast<int>(nearest(channel_error(channel))); excess != 0;) {
        const int step = excess > 0 ? -1 : 1;
        if (const std::optional<size_t> tap = cheapest_tap(channel, step)) rounded_[*tap] += step;
        excess += step;
      }
    }
  }

  /// Inputs aren't centred, so errors shift the output's mean. The channels that are nearest to a tie undo that.
  void balance_means() {
    std::vector<float> errors(means_.size());
    float shift = 0;
    for (size_t c = 0; c < errors.size(); ++c) shift += means_[c] * (errors[c] = channel_error(c));
    std::vector<std::pair<float, size_t>> helpful;
    for (size_t c = 0; c < errors.size(); ++c) {
      if (means_[c] * errors[c] * shift > 0) helpful.emplace_back(-std::abs(errors[c]), c);
    }
    std::ranges::sort(helpful);
    for (const auto& [rank, c] : helpful) {
      const int step = errors[c] > 0 ? -1 : 1;
      if (std::abs(shift + step * means_[c]) >= std::abs(shift)) continue;
      const std::optional<size_t> tap = cheapest_tap(c, step);
      if (!tap) continue;
      rounded_[*tap] += step;
      shift += step * means_[c];
    }
  }

  std::span<const float> exact_;
  std::span<const float> means_;
  std::span<int16_t> rounded_;
  float inverse_ = 1;
};

/// Gives the values and a vector of scales. `means` is empty, or has those of each group's inputs in turn.
std::pair<Tensor, Tensor> round_each_row(const Tensor& weight, std::span<const float> means = {},
                                         bool has_short_sums = false) {
  const Tensor given = weight.dense_copy(DType::Float32);
  const Tensor values = Tensor::empty(TensorType::contiguous(DType::Int16, weight.sizes()));
  const float* from = given.data<float>();
  auto* rounded = static_cast<int16_t*>(values.mutable_bytes());
  std::vector<float> scales(weight.size(0));
  const size_t length = weight.numel() / weight.size(0);
  const size_t channels = means.empty() ? 0 : weight.size(-1);
  parallel_each(weight.size(0), 8 * length, [&](int64_t row) {
    const size_t group = means.empty() ? 0 : row * (means.size() / channels) / scales.size();
    scales[row] = FilterRounder({from + row * length, length}, means.subspan(group * channels, channels),
                                {rounded + row * length, length})
                      .run(has_short_sums);
  });
  return {to(values, DType::Int8), Tensor::from(scales)};
}

/// The size of a step for each channel, so that all fit between 0 and `largest`.
std::vector<float> step_sizes(const InputRanges& input, int zero_point, int largest) {
  std::vector<float> sizes(input.most.size());
  for (size_t c = 0; c < sizes.size(); ++c) {
    const float below = input.least[c] < 0 ? -input.least[c] / zero_point : 0;
    sizes[c] = std::max(below, input.most[c] > 0 ? input.most[c] / (largest - zero_point) : 0);
  }
  return sizes;
}

/// The one with the least rounding noise.
int choose_zero_point(const InputRanges& input, int largest) {
  std::vector<double> noise(largest + 1);
  for (int zero_point = 0; zero_point <= largest; ++zero_point) {
    for (const double size : step_sizes(input, zero_point, largest)) noise[zero_point] += size * size;
  }
  return std::ranges::min_element(noise) - noise.begin();
}

}  // namespace

StoredWeight round_to_halves(const Tensor& weight, DType dtype) {
  return {dtype == DType::Float16 ? "float16" : "bfloat16", {{"values", weight.dense_copy(dtype)}}};
}

StoredWeight round_rows(const Tensor& weight, int64_t leading) {
  const auto [values, scales] = round_each_row(flatten(weight, 0, leading - 1));
  const Dims by_row = weight.sizes().slice(0, leading) + Dims::filled(weight.dim() - leading, 1);
  return {"int8 stored", {{"values", view(values, weight.sizes())}, {"scales", view(scales, by_row)}}};
}

StoredWeight round_blocks(const Tensor& weight, bool is_transposed, bool to_nibbles) {
  const Tensor matrix = contiguous(is_transposed ? transpose(weight, 0, 1) : flatten(weight, 0, -2));
  const int64_t rows = matrix.size(0);
  const int64_t columns = matrix.size(1);
  const int64_t blocks = ceil_div(columns, kBlock);
  const int64_t block_size = to_nibbles ? kBlock / 2 : kBlock;
  const Tensor values =
      Tensor::empty(TensorType::contiguous(to_nibbles ? DType::UInt8 : DType::Int8, {rows, blocks * block_size}));
  const float* from = matrix.data<float>();
  auto* rounded = static_cast<uint8_t*>(values.mutable_bytes());
  std::vector<float> scales(rows * blocks);
  parallel_each(rows * blocks, 8 * kBlock, [&](int64_t index) {
    const int64_t column = index % blocks * kBlock;
    Block block = {};
    std::copy_n(from + index / blocks * columns + column, std::min(kBlock, columns - column), block.begin());
    uint8_t* place = rounded + index * block_size;
    scales[index] = to_nibbles ? round_block_to_nibbles(block, place)
                               : round_block_to_bytes(block, reinterpret_cast<int8_t*>(place));
  });
  const std::string format = to_nibbles ? "int4" : "int8";
  return {format,
          {{"values", values}, {"scales", to(view(Tensor::from(scales), {rows, blocks}), DType::BFloat16)}},
          "expand_" + format,
          {columns},
          is_transposed,
          weight.dim() > 2 ? weight.sizes() : Dims()};
}

StoredWeight round_filters(const Tensor& weight, const InputRanges& input) {
  const int64_t groups = std::ssize(input.most) / weight.size(1);
  // Short sums cost a bit of the input. A layer with few channels reads the signal itself, which can't spare that.
  constexpr int64_t kMostSignalChannels = 4;
  const bool has_short_sums = weight.size(1) > kMostSignalChannels;
  const int largest = has_short_sums ? kernels::kLargestShortInput : UINT8_MAX;
  const int zero_point = choose_zero_point(input, largest);

  // Each channel has steps of its own, since ranges differ a hundredfold. But a channel that was quiet during
  // calibration may not stay so, and gets room in proportion.
  constexpr float kEvenness = 0.25f;
  constexpr float kQuietest = 1e-3f;
  std::vector<float> sizes = step_sizes(input, zero_point, largest);
  const float coarsest = std::ranges::max(sizes) > kLeastScale ? std::ranges::max(sizes) : 1;
  for (float& size : sizes) size = coarsest * std::pow(std::max(size / coarsest, kQuietest), 1 - kEvenness);
  const Tensor step = view(Tensor::from(sizes), {groups, 1, -1, 1});

  std::vector<float> means(sizes.size());
  for (size_t c = 0; c < means.size(); ++c) means[c] = static_cast<float>(input.sums[c] / input.count) / sizes[c];

  // The kernels sum over the taps, and within each over the channels.
  const Tensor scaled = reshape(weight, {groups, weight.size(0) / groups, weight.size(1), -1}) * step;
  const auto [values, scales] = round_each_row(transpose(flatten(scaled, 0, 1), 1, 2), means, has_short_sums);
  return {"int8 static",
          {{"values", view(contiguous(transpose(values, 1, 2)), weight.sizes())},
           {"scales", scales},
           {"steps", reciprocal(view(step, {groups, -1}))}},
          "expand_calibrated",
          {zero_point, largest}};
}

}  // namespace rush::quantization
