#include "kernels/expansion.h"

#include <algorithm>
#include <array>

#include "kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/expansion.cpp"
#include <hwy/foreach_target.h>

#include "kernels/epilogue-inl.h"

HWY_BEFORE_NAMESPACE();
namespace rush::kernels::HWY_NAMESPACE {
namespace {

using enum WeightFormat;

constexpr int64_t kPanelColumns = CompressedLayout::kPanelColumns;
constexpr int64_t kBlockRows = CompressedLayout::kBlockRows;

template <WeightFormat Format>
HWY_INLINE Vector load_halves(const std::byte* from) {
  if constexpr (Format == Float16 && HWY_NATIVE_FMA) {  // As in halves.cpp.
    return hn::PromoteTo(
        Floats(), hn::LoadU(hn::Rebind<hwy::float16_t, Floats>(), reinterpret_cast<const hwy::float16_t*>(from)));
  }
  const auto word = [](int32_t value) { return hn::Set(Integers(), value); };
  const auto bits =
      hn::PromoteTo(Integers(), hn::LoadU(hn::Rebind<uint16_t, Floats>(), reinterpret_cast<const uint16_t*>(from)));
  const Vector upper = hn::BitCast(Floats(), hn::ShiftLeft<16>(bits));
  if constexpr (Format == BFloat16) return upper;
  const auto size = hn::And(bits, word(0x7fff));
  const auto exponent_shift = hn::IfThenElse(size < word(0x7c00), word(112 << 23), word(224 << 23));
  const Vector normal = hn::BitCast(Floats(), hn::ShiftLeft<13>(size) + exponent_shift);
  const Vector denormal = hn::ConvertTo(Floats(), size) * splat(0x1p-24f);
  return hn::CopySign(hn::IfThenElse(hn::RebindMask(Floats(), size < word(0x400)), denormal, normal), upper);
}

/// One vector of columns in one block.
template <WeightFormat Format>
class BlockReader {
 public:
  static constexpr int kBits = Format == Int4 ? 4 : Format == Int8 ? 8 : 16;
  static constexpr int64_t kBlockSize = kPanelColumns * kBlockRows * kBits / 8;

  /// `index` counts the blocks of all the panels.
  HWY_INLINE BlockReader(const CompressedMatrix& b, int64_t index, int64_t lane)
      : b_(b),
        values_(b.values + index * kBlockSize + lane * (Format >= Int8 ? 4 : 2)),
        scale_at_(index * kPanelColumns + lane) {}

  /// The vectors of a block each fetch their share of the one that is so many further on.
  HWY_INLINE void fetch_ahead(int64_t blocks) const {
    const uintptr_t start =
        reinterpret_cast<uintptr_t>(b_.values) + (scale_at_ + blocks * kPanelColumns) * (kBlockSize / kPanelColumns);
    RUSHLIGHT_UNROLL
    for (int64_t byte = 0; byte < kBlockSize * kLanes / kPanelColumns; byte += kCacheLine) prefetch(start + byte);
  }

  /// What the weights are to be multiplied by.
  HWY_INLINE Vector scale() const {
    if constexpr (Format < Int8) return splat(1);
    return b_.layout.rounds_inputs ? load_halves<BFloat16>(b_.scales + 2 * scale_at_)
                                   : load(reinterpret_cast<const float*>(b_.scales) + scale_at_);
  }

  /// Calls `visit(row, row % 4, weights)` for each row.
  template <typename Visit>
  HWY_INLINE HWY_FLATTEN void read(const Visit& visit) const {
    if constexpr (Format < Int8) {
      for (int64_t row = 0; row < kBlockRows; row += 4) {
        RUSHLIGHT_UNROLL
        for (int i = 0; i < 4; ++i) visit(row + i, i, load_halves<Format>(values_ + (row + i) * 2 * kPanelColumns));
      }
    } else {
      const Vector zero =
          splat(1 << (kBits - 1)) + (b_.zero_points != nullptr ? load(b_.zero_points + scale_at_) : zeros());
      const auto mask = hn::Set(Integers(), (1 << kBits) - 1);
      for (int64_t row = 0; row < kBlockRows; row += 4) {
        auto word = hn::LoadU(Integers(), reinterpret_cast<const int32_t*>(values_) + row / 4 % kBits * kPanelColumns);
        if (kBits == 4 && row >= kBlockRows / 2) word = hn::ShiftRight<4>(word);
        RUSHLIGHT_UNROLL
        for (int i = 0; i < 4; ++i, word = hn::ShiftRight<8>(word))
          visit(row + i, i, hn::ConvertTo(Floats(), hn::And(word, mask)) - zero);
      }
    }
  }

