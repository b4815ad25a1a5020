#include "kernels/expansion.h"

#include <algorithm>
#include <array>
#include <utility>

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

/// Reads one vector of columns, a block at a time.
template <WeightFormat Format>
class ColumnReader {
 public:
  HWY_INLINE ColumnReader(const CompressedMatrix& b, int64_t column)
      : b_(b),
        values_(b.values + column / kPanelColumns * b.layout.panel_size() +
                column % kPanelColumns * (kHasIntegers ? 4 : 2)),
        scale_at_(column / kPanelColumns * b.layout.blocks() * kPanelColumns + column % kPanelColumns),
        // The vectors of a panel each fetch their share of the next one.
        ahead_(reinterpret_cast<uintptr_t>(b.values) +
               (column / kPanelColumns * kPanelColumns + kPanelColumns + column % kPanelColumns) *
                   (b.layout.panel_size() / kPanelColumns)) {}

  /// Calls `visit(row, row % 4, weights)` for the rows of the next block.
  template <typename Visit>
  HWY_INLINE HWY_FLATTEN void read_block(const Visit& visit) {
    constexpr int64_t kShare = kBlockSize * kLanes / kPanelColumns;
    for (int64_t byte = 0; byte < kShare; byte += kCacheLine) prefetch(ahead_ + byte);
    ahead_ += kShare;
    const std::byte* block = std::exchange(values_, values_ + kBlockSize);
    if constexpr (kHasIntegers) {
      read_integers(reinterpret_cast<const int32_t*>(block), visit);
    } else {
      for (int64_t row = 0; row < kBlockRows; row += 4) {
        RUSHLIGHT_UNROLL
        for (int i = 0; i < 4; ++i) visit(row + i, i, load_halves<Format>(block + (row + i) * 2 * kPanelColumns));
      }
    }
  }

  /// What the weights of the next block are to be multiplied by.
  HWY_INLINE Vector next_scale() const {
    if constexpr (!kHasIntegers) return splat(1);
    return b_.layout.rounds_inputs ? load_halves<BFloat16>(b_.scales + 2 * scale_at_)
                                   : load(reinterpret_cast<const float*>(b_.scales) + scale_at_);
  }

 private:
  static constexpr bool kHasIntegers = Format >= Int8;
  static constexpr int kBits = Format == Int4 ? 4 : kHasIntegers ? 8 : 16;
  static constexpr int64_t kBlockSize = kPanelColumns * kBlockRows * kBits / 8;

  template <typename Visit>
  HWY_INLINE void read_integers(const int32_t* words, const Visit& visit) {
    const Vector zero =
        splat(1 << (kBits - 1)) + (b_.zero_points != nullptr ? load(b_.zero_points + scale_at_) : zeros());
    scale_at_ += kPanelColumns;
    const auto mask = hn::Set(Integers(), (1 << kBits) - 1);
    for (int64_t row = 0; row < kBlockRows; row += 4) {
      auto word = hn::LoadU(Integers(), words + row / 4 % kBits * kPanelColumns);
      if (kBits == 4 && row >= kBlockRows / 2) word = hn::ShiftRight<4>(word);
      RUSHLIGHT_UNROLL
      for (int i = 0; i < 4; ++i, word = hn::ShiftRight<8>(word))
        visit(row + i, i, hn::ConvertTo(Floats(), hn::And(word, mask)) - zero);
    }
  }

  const CompressedMatrix& b_;
  const std::byte* values_;
  int64_t scale_at_;
  uintptr_t ahead_;
};

template <WeightFormat Format>
HWY_NOINLINE void expand_vector(const CompressedMatrix& b, int64_t column, float* to, int64_t stride) {
  ColumnReader<Format> reader(b, column);
  for (int64_t left = b.layout.k; left > 0; left -= kBlockRows) {
    const Vector scale = reader.next_scale();
    reader.read_block([&](int64_t row, int, Vector weights) {
      if (row >= left) return;
      store(Format >= Int8 ? weights * scale : weights, to);
      to += stride;
    });
  }
}

template <WeightFormat Format>
HWY_NOINLINE Vector sum_vector(const float* a, const CompressedMatrix& b, int64_t column) {
  ColumnReader<Format> reader(b, column);
  Vector total = zeros();
  for (int64_t left = b.layout.k; left > 0; left -= kBlockRows, a += kBlockRows) {
    Vector sums[4] = {zeros(), zeros(), zeros(), zeros()};
    const Vector scale = reader.next_scale();
    reader.read_block(
        [&](int64_t row, int i, Vector weights) { sums[i] = hn::MulAdd(splat(a[row]), weights, sums[i]); });
    total = hn::MulAdd(sums[0] + sums[1] + (sums[2] + sums[3]), scale, total);
  }
  return total;
}

}  // namespace

void expand(const CompressedMatrix& b, Range columns, float* packed) {
  constexpr std::array kExpanders = {expand_vector<Float16>, expand_vector<BFloat16>, expand_vector<Int8>,
                                     expand_vector<Int4>};
  const int64_t width = panel_layout().width;
  for (int64_t c = 0; c < columns.size(); c += kLanes) {
    const int64_t panel = c - c % width;
    kExpanders[static_cast<int>(b.layout.format)](b, columns.begin + c, packed + panel * b.layout.k + c % width,
                                                  std::min(width, round_up(columns.size() - panel, kLanes)));
  }
}

void sum_panel(const float* a, const CompressedMatrix& b, int64_t panel, float* sums) {
  constexpr std::array kSummers = {sum_vector<Float16>, sum_vector<BFloat16>, sum_vector<Int8>, sum_vector<Int4>};
  for (int64_t c = 0; c < kPanelColumns; c += kLanes)
    store(kSummers[static_cast<int>(b.layout.format)](a, b, panel * kPanelColumns + c), sums + c);
}

void finish(const Product& product, const float* sums, int64_t stride) {
  const Finisher finisher(product.epilogue, product.c);
  for (int64_t row = 0; row < product.shape.m; ++row, sums += stride) {
    for_each_vector(product.shape.n, [&](int64_t c, auto lanes) {
      Vector sum[1][1] = {{load(sums + c)}};
      finisher.store(sum, {row * product.c_stride + c, product.c_stride, c, 1}, lanes);
    });
  }
  finisher.activate(0, product.shape.m, product.shape.n, product.c_stride);
}

}  // namespace rush::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace rush::kernels {

HWY_EXPORT(expand);
HWY_EXPORT(sum_panel);
HWY_EXPORT(finish);

void expand_columns(const CompressedMatrix& b, Range columns, float* packed) {
  HWY_DYNAMIC_DISPATCH(expand)(b, columns, packed);
}

void multiply_row(const float* a, const CompressedMatrix& b, int64_t panel, float* sums) {
  HWY_DYNAMIC_DISPATCH(sum_panel)(a, b, panel, sums);
}

void finish_sums(const Product& product, const float* sums, int64_t stride) {
  HWY_DYNAMIC_DISPATCH(finish)(product, sums, stride);
}

}  // namespace rush::kernels
#endif
