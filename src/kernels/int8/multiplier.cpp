#include "kernels/int8/multiplier.h"

#include <algorithm>
#include <cstring>

#include "base/fork.h"
#include "base/integers.h"
#include "kernels/int8/instructions.h"

namespace rush::kernels {
namespace {

// An instruction set gives its `Vector`, a tile of `kRows` by `kVectors` of them, and `add`, which adds to each lane
// of a sum the products of the values in one word of inputs with those in that lane's word of weights.

using Words4 = uint32_t __attribute__((vector_size(16)));
using Words8 = uint32_t __attribute__((vector_size(32)));
using Words16 = uint32_t __attribute__((vector_size(64)));

template <typename Set, int Rows>
void multiply_strip(const PanelProduct& p, int64_t first_row, uintptr_t ahead, int64_t ahead_step) {
  using Vector = typename Set::Vector;
  Vector sums[Rows][Set::kVectors];
  RUSHLIGHT_EACH(auto& row : sums) { RUSHLIGHT_EACH(Vector & sum : row) sum = Vector{}; }
  const int64_t row_size = 4 * p.words;
  const std::byte* inputs = p.inputs + first_row * row_size;
  const std::byte* panel = p.panel;
  for (const std::byte* end = inputs + row_size; inputs < end; inputs += 4, ahead += ahead_step) {
    prefetch_weights(ahead);
    Vector weights[Set::kVectors];
    RUSHLIGHT_EACH(Vector & vector : weights) {
      std::memcpy(&vector, panel, sizeof(Vector));
      panel += sizeof(Vector);
    }
    RUSHLIGHT_EACH(int row = 0; row < Rows; ++row) {
      int32_t word = 0;
      std::memcpy(&word, inputs + row * row_size, 4);
      RUSHLIGHT_EACH(int v = 0; v < Set::kVectors; ++v) Set::add(sums[row][v], word, weights[v]);
    }
  }
  int32_t* to = p.sums + first_row * p.sums_stride;
  RUSHLIGHT_EACH(auto& row : sums) {
    RUSHLIGHT_EACH(int v = 0; v < Set::kVectors; ++v) std::memcpy(to + v * sizeof(Vector) / 4, &row[v], sizeof(Vector));
    to += p.sums_stride;
  }
}

/// Each strip of rows prefetches its share of the next panel.
template <typename Set, int Rows = Set::kRows>
void multiply_rows(const PanelProduct& p, int64_t row = 0) {
  constexpr int64_t kLine = Set::kVectors * sizeof(typename Set::Vector);
  const int64_t step = ceil_div(kLine, ceil_div(p.rows, Set::kRows));
  const uintptr_t next = reinterpret_cast<uintptr_t>(p.panel) + p.words * kLine;
  for (; row + Rows <= p.rows; row += Rows) {
    const uintptr_t ahead = next + row / Set::kRows * p.words * step;
    if constexpr (requires { Set::add; }) {
      multiply_strip<Set, Rows>(p, row, ahead, step);
    } else {
      Set::template multiply_strip<Rows>(p, row, ahead, step);
    }
  }
  if constexpr (Rows > 1) {
    if (row < p.rows) multiply_rows<Set, Rows - 1>(p, row);
  }
}

template <typename Set>
constexpr Multiplier multiplier(std::string_view name, int speed, int64_t value_size, int largest_input = 255,
                                uint8_t bias = 0) {
  return {name,          speed, value_size,   Set::kVectors * sizeof(typename Set::Vector) / 4,
          largest_input, bias,  Set::multiply};
}

struct Portable {
  using Vector = Words4;
  using Signed = int32_t __attribute__((vector_size(16)));
  static constexpr int kRows = 3, kVectors = 4;
  static void add(Vector& sum, int32_t a, const Vector& b) {
    sum += Vector((Signed(b << 16) >> 16) * static_cast<int16_t>(a)) + Vector((Signed(b) >> 16) * (a >> 16));
  }
  [[gnu::flatten]] static void multiply(const PanelProduct& p) { multiply_rows<Portable>(p); }
};
constexpr Multiplier kPortable = multiplier<Portable>("portable", 3, 2);

// Everything is inlined into `multiply`, and so compiled for its instructions.
#define RUSHLIGHT_INSTRUCTION_SET(Name, features, Words, rows, vectors, new_sum)                                    \
  struct Name {                                                                                                     \
    using Vector = Words;                                                                                           \
    static constexpr int kRows = (rows), kVectors = (vectors);                                                      \
    [[gnu::target(features)]] static void add(Vector& sum, int32_t a, const Vector& b) { sum = Vector(new_sum); }   \
    [[gnu::target(features), gnu::flatten]] static void multiply(const PanelProduct& p) { multiply_rows<Name>(p); } \
  }

#if defined(__x86_64__)

// 6x2 sums, 2 vectors of weights, an input and a product fill AVX2's 16 registers.
RUSHLIGHT_INSTRUCTION_SET(Avx2Pairs, "avx2", Words8, 6, 2,
                          sum + Vector(_mm256_madd_epi16(_mm256_set1_epi32(a), __m256i(b))));
RUSHLIGHT_INSTRUCTION_SET(Avx512Pairs, "avx512bw", Words16, 6, 2,
                          sum + Vector(_mm512_madd_epi16(_mm512_set1_epi32(a), __m512i(b))));
// `maddubs` saturates the sum of two products at 16 bits. With inputs up to 128, that sum is -32768 at the worst.
RUSHLIGHT_INSTRUCTION_SET(Avx2Bytes, "avx2", Words8, 5, 2,
                          sum + Vector(_mm256_madd_epi16(_mm256_maddubs_epi16(_mm256_set1_epi32(a), __m256i(b)),
                                                         _mm256_set1_epi16(1))));
RUSHLIGHT_INSTRUCTION_SET(AvxVnni, "avx2,avxvnni", Words8, 6, 2,
                          _mm256_dpbusd_avx_epi32(__m256i(sum), _mm256_set1_epi32(a), __m256i(b)));
RUSHLIGHT_INSTRUCTION_SET(Avx512Vnni, "avx512bw,avx512vnni", Words16, 6, 2,
                          _mm512_dpbusd_epi32(__m512i(sum), _mm512_set1_epi32(a), __m512i(b)));
RUSHLIGHT_INSTRUCTION_SET(AvxVnniPairs, "avx2,avxvnni", Words8, 6, 2,
                          _mm256_dpwssd_avx_epi32(__m256i(sum), _mm256_set1_epi32(a), __m256i(b)));
RUSHLIGHT_INSTRUCTION_SET(Avx512VnniPairs, "avx512bw,avx512vnni", Words16, 6, 2,
                          _mm512_dpwssd_epi32(__m512i(sum), _mm512_set1_epi32(a), __m512i(b)));

/// Widening each sum of two products takes as long as making it, so this widens only after each run of words.
struct Avx2ShortSums {
  using Vector = Words8;
  // 6x2 short sums, 2 vectors of weights, an input and a product fill the registers. The totals stay in memory.
  static constexpr int kRows = 6, kVectors = 2;

