// A convolution as a matrix product. Each task gathers the inputs of a few pixels, so no full im2col buffer is made.

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "base/integers.h"
#include "base/watchdog.h"
#include "kernels/int8/methods.h"
#include "kernels/int8/patches.h"

namespace rush::kernels {
namespace {

/// The packed weights of a group are the sum of each column, and then the panels. After the groups, a flag says
/// whether the weights suit short sums.
class IntegerDirect final : public IntegerConvolution {
 public:
  IntegerDirect(const IntegerShape& shape, const Multiplier& multiplier)
      : shape_(shape),
        multiplier_(multiplier),
        depth_(shape.taps() * shape.in_channels / shape.groups),
        row_size_(round_up(depth_ * multiplier.value_size, 4)),
        columns_(shape.out_channels / shape.groups),
        padded_columns_(round_up(columns_, multiplier.width)),
        threads_(threads_for(1.0 * std::max<int64_t>(shape.pixels(), 2) * depth_ * shape.out_channels)),
        division_(shape.pixels(), most_rows(), columns_, shape.groups >= threads_ ? 1 : threads_) {}

  std::string packing_format() const override {
    return fmt::format("{} in {} groups", multiplier_.name, shape_.groups);
  }
  int64_t packed_size() const override { return shape_.groups * group_size() + 1; }
  int64_t scratch_size() const override { return threads_ * (sums_size() + rows_size()); }

  void pack(const int16_t* weights, std::byte* packed) const override {
    std::fill_n(packed, packed_size(), std::byte{0});
    bool suits_short_sums = multiplier_.multiply_in_short_sums != nullptr;
    for (int64_t channel = 0; channel < shape_.out_channels; ++channel, weights += depth_) {
      std::byte* group = packed + channel / columns_ * group_size();
      const int64_t column = channel % columns_;
      const int64_t lane = column % multiplier_.width;
      reinterpret_cast<int32_t*>(group)[column] = std::accumulate(weights, weights + depth_, int64_t{0});
      std::byte* to = group + panel_offset(column - lane) + 4 * lane;
      multiplier_.value_size == 1 ? pack_column<int8_t>(weights, to) : pack_column<int16_t>(weights, to);
      suits_short_sums = suits_short_sums && short_sum_load({weights, weights + depth_}) <= kMostShortSumLoad;
    }
    packed[packed_size() - 1] = std::byte{suits_short_sums};
  }

  void run(const uint8_t* x, int32_t zero_point, const std::byte* packed, SumSink sink,
           std::byte* scratch) const override {
    run_parts(x, zero_point, packed, scratch, [&](const Chunk& chunk) { sink(multiply(chunk, packed)); });
  }

  void run_and_dequantize(const uint8_t* x, int32_t zero_point, const std::byte* packed, const Dequantization& how,
                          std::byte* scratch) const override {
    run_parts(x, zero_point, packed, scratch, [&](Chunk chunk) {
      int64_t done = 0;
      for (int64_t c = 0; multiplier_.dequantizes && c < chunk.place.columns; c += multiplier_.width) {
        Sums panel = chunk.place;
        panel.weight_sums += c;
        panel.first_column += c;
        panel.columns = std::min(multiplier_.width, panel.columns - c);
        done = multiply_and_dequantize(panel_product(chunk, c), panel, how);
      }
      chunk.rows += done * row_size_;
      chunk.place.first_row += done;
      chunk.place.rows -= done;
      if (chunk.place.rows > 0) dequantize(multiply(chunk, packed), how);
    });
  }

 private:
  /// Some rows and up to `kChunkColumns` columns of the product.
  struct Chunk {
    const std::byte* rows;
    const std::byte* panels;
    int32_t* sums;
    Sums place;
  };

