#include "kernels/compressed.h"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "base/cores.h"
#include "base/parallel.h"
#include "base/watchdog.h"
#include "kernels/expansion.h"
#include "kernels/int8/blocks.h"
#include "kernels/int8/methods.h"
#include "kernels/product.h"

namespace rush::kernels {
namespace {

constexpr int64_t kPanelColumns = CompressedLayout::kPanelColumns;
constexpr int64_t kBlockRows = CompressedLayout::kBlockRows;
constexpr int64_t kLineSize = 4 * kPanelColumns;  // A word for each column.

// Up to this many rows each read the compressed weights. For more, expanding those once costs less.
constexpr int64_t kMostRowsAlone = 2;

/// Packs one column of a block of integers. Says whether its sums fit in 16 bits.
bool pack_integers(WeightFormat format, const uint8_t* from, int64_t count, uint8_t* to) {
  const bool has_nibbles = format == WeightFormat::Int4;
  uint8_t given[kBlockRows];
  std::fill_n(given, kBlockRows, has_nibbles ? 0x88 : 0);
  std::copy_n(from, has_nibbles ? ceil_div(count, 2) : count, given);
  if (has_nibbles) {
    const auto nibble = [&](int64_t i) { return given[i / 2] >> i % 2 * 4 & 15; };
    for (int64_t i = 0; i < kBlockRows / 2; ++i) to[i / 4 * kLineSize + i % 4] = nibble(i) | nibble(i + 16) << 4;
    return true;
  }
  for (int64_t i = 0; i < kBlockRows; i += 4, to += kLineSize) {
    uint32_t word = 0;
    std::memcpy(&word, given + i, 4);
    word ^= 0x80808080;
    std::memcpy(to, &word, 4);
  }
  return squared_block_norm(reinterpret_cast<const int8_t*>(given)) <= kLargestBlockNorm * kLargestBlockNorm;
}

/// The rows that a task takes. Their rounded form, or a block of expanded weights, stays in the second-level cache.
int64_t band_rows(const CompressedLayout& layout) {
  if (!layout.rounds_inputs) return 64 * kTileRows;
  const int64_t row_size = std::max<int64_t>(layout.blocks(), 1) * sizeof(RoundedBlock);
  return std::clamp<int64_t>(core_cache_size() / 3 / row_size / kTileRows, 4, 36) * kTileRows;
}

int64_t expanded_columns(const CompressedLayout& layout) {
  const int64_t step = std::max(panel_layout().width, kPanelColumns);
  const int64_t fitting = core_cache_size() / 4 / sizeof(float) / std::max<int64_t>(layout.k, 1) / step;
  return std::clamp<int64_t>(fitting, 1, ceil_div(layout.n, step)) * step;
}

/// Computes some rows and columns of a product on one thread.
class CompressedPart {
 public:
  CompressedPart(const CompressedProduct& product, Range rows, Range columns, std::byte* scratch)
      : product_(product), layout_(product.b.layout), rows_(rows), columns_(columns), scratch_(scratch) {}

  void run() const {
    const BlockMultiplier* multiplier = layout_.rounds_inputs ? BlockMultiplier::available() : nullptr;
    if (multiplier != nullptr && product_.b.values[layout_.packed_size() - 1] != std::byte{0})
      return multiply_integers(*multiplier);
    rows_.size() <= kMostRowsAlone ? multiply_rows_alone() : multiply_expanded();
  }

 private:
  /// The columns from `first` on, as a product of their own.
  Product part_from(int64_t first, int64_t count) const {
    const int64_t offset = rows_.begin * layout_.n + first;
    return {{rows_.size(), std::min(count, columns_.end - first), layout_.k},
            {product_.a + rows_.begin * layout_.k, layout_.k},
            reinterpret_cast<const float*>(scratch_),
            product_.c + offset,
            layout_.n,
            product_.epilogue.from(first, offset)};
  }

  static Range panels_of(int64_t first, const Product& part) {
    return {first / kPanelColumns, ceil_div(first + part.shape.n, kPanelColumns)};
  }

