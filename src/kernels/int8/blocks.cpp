#include "kernels/int8/blocks.h"

#include <bit>
#include <cmath>
#include <cstring>

#include "kernels/int8/instructions.h"

namespace rush::kernels {
namespace {

#if defined(__x86_64__) || (defined(__aarch64__) && defined(__linux__))

constexpr int64_t kBlockRows = CompressedLayout::kBlockRows;
constexpr int64_t kPanelColumns = CompressedLayout::kPanelColumns;
constexpr int64_t kLine = 64;

/// The bytes can't hold an infinity's sign.
inline float scale_or_nan(float scale) { return std::isfinite(scale) ? scale : NAN; }

#if defined(__x86_64__)
#define RUSHLIGHT_BYTES gnu::target("avx2,fma")

// 6x2 short sums, 2 vectors of weights, an input and a product fill the 16 registers. The totals stay in memory.
constexpr int kMostRows = 6;

bool has_instructions() { return has_avx2(); }

[[RUSHLIGHT_BYTES]] inline __m256i larger_size(__m256i sizes, __m256 x) {
  return _mm256_max_epi32(sizes, __m256i(x) & _mm256_set1_epi32(INT32_MAX));
}

/// For 8-bit weights, the inputs must also keep to the largest norm, and the sum of each pair to 128, or its two
/// products could saturate. Rounding adds up to 2 to a norm, and 1 to a pair.
[[RUSHLIGHT_BYTES]] inline __m256 scale_for(const float* x, bool meets_bytes) {
  __m256i sizes = _mm256_set1_epi32(kLeastBlockSize);
  RUSHLIGHT_EACH(int i = 0; i < kBlockRows; i += 8) {
    const __m256 values = _mm256_loadu_ps(x + i);
    sizes = larger_size(sizes, values);
    if (meets_bytes) sizes = larger_size(sizes, values + _mm256_permute_ps(values, 0xb1));
  }
  sizes = _mm256_max_epi32(sizes, _mm256_permute2x128_si256(sizes, sizes, 1));
  sizes = _mm256_max_epi32(sizes, _mm256_shuffle_epi32(sizes, 0x4e));
  sizes = _mm256_max_epi32(sizes, _mm256_shuffle_epi32(sizes, 0xb1));
  const __m256 scale = __m256(sizes) * (1.0f / INT8_MAX);
  if (!meets_bytes) return scale;

  // A power of two keeps the squares in range.
  const __m256i power = __m256i(scale) & _mm256_set1_epi32(0x7f800000);
  const auto inverse = __m256(_mm256_sub_epi32(_mm256_set1_epi32(0x7f000000), power));
  __m256 squares = _mm256_setzero_ps();
  RUSHLIGHT_EACH(int i = 0; i < kBlockRows; i += 8) {
    const __m256 values = _mm256_loadu_ps(x + i) * inverse;
    squares = _mm256_fmadd_ps(values, values, squares);
  }
  __m128 norms = _mm256_castps256_ps128(squares) + _mm256_extractf128_ps(squares, 1);
  norms += _mm_permute_ps(norms, 0xb1);
  const float norm = _mm_sqrt_ss(_mm_max_ps(norms, _mm_permute_ps(norms, 0x4e)))[0];
  const float least = norm * (1 / (kLargestBlockNorm - 2.1f));
  return _mm256_max_ps(least * __m256(power), scale);  // If either is NaN, this gives the second.
}

[[RUSHLIGHT_BYTES]] inline void round_block(const CompressedLayout& layout, const float* x, RoundedBlock& block) {
  const __m256 scale = scale_for(x, layout.format == WeightFormat::Int8);
  const __m256 inverse = _mm256_set1_ps(1 / scale[0]);
  __m256i whole[4];
  RUSHLIGHT_EACH(int i = 0; i < 4; ++i) whole[i] = _mm256_cvtps_epi32(_mm256_loadu_ps(x + 8 * i) * inverse);
  const __m256i bytes =
      _mm256_packs_epi16(_mm256_packs_epi32(whole[0], whole[1]), _mm256_packs_epi32(whole[2], whole[3]));
  const __m256i ordered = _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
  std::memcpy(block.values, &ordered, sizeof(ordered));
  const __m256i excess = _mm256_maddubs_epi16(_mm256_set1_epi8(static_cast<char>(layout.bias())), bytes);
  __m128i total = _mm_add_epi16(_mm256_castsi256_si128(excess), _mm256_extracti128_si256(excess, 1));
  total = _mm_add_epi16(total, _mm_shuffle_epi32(total, 0x4e));
  total = _mm_add_epi16(total, _mm_shuffle_epi32(total, 0xb1));
  block.correction = _mm_cvtsi128_si32(_mm_sub_epi16(_mm_setzero_si128(), total));
  block.scale = scale_or_nan(scale[0]);
}

template <bool Nibbles, int Rows>
[[RUSHLIGHT_BYTES]] inline void add_block(const RoundedBlock* inputs, int64_t stride, const std::byte* block,
                                          const uint16_t* scales, float (&totals)[Rows][kPanelColumns]) {
  __m256i sums[Rows][2];
  RUSHLIGHT_EACH(int r = 0; r < Rows; ++r) sums[r][0] = sums[r][1] = broadcast_word(&inputs[r * stride].correction);
  RUSHLIGHT_EACH(int word = 0; word < 8; ++word) {
    __m256i weights[2];
    RUSHLIGHT_EACH(int v = 0; v < 2; ++v) {
      weights[v] = _mm256_load_si256(reinterpret_cast<const __m256i*>(block + (Nibbles ? word % 4 : word) * kLine) + v);
      if (Nibbles) weights[v] = _mm256_srli_epi16(weights[v], word / 4 * 4) & _mm256_set1_epi8(15);
    }
    RUSHLIGHT_EACH(int r = 0; r < Rows; ++r) {
      const __m256i input = broadcast_word(inputs[r * stride].values + 4 * word);
      RUSHLIGHT_EACH(int v = 0; v < 2; ++v) add_shorts(sums[r][v], weights[v], input);
    }
  }
  RUSHLIGHT_EACH(int v = 0; v < 2; ++v) {
    const __m128i halves = _mm_load_si128(reinterpret_cast<const __m128i*>(scales) + v);
    const auto scale = __m256(_mm256_slli_epi32(_mm256_cvtepu16_epi32(halves), 16));
    RUSHLIGHT_EACH(int r = 0; r < Rows; ++r) {
      const __m256 sum = _mm256_cvtepi32_ps(_mm256_madd_epi16(sums[r][v], _mm256_set1_epi16(1)));
      float* total = totals[r] + 8 * v;
      _mm256_store_ps(total, _mm256_fmadd_ps(sum, scale * inputs[r * stride].scale, _mm256_load_ps(total)));
    }
  }
  if (Rows > 2) asm("" : "+m"(totals));
}

#else
#define RUSHLIGHT_BYTES gnu::target("arch=armv8.2-a+dotprod")

// 3x4 sums, as many totals, 4 vectors of weights and an input fill 29 of the 32 registers.
constexpr int kMostRows = 3;

bool has_instructions() { return has_neon_dot_product(); }

[[RUSHLIGHT_BYTES]] inline void round_block(const CompressedLayout& /*layout*/, const float* x, RoundedBlock& block) {
  uint32x4_t sizes = vdupq_n_u32(kLeastBlockSize);
  RUSHLIGHT_EACH(int i = 0; i < kBlockRows; i += 4) sizes = vmaxq_u32(sizes, uint32x4_t(vabsq_f32(vld1q_f32(x + i))));
  block.scale = scale_or_nan(std::bit_cast<float>(vmaxvq_u32(sizes)) * (1.0f / INT8_MAX));
  const float inverse = 1 / block.scale;
  RUSHLIGHT_EACH(int i = 0; i < kBlockRows; i += 8) {
    const int16x4_t low = vmovn_s32(vcvtnq_s32_f32(vld1q_f32(x + i) * inverse));
    vst1_s8(block.values + i, vmovn_s16(vmovn_high_s32(low, vcvtnq_s32_f32(vld1q_f32(x + i + 4) * inverse))));
  }
}

/// The dot product takes signed weights, so their bias is taken off here, and the correction isn't needed.
template <bool Nibbles, int Rows>
[[RUSHLIGHT_BYTES]] inline void add_block(const RoundedBlock* inputs, int64_t stride, const std::byte* block,
                                          const uint16_t* scales, float (&totals)[Rows][kPanelColumns]) {
  int32x4_t sums[Rows][4] = {};
  RUSHLIGHT_EACH(int word = 0; word < 8; ++word) {
    RUSHLIGHT_EACH(int v = 0; v < 4; ++v) {
      uint8x16_t bits =
          vld1q_u8(reinterpret_cast<const uint8_t*>(block) + (Nibbles ? word % 4 : word) * kLine + 16 * v);
      if (Nibbles) bits = word < 4 ? bits & 15 : bits >> 4;
      const auto weights = int8x16_t(bits - vdupq_n_u8(Nibbles ? 8 : 128));
      RUSHLIGHT_EACH(int r = 0; r < Rows; ++r) {
        int32_t input = 0;
        std::memcpy(&input, inputs[r * stride].values + 4 * word, 4);
        sums[r][v] = vdotq_s32(sums[r][v], weights, int8x16_t(vdupq_n_s32(input)));
      }
    }
  }
  RUSHLIGHT_EACH(int v = 0; v < 4; ++v) {
    const auto scale = float32x4_t(vshll_n_u16(vld1_u16(scales + 4 * v), 16));
    RUSHLIGHT_EACH(int r = 0; r < Rows; ++r) {
      float* total = totals[r] + 4 * v;
      vst1q_f32(total, vfmaq_f32(vld1q_f32(total), vcvtq_f32_s32(sums[r][v]), scale * inputs[r * stride].scale));
    }
  }
}

#endif

[[RUSHLIGHT_BYTES, gnu::flatten]] void round_row(const CompressedLayout& given, const float* row,
                                                 RoundedBlock* blocks) {
  const CompressedLayout layout = given;
  int64_t left = layout.k;
  for (; left >= kBlockRows; left -= kBlockRows, row += kBlockRows) round_block(layout, row, *blocks++);
  if (left == 0) return;
  float last[kBlockRows] = {};
  std::copy_n(row, left, last);
  round_block(layout, last, *blocks);
}

/// Each strip of rows prefetches `lines` cache lines for each block, from `ahead` on.
template <bool Nibbles, int Rows>
[[RUSHLIGHT_BYTES, gnu::flatten, gnu::noinline]] void multiply_strip(const BlockProduct& p, int64_t row,
                                                                     uintptr_t ahead, int64_t lines) {
  alignas(64) float totals[Rows][kPanelColumns] = {};
  const int64_t blocks = p.blocks;
  const std::byte* block = p.values;
  const uint16_t* scales = p.scales;
  for (const RoundedBlock *inputs = p.inputs + row * blocks, *end = inputs + blocks; inputs < end; ++inputs) {
    for (int64_t i = 0; i < lines; ++i, ahead += kLine) prefetch_weights(ahead);
    add_block<Nibbles>(inputs, blocks, block, scales, totals);
    block += (Nibbles ? 4 : 8) * kLine;
    scales += kPanelColumns;
  }
  RUSHLIGHT_EACH(int r = 0; r < Rows; ++r)
  std::memcpy(p.sums + (row + r) * p.sums_stride, totals[r], sizeof(totals[r]));
}

/// The strips of the first panel share the fetching of the next.
template <bool Nibbles, int Rows = kMostRows>
void multiply_strips(const BlockProduct& p, int64_t row = 0) {
  constexpr int64_t kBlockLines = Nibbles ? 4 : 8;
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

/// A single row waits for memory. So the panels go side by side, since a core fetches more from several streams than
/// from one. Near its end, each stream fetches the start of the one that will take its place.
template <bool Nibbles>
[[RUSHLIGHT_BYTES, gnu::flatten]] void multiply_one_row(const BlockProduct& given) {
  constexpr int64_t kBlockSize = (Nibbles ? 4 : 8) * kLine;
  constexpr int64_t kBlocksAhead = 1024 / kBlockSize;
  const BlockProduct p = given;
  alignas(64) float totals[BlockProduct::kMostPanels][1][kPanelColumns] = {};
  for (int64_t block = 0; block < p.blocks; ++block) {
    const int64_t ahead = kBlocksAhead + (block + kBlocksAhead < p.blocks ? 0 : (p.panels - 1) * p.blocks);
    for (int64_t panel = 0, index = block; panel < p.panels; ++panel, index += p.blocks) {
      const uintptr_t later = reinterpret_cast<uintptr_t>(p.values) + (index + ahead) * kBlockSize;
      RUSHLIGHT_EACH(int64_t byte = 0; byte < kBlockSize; byte += kLine) prefetch_weights(later + byte);
      prefetch_weights(reinterpret_cast<uintptr_t>(p.scales) + (index + p.panels * p.blocks) * 2 * kPanelColumns);
      add_block<Nibbles>(p.inputs + block, 0, p.values + index * kBlockSize, p.scales + index * kPanelColumns,
                         totals[panel]);
    }
  }
  std::memcpy(p.sums, totals, p.panels * sizeof(totals[0]));
}

template <bool Nibbles>
void multiply_panels(BlockProduct p) {
  if (p.rows == 1) return multiply_one_row<Nibbles>(p);
  for (; p.panels > 0; --p.panels) {
    multiply_strips<Nibbles>(p);
    p.values += p.blocks * (Nibbles ? 4 : 8) * kLine;
    p.scales += p.blocks * kPanelColumns;
    p.sums += kPanelColumns;
  }
}

void multiply_blocks(const BlockProduct& p) {
  p.format == WeightFormat::Int4 ? multiply_panels<true>(p) : multiply_panels<false>(p);
}

const BlockMultiplier* native_block_multiplier() {
  static constexpr BlockMultiplier kNative = {round_row, multiply_blocks};
  return has_instructions() ? &kNative : nullptr;
}

#else

const BlockMultiplier* native_block_multiplier() { return nullptr; }

#endif

}  // namespace

const BlockMultiplier* BlockMultiplier::available() {
  const BlockMultiplier* vnni = vnni_block_multiplier();
  return vnni != nullptr ? vnni : native_block_multiplier();
}

}  // namespace rush::kernels