  /// Adds a run to the totals, or starts them with it. It has `Words` words, or if that is 0, `words`.
  template <int Rows, int Words>
  [[gnu::target("avx2"), gnu::always_inline]] static void add_run(const std::byte* inputs, int64_t row_size,
                                                                  const __m256i* panel, int64_t words, int32_t* totals,
                                                                  int64_t stride, bool is_first) {
    __m256i sums[Rows][kVectors];
    RUSHLIGHT_EACH(int r = 0; r < Rows; ++r) {
      const __m256i input = broadcast_word(inputs + r * row_size);
      RUSHLIGHT_EACH(int v = 0; v < kVectors; ++v) sums[r][v] = _mm256_maddubs_epi16(input, panel[v]);
    }
    const auto add_word = [&](int64_t word) __attribute__((target("avx2"), always_inline)) {
      const __m256i weights[] = {panel[kVectors * word], panel[kVectors * word + 1]};
      RUSHLIGHT_EACH(int r = 0; r < Rows; ++r) {
        const __m256i input = broadcast_word(inputs + r * row_size + 4 * word);
        RUSHLIGHT_EACH(int v = 0; v < kVectors; ++v) add_shorts(sums[r][v], input, weights[v]);
      }
    };
    if constexpr (Words > 0) {
      RUSHLIGHT_EACH(int word = 1; word < Words; ++word) add_word(word);
    } else {
      for (int64_t word = 1; word < words; ++word) add_word(word);
    }
    RUSHLIGHT_EACH(int r = 0; r < Rows; ++r, totals += stride) {
      RUSHLIGHT_EACH(int v = 0; v < kVectors; ++v) {
        __m256i* total = reinterpret_cast<__m256i*>(totals) + v;
        const __m256i sum = _mm256_madd_epi16(sums[r][v], _mm256_set1_epi16(1));
        _mm256_storeu_si256(total, is_first ? sum : _mm256_add_epi32(sum, _mm256_loadu_si256(total)));
      }
    }
  }