 private:
  const CompressedMatrix& b_;
  const std::byte* values_;
  int64_t scale_at_;
};

template <WeightFormat Format>
void expand_in(const CompressedMatrix& given, Range columns, float* packed) {
  const CompressedMatrix b = given;
  const int64_t blocks = b.layout.blocks();
  const int64_t width = panel_layout().width;
  for (int64_t c = 0; c < columns.size(); c += kLanes) {
    const int64_t column = columns.begin + c;
    const int64_t first = c - c % width;
    const int64_t stride = std::min(width, round_up(columns.size() - first, kLanes));
    float* to = packed + first * b.layout.k + c % width;
    for (int64_t block = 0, left = b.layout.k; block < blocks; ++block, left -= kBlockRows) {
      const BlockReader<Format> reader(b, column / kPanelColumns * blocks + block, column % kPanelColumns);
      reader.fetch_ahead(blocks);
      reader.read([&, scale = reader.scale()](int64_t row, int, Vector weights) {
        if (row >= left) return;
        store(Format >= Int8 ? weights * scale : weights, to);
        to += stride;
      });
    }
  }
}

/// The panels go side by side, since a core fetches more from several streams than from one.
template <WeightFormat Format>
void sum_in(const float* a, const CompressedMatrix& given, Range panels, float* totals) {
  constexpr int64_t kBlocksAhead = 1024 / BlockReader<Format>::kBlockSize;
  const CompressedMatrix b = given;
  const int64_t blocks = b.layout.blocks();
  std::fill_n(totals, panels.size() * kPanelColumns, 0.0f);
  for (int64_t block = 0; block < blocks; ++block, a += kBlockRows) {
    for (int64_t c = 0; c < panels.size() * kPanelColumns; c += kLanes) {
      const BlockReader<Format> reader(b, (panels.begin + c / kPanelColumns) * blocks + block, c % kPanelColumns);
      reader.fetch_ahead(kBlocksAhead + (block + kBlocksAhead < blocks ? 0 : (panels.size() - 1) * blocks));
      Vector sums[4] = {zeros(), zeros(), zeros(), zeros()};
      reader.read([&](int64_t row, int i, Vector weights) { sums[i] = hn::MulAdd(splat(a[row]), weights, sums[i]); });
      store(hn::MulAdd(sums[0] + sums[1] + (sums[2] + sums[3]), reader.scale(), load(totals + c)), totals + c);
    }
  }
}

}  // namespace

void expand(const CompressedMatrix& b, Range columns, float* packed) {
  constexpr std::array kForms = {expand_in<Float16>, expand_in<BFloat16>, expand_in<Int8>, expand_in<Int4>};
  kForms[static_cast<int>(b.layout.format)](b, columns, packed);
}

void sum_panels(const float* a, const CompressedMatrix& b, Range panels, float* sums) {
  constexpr std::array kForms = {sum_in<Float16>, sum_in<BFloat16>, sum_in<Int8>, sum_in<Int4>};
  kForms[static_cast<int>(b.layout.format)](a, b, panels, sums);
}

void finish(const Product& product, const float* sums, int64_t stride) {
  const Finisher finisher(product.epilogue, product.c);
  for (int64_t row = 0; row < product.shape.m; row += kTileRows) {
    const int64_t rows = std::min<int64_t>(kTileRows, product.shape.m - row);
    for_each_vector(product.shape.n, [&](int64_t c, auto lanes) {
      Vector tile[kTileRows][1];
      RUSHLIGHT_UNROLL
      for (int r = 0; r < kTileRows; ++r) tile[r][0] = r < rows ? load(sums + (row + r) * stride + c) : zeros();
      finisher.store(tile, {row * product.c_stride + c, product.c_stride, c, rows}, lanes);
    });
  }
  finisher.activate(0, product.shape.m, product.shape.n, product.c_stride);
}

}  // namespace rush::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace rush::kernels {

HWY_EXPORT(expand);
HWY_EXPORT(sum_panels);
HWY_EXPORT(finish);

void expand_columns(const CompressedMatrix& b, Range columns, float* packed) {
  HWY_DYNAMIC_DISPATCH(expand)(b, columns, packed);
}

void multiply_row(const float* a, const CompressedMatrix& b, Range panels, float* sums) {
  HWY_DYNAMIC_DISPATCH(sum_panels)(a, b, panels, sums);
}

void finish_sums(const Product& product, const float* sums, int64_t stride) {
  HWY_DYNAMIC_DISPATCH(finish)(product, sums, stride);
}

}  // namespace rush::kernels
#endif
