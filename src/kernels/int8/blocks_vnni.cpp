// The block products for AVX-512 with VNNI. Its sums have 32 bits from the start, so the inputs may use all of theirs.
//
// Multiplying the two scales of a block would take a ninth of the multipliers' time. So the inputs' scales are powers
// of two, which are added to the exponents of the weights' scales.

#include <bit>
#include <cstring>
#include <limits>

#include "kernels/int8/blocks.h"
#include "kernels/int8/instructions.h"

namespace rush::kernels {

#if defined(__x86_64__)
namespace {

#define RUSHLIGHT_VNNI_FEATURES "avx512bw,avx512vl,avx512vnni"
#define RUSHLIGHT_VNNI gnu::target(RUSHLIGHT_VNNI_FEATURES)

constexpr int64_t kBlockRows = CompressedLayout::kBlockRows;
constexpr int64_t kPanelColumns = CompressedLayout::kPanelColumns;
constexpr int64_t kLine = 64;

// 6x2 sums, as many totals, 2 vectors of weights and an input fill 27 of the 32 registers.
constexpr int kMostRows = 6;
constexpr int kPanels = 2;

// These are in the bits of a float32. A block that is smaller still beside its row is lost in the rounding of the
// total.
constexpr int32_t kDoubling = 1 << 23;
constexpr int32_t kMostGain = 24 * kDoubling;
constexpr int32_t kInfinityBits = 255 * kDoubling;

using Words = int32_t __attribute__((vector_size(64)));
using Floats = float __attribute__((vector_size(64)));

inline __mmask16 first_lanes(int64_t count) { return (1 << std::clamp<int64_t>(count, 0, 16)) - 1; }

[[RUSHLIGHT_VNNI]] inline Words larger(Words a, Words b) { return a > b ? a : b; }

[[RUSHLIGHT_VNNI]] inline Words plus(Words a, Words b) { return a + b; }

/// Folds the lanes of each half of two vectors. Each quarter of the result is filled with one of those totals.
template <Words (*Fold)(Words, Words)>
[[RUSHLIGHT_VNNI]] inline Words fold_halves(Words ab, Words cd) {
  Words x = Fold(__builtin_shufflevector(ab, cd, 0, 1, 2, 3, 8, 9, 10, 11, 16, 17, 18, 19, 24, 25, 26, 27),
                 __builtin_shufflevector(ab, cd, 4, 5, 6, 7, 12, 13, 14, 15, 20, 21, 22, 23, 28, 29, 30, 31));
  x = Fold(x, __builtin_shufflevector(x, x, 2, 3, 0, 1, 6, 7, 4, 5, 10, 11, 8, 9, 14, 15, 12, 13));
  return Fold(x, __builtin_shufflevector(x, x, 1, 0, 3, 2, 5, 4, 7, 6, 9, 8, 11, 10, 13, 12, 15, 14));
}

/// The bits of the larger sizes of two blocks, in eight lanes for each.
[[RUSHLIGHT_VNNI]] inline Words sizes_of_pair(const float* x) {
  Words sizes[4];
  RUSHLIGHT_EACH(int v = 0; v < 4; ++v) sizes[v] = Words(_mm512_loadu_ps(x + 16 * v)) & INT32_MAX;
  const Words a = larger(sizes[0], sizes[1]), b = larger(sizes[2], sizes[3]);
  return larger(__builtin_shufflevector(a, b, 0, 1, 2, 3, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23),
                __builtin_shufflevector(a, b, 8, 9, 10, 11, 12, 13, 14, 15, 24, 25, 26, 27, 28, 29, 30, 31));
}

/// The bytes of two blocks, given their factors.
[[RUSHLIGHT_VNNI]] inline __m512i round_pair(const float* x, Floats first, Floats second) {
  __m512i words[4];
  RUSHLIGHT_EACH(int v = 0; v < 4; ++v)
  words[v] = _mm512_maskz_cvtps_epi32(0xffff, Floats(_mm512_loadu_ps(x + 16 * v)) * (v < 2 ? first : second));
  const auto mixed =
      Words(_mm512_packs_epi16(_mm512_packs_epi32(words[0], words[1]), _mm512_packs_epi32(words[2], words[3])));
  return __m512i(__builtin_shufflevector(mixed, mixed, 0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15));
}

constexpr int64_t kBlocksAtOnce = 4;  // They share the shuffles.

/// Calls `visit(values, blocks)` for each four blocks of a row. The last are filled up with zeros.
template <typename Visit>
[[RUSHLIGHT_VNNI]] inline void for_each_four(const float* row, int64_t length, RoundedBlock* blocks,
                                             const Visit& visit) {
  constexpr int64_t kValues = kBlocksAtOnce * kBlockRows;
  for (; length >= kValues; length -= kValues, row += kValues, blocks += kBlocksAtOnce)
    visit(row, blocks, kBlocksAtOnce);
  if (length == 0) return;
  float rest[kValues];
  for (int64_t i = 0; i < kValues; i += 16)
    _mm512_storeu_ps(rest + i, _mm512_maskz_loadu_ps(first_lanes(length - i), row + std::min(i, length)));
  visit(rest, blocks, ceil_div(length, kBlockRows));
}

// One pass would be a chain too long for the processor to overlap with the next.
[[RUSHLIGHT_VNNI, gnu::flatten]] void round_row(const CompressedLayout& layout, const float* row, RoundedBlock* start) {
  // For now, a block's `gain` is the exponent of its largest size.
  Words most{};
  for_each_four(row, layout.k, start,
                [&](const float* x, RoundedBlock* blocks, int64_t count)
                    __attribute__((target(RUSHLIGHT_VNNI_FEATURES))) {
                      const Words largest = fold_halves<larger>(sizes_of_pair(x), sizes_of_pair(x + 2 * kBlockRows));
                      const Words sizes = larger(largest, Words{} + kLeastBlockSize) & kInfinityBits;
                      most = larger(most, sizes);
                      RUSHLIGHT_EACH(int i = 0; i < kBlocksAtOnce; ++i) {
                        if (i < count) blocks[i].gain = sizes[4 * i];
                      }
                    });
  const int32_t largest = std::max({most[0], most[4], most[8], most[12]});
  const int32_t least = std::max(largest - kMostGain, kLeastBlockSize & kInfinityBits);
  const float scale =
      largest < kInfinityBits ? std::bit_cast<float>(least) / 64 : std::numeric_limits<float>::quiet_NaN();

  const __m512i bias = _mm512_set1_epi8(static_cast<char>(layout.bias()));
  for_each_four(row, layout.k, start,
                [&](const float* x, RoundedBlock* blocks, int64_t count)
                    __attribute__((target(RUSHLIGHT_VNNI_FEATURES))) {
                      Floats inverses[kBlocksAtOnce];
                      // The largest comes to between 64 and 128, and is cut to 127 at the worst.
                      RUSHLIGHT_EACH(int i = 0; i < kBlocksAtOnce; ++i)
                      inverses[i] = Floats(kInfinityBits - (Words{} + blocks[i < count ? i : 0].gain) + 5 * kDoubling);
                      const __m512i bytes[] = {round_pair(x, inverses[0], inverses[1]),
                                               round_pair(x + 2 * kBlockRows, inverses[2], inverses[3])};
                      const Words excess = fold_halves<plus>(Words(_mm512_dpbusd_epi32(__m512i{}, bias, bytes[0])),
                                                             Words(_mm512_dpbusd_epi32(__m512i{}, bias, bytes[1])));
                      RUSHLIGHT_EACH(int i = 0; i < kBlocksAtOnce; ++i) {
                        if (i >= count) break;
                        _mm256_storeu_si256(reinterpret_cast<__m256i*>(blocks[i].values),
                                            i % 2 == 0 ? _mm512_castsi512_si256(bytes[i / 2])
                                                       : _mm512_maskz_extracti64x4_epi64(0xff, bytes[i / 2], 1));
                        blocks[i].correction = -excess[4 * i];
                        blocks[i].gain = std::max(blocks[i].gain - least, 0);
                        blocks[i].scale = scale;
                      }
                    });
}

/// The second panel lies `next_panel` blocks after the first.
template <bool Nibbles, int Rows>
[[RUSHLIGHT_VNNI]] inline void add_block(const RoundedBlock* inputs, int64_t stride, const std::byte* values,
                                         const uint16_t* scales, int64_t next_panel, Floats (&totals)[Rows][kPanels]) {
  constexpr int64_t kBlockSize = (Nibbles ? 4 : 8) * kLine;
  __m512i sums[Rows][kPanels];
  RUSHLIGHT_EACH(int r = 0; r < Rows; ++r) sums[r][0] = sums[r][1] = _mm512_set1_epi32(inputs[r * stride].correction);
  RUSHLIGHT_EACH(int word = 0; word < 8; ++word) {
    Words weights[kPanels];
    RUSHLIGHT_EACH(int v = 0; v < kPanels; ++v) {
      weights[v] = Words(_mm512_load_si512(values + v * next_panel * kBlockSize + (Nibbles ? word % 4 : word) * kLine));
      if (Nibbles) weights[v] = weights[v] >> word / 4 * 4 & 0x0f0f0f0f;
    }
    RUSHLIGHT_EACH(int r = 0; r < Rows; ++r) {
      int32_t input = 0;
      std::memcpy(&input, inputs[r * stride].values + 4 * word, 4);
      RUSHLIGHT_EACH(int v = 0; v < kPanels; ++v) add_quads(sums[r][v], __m512i(weights[v]), _mm512_set1_epi32(input));
    }
  }
  Words units[kPanels];
  RUSHLIGHT_EACH(int v = 0; v < kPanels; ++v) {
    const auto* halves = reinterpret_cast<const __m256i*>(scales + v * next_panel * kPanelColumns);
    units[v] = Words(_mm512_maskz_cvtepu16_epi32(0xffff, *halves)) << 16;
  }
  RUSHLIGHT_EACH(int r = 0; r < Rows; ++r) {
    const __m512i gain = _mm512_set1_epi32(inputs[r * stride].gain);
    RUSHLIGHT_EACH(int v = 0; v < kPanels; ++v) {
      const auto unit = Floats(_mm512_add_epi32(__m512i(units[v]), gain));
      totals[r][v] = _mm512_fmadd_ps(__builtin_convertvector(Words(sums[r][v]), Floats), unit, totals[r][v]);
      asm volatile("" : "+v"(totals[r][v]));
    }
  }
}

/// Takes the first two panels, or the only one twice. For each block, it prefetches `lines` cache lines from `ahead`
/// on.
template <bool Nibbles, int Rows>
[[RUSHLIGHT_VNNI, gnu::flatten, gnu::noinline]] void multiply_strip(const BlockProduct& p, int64_t row, uintptr_t ahead,
                                                                    int64_t lines) {
  const int64_t blocks = p.blocks;
  const int64_t next_panel = p.panels > 1 ? blocks : 0;
  const std::byte* values = p.values;
  const uint16_t* scales = p.scales;
  Floats totals[Rows][kPanels];
  RUSHLIGHT_EACH(auto& pair : totals) pair[0] = pair[1] = Floats{};
  uintptr_t scales_ahead = reinterpret_cast<uintptr_t>(scales + kPanels * blocks * kPanelColumns);
  for (const RoundedBlock *inputs = p.inputs + row * blocks, *end = inputs + blocks; inputs < end; ++inputs) {
    for (int64_t i = 0; i < lines; ++i, ahead += kLine) prefetch_weights(ahead);
    prefetch_weights(scales_ahead);
    add_block<Nibbles>(inputs, blocks, values, scales, next_panel, totals);
    values += (Nibbles ? 4 : 8) * kLine;
    scales += kPanelColumns;
    scales_ahead += kLine;
  }
  const BlockProduct to = p;
  RUSHLIGHT_EACH(int v = 0; v < kPanels; ++v) {
    const int64_t column = v * kPanelColumns;
    if (column >= to.columns) break;
    const __mmask16 lanes = first_lanes(to.columns - column);
    const Floats bias = to.bias != nullptr ? Floats(_mm512_maskz_loadu_ps(lanes, to.bias + column)) : Floats{};
    RUSHLIGHT_EACH(int r = 0; r < Rows; ++r) {
      Floats y = totals[r][v] * (blocks > 0 ? to.inputs[(row + r) * blocks].scale : 0) + bias;
      if (to.residual != nullptr) {
        const float* terms = to.residual + (row + r) * to.residual_stride + column;
        prefetch_weights(reinterpret_cast<uintptr_t>(terms) + kPanels * kLine);
        y += Floats(_mm512_maskz_loadu_ps(lanes, terms));
      }
      float* sums = to.sums + (row + r) * to.sums_stride + column;
      prefetch_weights(reinterpret_cast<uintptr_t>(sums) + kPanels * kLine);
      _mm512_mask_storeu_ps(sums, lanes, y);
    }
  }
}

/// The strips share the fetching of the panels that come next.
template <bool Nibbles, int Rows = kMostRows>
void multiply_strips(const BlockProduct& p, int64_t row = 0) {
  constexpr int64_t kBlockLines = (Nibbles ? 4 : 8) * kPanels;
  const int64_t lines = ceil_div(kBlockLines, ceil_div(p.rows, kMostRows));
  const uintptr_t next = reinterpret_cast<uintptr_t>(p.values) + p.blocks * kBlockLines * kLine;
  for (; row + Rows <= p.rows; row += Rows) {
    const int64_t done = row / kMostRows * lines;
    multiply_strip<Nibbles, Rows>(p, row, next + done * p.blocks * kLine, done < kBlockLines ? lines : 0);
  }
  if constexpr (Rows > 1) {
    if (row < p.rows) multiply_strips<Nibbles, Rows - 1>(p, row);
  }
}

void multiply_blocks(const BlockProduct& given) {
  const bool has_nibbles = given.format == WeightFormat::Int4;
  for (BlockProduct p = given; p.panels > 0; p.panels -= kPanels) {
    has_nibbles ? multiply_strips<true>(p) : multiply_strips<false>(p);
    if (p.panels <= kPanels) return;
    p.values += kPanels * p.blocks * (has_nibbles ? 4 : 8) * kLine;
    p.scales += kPanels * p.blocks * kPanelColumns;
    p.sums += kPanels * kPanelColumns;
    p.columns -= kPanels * kPanelColumns;
    if (p.bias != nullptr) p.bias += kPanels * kPanelColumns;
    if (p.residual != nullptr) p.residual += kPanels * kPanelColumns;
  }
}

}  // namespace

const BlockMultiplier* vnni_block_multiplier() {
  static constexpr BlockMultiplier kVnni = {.round = round_row, .multiply = multiply_blocks, .adds_terms = true};
  return has_avx512_vnni() ? &kVnni : nullptr;
}

#else

const BlockMultiplier* vnni_block_multiplier() { return nullptr; }

#endif

}  // namespace rush::kernels