  template <int Rows>
  [[gnu::target("avx2"), gnu::noinline]] static void multiply_strip(const PanelProduct& given, int64_t first_row,
                                                                    uintptr_t ahead, int64_t ahead_step) {
    const PanelProduct p = given;
    const int64_t row_size = 4 * p.words;
    const std::byte* inputs = p.inputs + first_row * row_size;
    const auto* panel = reinterpret_cast<const __m256i*>(p.panel);
    int32_t* totals = p.sums + first_row * p.sums_stride;
    int64_t done = 0;
    for (; done + kShortSumWords <= p.words; done += kShortSumWords) {
      for (int64_t byte = 0; byte < kShortSumWords * ahead_step; byte += 64)
        prefetch_weights(ahead + done * ahead_step + byte);
      add_run<Rows, kShortSumWords>(inputs + 4 * done, row_size, panel + kVectors * done, 0, totals, p.sums_stride,
                                    done == 0);
    }
    if (done < p.words)
      add_run<Rows, 0>(inputs + 4 * done, row_size, panel + kVectors * done, p.words - done, totals, p.sums_stride,
                       done == 0);
  }
};

bool has_avx_vnni() {
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  return __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx) != 0 && (eax & bit_AVXVNNI) != 0;
}

std::vector<const Multiplier*> native_multipliers() {
  static constexpr Multiplier kAvx512Vnni = [] {
    Multiplier vnni = multiplier<Avx512Vnni>("AVX-512 VNNI", 128, 1);
    vnni.dequantizes = true;
    return vnni;
  }();
  static constexpr Multiplier kAvxVnni = multiplier<AvxVnni>("AVX-VNNI", 64, 1);
  static constexpr Multiplier kAvx512VnniPairs = multiplier<Avx512VnniPairs>("AVX-512 VNNI pairs", 64, 2);
  static constexpr Multiplier kAvxVnniPairs = multiplier<AvxVnniPairs>("AVX-VNNI pairs", 32, 2);
  static constexpr Multiplier kAvx2Bytes = [] {
    Multiplier bytes = multiplier<Avx2Bytes>("AVX2 bytes", 35, 1, 128);
    bytes.multiply_in_short_sums = [](const PanelProduct& p) { multiply_rows<Avx2ShortSums>(p); };
    return bytes;
  }();
  static constexpr Multiplier kAvx512Pairs = multiplier<Avx512Pairs>("AVX-512 pairs", 32, 2);
  static constexpr Multiplier kAvx2Pairs = multiplier<Avx2Pairs>("AVX2 pairs", 24, 2);
  const bool avx_vnni = has_avx2() && has_avx_vnni();
  std::vector<const Multiplier*> found;
  if (has_avx512_vnni()) found.insert(found.end(), {&kAvx512Vnni, &kAvx512VnniPairs});
  if (avx_vnni) found.insert(found.end(), {&kAvxVnni, &kAvxVnniPairs});
  if (has_avx2()) found.push_back(&kAvx2Bytes);
  if (has_avx512()) found.push_back(&kAvx512Pairs);
  if (has_avx2()) found.push_back(&kAvx2Pairs);
  return found;
}

#elif defined(__aarch64__) && defined(__linux__)

RUSHLIGHT_INSTRUCTION_SET(NeonDot, "arch=armv8.2-a+dotprod", Words4, 5, 4,
                          vdotq_s32(int32x4_t(sum), int8x16_t(vdupq_n_s32(a)), int8x16_t(b)));

std::vector<const Multiplier*> native_multipliers() {
  static constexpr Multiplier kNeonDot = multiplier<NeonDot>("NEON dot product", 32, 1, 255, 128);
  if (has_neon_dot_product()) return {&kNeonDot};
  return {};
}

#else

std::vector<const Multiplier*> native_multipliers() { return {}; }

#endif

}  // namespace

int short_sum_load(std::span<const int16_t> weights) {
  int most = 0;
  for (size_t first = 0; first < weights.size(); first += 4 * kShortSumWords) {
    int positive[2] = {};
    int negative[2] = {};
    for (size_t i = first; i < std::min<size_t>(first + 4 * kShortSumWords, weights.size()); ++i) {
      positive[i / 2 % 2] += std::max<int>(weights[i], 0);
      negative[i / 2 % 2] -= std::min<int>(weights[i], 0);
    }
    most = std::max({most, positive[0], positive[1], negative[0], negative[1]});
  }
  return most;
}

std::vector<const Multiplier*> Multiplier::available() {
  std::vector<const Multiplier*> found = native_multipliers();
  found.push_back(&kPortable);
  return found;
}

const Multiplier& Multiplier::choose(int largest_input, bool byte_weights) {
  const auto& candidates = made_once([] { return available(); });  // `cpuid` is slow in a virtual machine.
  return **std::ranges::find_if(candidates, [&](const Multiplier* candidate) {
    return largest_input <= candidate->largest_input && (byte_weights || candidate->value_size == 2);
  });
}

}  // namespace rush::kernels
