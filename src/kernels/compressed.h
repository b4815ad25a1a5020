// Matrix products whose weights stay in 16, 8 or 4 bits.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "base/integers.h"
#include "kernels/matmul.h"

namespace rush::kernels {

enum class WeightFormat : uint8_t { Float16, BFloat16, Int8, Int4 };

/// How `B[k, n]` is packed, on every instruction set: as panels of 16 columns, each a series of blocks of 32 rows.
///
/// A block of 16-bit floats is stored row by row. One of integers is a series of 32-bit words, one for each column in
/// turn, which each hold four consecutive rows. With 4 bits, the high halves of the bytes hold the last 16 rows. The
/// integers are stored unsigned, plus `bias()`. Their scales and zero points are arrays of their own, with a value for
/// each column of each block.
struct CompressedLayout {
  static constexpr int64_t kPanelColumns = 16;
  static constexpr int64_t kBlockRows = 32;

  bool has_integers() const { return format >= WeightFormat::Int8; }
  int bias() const { return format == WeightFormat::Int8 ? 128 : 8; }
  int64_t blocks() const { return ceil_div(k, kBlockRows); }
  int64_t panels() const { return ceil_div(n, kPanelColumns); }
  int64_t block_size() const {
    return kPanelColumns * kBlockRows * (format == WeightFormat::Int4 ? 4 : has_integers() ? 8 : 16) / 8;
  }
  int64_t panel_size() const { return blocks() * block_size(); }
  /// In bytes. A flag follows the panels, which says whether their sums fit in 16 bits.
  int64_t packed_size() const { return panels() * panel_size() + 1; }
  int64_t scale_count() const { return panels() * blocks() * kPanelColumns; }

  WeightFormat format;
  int64_t k;
  int64_t n;
  /// Lets a product round A to integers too, with a scale for each block of each row. B's scales are then bfloat16,
  /// and not float32, and it has no zero points.
  bool rounds_inputs = false;
};

/// Packs the transpose of B, whose rows are `stride` bytes apart. A byte of `Int4` holds two columns, each plus 8, with
/// the first in its low half.
void pack_compressed(const CompressedLayout& layout, const std::byte* weight, int64_t stride, std::byte* packed);

/// Packs dense scales or zero points of `size` bytes. Each of the `n` rows has one for every `group` weights, which is
/// a multiple of a block, or all of them.
void pack_scales(const CompressedLayout& layout, const std::byte* scales, int64_t size, int64_t group,
                 std::byte* packed);

struct CompressedMatrix {
  CompressedLayout layout;
  const std::byte* values;
  const std::byte* scales = nullptr;
  const float* zero_points = nullptr;
};

/// `C = epilogue(A B)` for dense A and C of `m` rows.
struct CompressedProduct {
  int64_t m;
  const float* a;
  CompressedMatrix b;
  float* c;
  Epilogue epilogue;
  /// If there are any, the rows are that many equally long sequences, as in `padded_matmul`.
  std::span<const int64_t> counts;
};

/// The bytes of working memory that each thread needs.
int64_t compressed_scratch_size(const CompressedLayout& layout, int64_t m);

/// Runs on the context's threads.
void multiply(const CompressedProduct& product, std::byte* scratch);

}  // namespace rush::kernels