  void run_parts(const uint8_t* x, int32_t zero_point, const std::byte* packed, std::byte* scratch,
                 FunctionRef<void(const Chunk&)> take) const {
    share_out(threads_, shape_.groups * division_.tasks(), [&](int64_t task, int worker) {
      const int64_t group = task % shape_.groups;
      const Division::Part part = division_[task / shape_.groups];
      const std::byte* weights = packed + group * group_size();
      std::byte* memory = scratch + worker * (sums_size() + rows_size());
      auto* sums = reinterpret_cast<int32_t*>(memory);
      const std::byte* rows =
          rows_of({x, static_cast<uint8_t>(zero_point), group, part.first_row, part.rows}, memory + sums_size());
      for (int64_t column = part.first_column; column < part.end_column; column += kChunkColumns) {
        const int64_t count = std::min(kChunkColumns, part.end_column - column);
        checkpoint(part.rows * count * depth_);
        take({rows,
              weights + panel_offset(column),
              sums,
              {sums, kChunkColumns, reinterpret_cast<const int32_t*>(weights) + column,
               zero_point - multiplier_.input_bias, part.first_row, part.rows, group * columns_ + column, count}});
      }
    });
  }

  PanelProduct panel_product(const Chunk& chunk, int64_t column) const {
    return {chunk.rows,          chunk.place.rows, row_size_ / 4, chunk.panels + column * row_size_,
            chunk.sums + column, kChunkColumns};
  }

  const Sums& multiply(const Chunk& chunk, const std::byte* packed) const {
    const bool sums_are_short = packed[packed_size() - 1] != std::byte{0} && shape_.largest_input <= kLargestShortInput;
    const auto kernel = sums_are_short ? multiplier_.multiply_in_short_sums : multiplier_.multiply;
    for (int64_t c = 0; c < chunk.place.columns; c += multiplier_.width) kernel(panel_product(chunk, c));
    return chunk.place;
  }

  /// The pixels of a pointwise layer are often rows already.
  const std::byte* rows_of(const Patches& patches, std::byte* room) const {
    const auto is_identity = [](const Window& w) { return w.stride == 1 && w.padding == 0 && w.output == w.input; };
    if (row_size_ == shape_.in_channels && depth_ == row_size_ && shape_.groups == 1 && multiplier_.input_bias == 0 &&
        is_identity(shape_.depth) && is_identity(shape_.height) && is_identity(shape_.width))
      return reinterpret_cast<const std::byte*>(patches.image) + patches.first_pixel * row_size_;
    gather_patches(shape_, multiplier_, patches, room, row_size_);
    return room;
  }

  /// Weights that stay in the second-level cache are met by a few rows that stay in the first. Larger ones come from
  /// memory once for each block of rows, so those blocks fill half of the second.
  int64_t most_rows() const {
    constexpr int64_t kFirstLevel = 16 << 10;
    constexpr int64_t kSecondLevel = 256 << 10;
    if (group_size() <= kSecondLevel / 2) return std::clamp<int64_t>(kFirstLevel / row_size_ / 6, 2, 20) * 6;
    return std::clamp<int64_t>(kSecondLevel / row_size_, 30, 210);
  }

  int64_t panel_offset(int64_t column) const { return 4 * padded_columns_ + column * row_size_; }
  int64_t group_size() const { return panel_offset(padded_columns_); }
  int64_t sums_size() const { return division_.block_rows() * kChunkColumns * 4; }
  int64_t rows_size() const { return round_up(division_.block_rows() * row_size_ + kGatherOverrun, 64); }

  template <typename T>
  void pack_column(const int16_t* weights, std::byte* to) const {
    constexpr int64_t kInWord = 4 / sizeof(T);
    const int64_t line = kInWord * multiplier_.width;
    for (int64_t k = 0, depth = depth_; k < depth; ++k)
      reinterpret_cast<T*>(to)[k / kInWord * line + k % kInWord] = weights[k];
  }

  IntegerShape shape_;
  const Multiplier& multiplier_;
  int64_t depth_;
  int64_t row_size_;
  int64_t columns_;  // Of one group.
  int64_t padded_columns_;
  int threads_;
  Division division_;
};

}  // namespace

std::shared_ptr<const IntegerConvolution> integer_direct(const IntegerShape& shape, const Multiplier& multiplier) {
  return std::make_shared<IntegerDirect>(shape, multiplier);
}

}  // namespace rush::kernels