  /// `sum_panels(panels, sums)` writes rows of sums that are `kChunkColumns` apart, at the start of the scratch.
  void by_panels(FunctionRef<void(Range, float*)> sum_panels) const {
    auto* sums = reinterpret_cast<float*>(scratch_);
    for (int64_t column = columns_.begin; column < columns_.end; column += kChunkColumns) {
      const Product part = part_from(column, kChunkColumns);
      checkpoint(part.shape.m * part.shape.n * part.shape.k);
      sum_panels(panels_of(column, part), sums);
      finish_sums(part, sums, kChunkColumns);
    }
  }

  std::byte* after_sums() const { return scratch_ + rows_.size() * kChunkColumns * sizeof(float); }

  void multiply_integers(const BlockMultiplier& multiplier) const {
    const int64_t blocks = layout_.blocks();
    auto* inputs = reinterpret_cast<RoundedBlock*>(after_sums());
    for (int64_t row = 0; row < rows_.size(); ++row)
      multiplier.round(layout_, product_.a + (rows_.begin + row) * layout_.k, inputs + row * blocks);
    const auto* scales = reinterpret_cast<const uint16_t*>(product_.b.scales);
    const auto block_product = [&](Range panels, float* sums) -> BlockProduct {
      return {layout_.format,
              inputs,
              rows_.size(),
              blocks,
              product_.b.values + panels.begin * layout_.panel_size(),
              scales + panels.begin * blocks * kPanelColumns,
              panels.size(),
              sums,
              kChunkColumns};
    };
    if (!multiplier.adds_terms || product_.epilogue.scale != nullptr)
      return by_panels([&](Range panels, float* sums) { multiplier.multiply(block_product(panels, sums)); });

    // The sums go straight to C, or through the scratch and the activation.
    const Activation& activation = product_.epilogue.activation;
    const bool is_activated = activation.function != Unary::Identity;
    for (int64_t column = columns_.begin; column < columns_.end; column += kChunkColumns) {
      const Product part = part_from(column, kChunkColumns);
      checkpoint(part.shape.m * part.shape.n * part.shape.k);
      BlockProduct p =
          block_product(panels_of(column, part), is_activated ? reinterpret_cast<float*>(scratch_) : part.c);
      if (!is_activated) p.sums_stride = layout_.n;
      p.columns = part.shape.n;
      p.bias = part.epilogue.bias;
      p.residual = part.epilogue.residual;
      p.residual_stride = layout_.n;
      multiplier.multiply(p);
      for (int64_t row = 0; is_activated && row < p.rows; ++row)
        unary(activation, p.sums + row * kChunkColumns, part.c + row * layout_.n, p.columns);
    }
  }

  void multiply_rows_alone() const {
    const int64_t length = layout_.blocks() * kBlockRows;
    auto* inputs = reinterpret_cast<float*>(after_sums());
    for (int64_t row = 0; row < rows_.size(); ++row) {
      float* end = std::copy_n(product_.a + (rows_.begin + row) * layout_.k, layout_.k, inputs + row * length);
      std::fill_n(end, length - layout_.k, 0.0f);
    }
    by_panels([&](Range panels, float* sums) {
      for (int64_t row = 0; row < rows_.size(); ++row)
        multiply_row(inputs + row * length, product_.b, panels, sums + row * kChunkColumns);
    });
  }

  void multiply_expanded() const {
    const int64_t width = expanded_columns(layout_);
    for (int64_t column = columns_.begin; column < columns_.end; column += width) {
      const Product part = part_from(column, width);
      expand_columns(product_.b, {column, column + part.shape.n}, reinterpret_cast<float*>(scratch_));
      multiply(part);
    }
  }

  const CompressedProduct& product_;
  const CompressedLayout& layout_;
  Range rows_;
  Range columns_;
  std::byte* scratch_;
};

}  // namespace

void pack_compressed(const CompressedLayout& layout, const std::byte* weight, int64_t stride, std::byte* packed) {
  std::atomic<bool> has_short_sums = true;
  parallel_each(layout.panels(), layout.panel_size(), [&](int64_t panel) {
    auto* start = reinterpret_cast<uint8_t*>(packed) + panel * layout.panel_size();
    std::fill_n(start, layout.panel_size(), 0);
    bool fits = true;
    for (int64_t lane = 0; lane < std::min(kPanelColumns, layout.n - panel * kPanelColumns); ++lane) {
      const auto* row = reinterpret_cast<const uint8_t*>(weight) + (panel * kPanelColumns + lane) * stride;
      if (!layout.has_integers()) {
        for (int64_t i = 0, k = layout.k; i < k; ++i)
          std::memcpy(start + 2 * (i * kPanelColumns + lane), row + 2 * i, 2);
        continue;
      }
      for (int64_t block = 0; block < layout.blocks(); ++block) {
        const int64_t offset = block * layout.block_size();
        fits &= pack_integers(layout.format, row + offset / kPanelColumns,
                              std::min(kBlockRows, layout.k - block * kBlockRows), start + offset + 4 * lane);
      }
    }
    if (!fits) has_short_sums = false;
  });
  packed[layout.packed_size() - 1] = std::byte{has_short_sums.load()};
}

void pack_scales(const CompressedLayout& layout, const std::byte* scales, int64_t size, int64_t group,
                 std::byte* packed) {
  std::fill_n(packed, layout.scale_count() * size, std::byte{0});
  const int64_t blocks = layout.blocks();
  for (int64_t block = 0; block < blocks; ++block) {
    const std::byte* from = scales + block * kBlockRows / group * size;
    for (int64_t column = 0, step = ceil_div(layout.k, group) * size; column < layout.n; ++column, from += step) {
      std::byte* to =
          packed + ((column / kPanelColumns * blocks + block) * kPanelColumns + column % kPanelColumns) * size;
      size == 2 ? std::memcpy(to, from, 2) : std::memcpy(to, from, 4);
    }
  }
}

int64_t compressed_scratch_size(const CompressedLayout& layout, int64_t m) {
  const int64_t rows = std::min(m, band_rows(layout));
  const int64_t sums = rows * kChunkColumns * sizeof(float);
  const int64_t rounded = layout.rounds_inputs ? rows * layout.blocks() * sizeof(RoundedBlock) : 0;
  const int64_t copied = kMostRowsAlone * layout.blocks() * kBlockRows * sizeof(float);
  const int64_t expanded = m > kMostRowsAlone ? expanded_columns(layout) * layout.k * sizeof(float) : 0;
  return round_up(std::max(sums + std::max(rounded, copied), expanded), 64);
}

void multiply(const CompressedProduct& product, std::byte* scratch) {
  const CompressedLayout& layout = product.b.layout;
  constexpr int64_t kFetchCost = 4;  // Fetching a weight takes as long as multiplying it by this many rows.
  const int threads = threads_for(1.0 * std::max(product.m, kFetchCost) * layout.n * layout.k);
  const int64_t sequences = std::max<int64_t>(product.counts.size(), 1);
  const int64_t length = product.m / sequences;
  const Division division(length, band_rows(layout), layout.n, sequences >= 2 * threads ? 1 : threads);
  const int64_t scratch_size = compressed_scratch_size(layout, product.m);
  share_out(threads, sequences * division.tasks(), [&](int64_t task, int worker) {
    const int64_t sequence = task / division.tasks();
    const Division::Part part = division[task % division.tasks()];
    const int64_t begin = sequence * length + part.first_row;
    const int64_t wanted = product.counts.empty()
                               ? part.rows
                               : std::clamp<int64_t>(product.counts[sequence] - part.first_row, 0, part.rows);
    for (int64_t row = begin + wanted; row < begin + part.rows; ++row)
      std::fill(product.c + row * layout.n + part.first_column, product.c + row * layout.n + part.end_column, 0.0f);
    if (wanted == 0) return;
    CompressedPart(product, {begin, begin + wanted}, {part.first_column, part.end_column},
                   scratch + worker * scratch_size)
        .run();
  });
}

}  // namespace rush::kernels
