// `multiply_and_dequantize`. It is written on Highway for the sake of the arithmetic that it shares with `dequantize`.

#include <cstring>

#include "base/integers.h"
#include "kernels/int8/sums.h"
#include "kernels/product.h"
#include "kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/int8/direct_vnni.cpp"
#include <hwy/foreach_target.h>

#include "kernels/int8/outlet-inl.h"
#include "kernels/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace rush::kernels::HWY_NAMESPACE {

#if HWY_TARGET == HWY_AVX3
namespace {

// Some strips take one more, since a last one of a few rows would wait on its own sums.
constexpr int kStripRows = 6;
constexpr int64_t kWordLine = 2 * kLanes * sizeof(int32_t);  // A word for each column of a panel.

/// Adds the products of some rows with the panel. Meanwhile it prefetches from `ahead` on, in steps of `step`.
template <int Rows, int Vectors>
HWY_INLINE void add_products(const PanelProduct& p, int64_t row, uintptr_t ahead, int64_t step,
                             Words (&sums)[Rows][Vectors]) {
  const int64_t row_size = 4 * p.words;
  const std::byte* inputs = p.inputs + row * row_size;
  const auto* panel = reinterpret_cast<const int32_t*>(p.panel);
  for (const std::byte* end = inputs + row_size; inputs < end; inputs += 4, panel += 2 * kLanes, ahead += step) {
    prefetch(ahead);
    Words weights[Vectors];
    RUSHLIGHT_UNROLL
    for (int v = 0; v < Vectors; ++v) weights[v] = load_words(panel + v * kLanes);
    RUSHLIGHT_UNROLL
    for (int r = 0; r < Rows; ++r) {
      int32_t word = 0;
      std::memcpy(&word, inputs + r * row_size, sizeof(word));
      RUSHLIGHT_UNROLL
      for (int v = 0; v < Vectors; ++v)
        asm volatile("vpdpbusd %2, %1, %0" : "+v"(sums[r][v].raw) : "v"(splat_word(word).raw), "v"(weights[v].raw));
    }
  }
}

/// Covers `rows` with whole strips. The last vector has `last` columns.
template <int Rows, int Vectors>
HWY_NOINLINE HWY_FLATTEN void multiply_strips(const PanelProduct p, Range rows, const Sums& place,
                                              const Dequantization& how, Part last) {
  const Outlet outlet(how);
  const auto lanes_of = [&](int v) { return v + 1 < Vectors ? Part{kLanes} : last; };
  Columns columns[Vectors];
  RUSHLIGHT_UNROLL
  for (int v = 0; v < Vectors; ++v) columns[v].load(place, how, outlet, v * kLanes, lanes_of(v));
  const float* const residual = how.epilogue.residual;
  const bool is_silu = how.epilogue.activation.function == Unary::Silu;
  const int64_t width = how.width;
  const int64_t next_part = distance_to_next(place, width);
  // Each strip prefetches its share of the next panel.
  const int64_t step = ceil_div(kWordLine, p.rows / kStripRows);
  uintptr_t ahead = reinterpret_cast<uintptr_t>(p.panel) + p.words * (kWordLine + rows.begin / (kStripRows + 1) * step);

  for (int64_t row = rows.begin; row < rows.end; row += Rows, ahead += p.words * step) {
    Words sums[Rows][Vectors];
    RUSHLIGHT_UNROLL
    for (int i = 0; i < Rows * Vectors; ++i) sums[i / Vectors][i % Vectors] = hn::Neg(columns[i % Vectors].excess);
    add_products(p, row, ahead, step, sums);

    Vector values[Rows][Vectors];
    const auto each = [&](const auto& action) {
      int64_t start = (place.first_row + row) * width + place.first_column;
      RUSHLIGHT_UNROLL
      for (int r = 0; r < Rows; ++r, start += width) {
        asm volatile("" : "+r"(start));  // Or GCC works out all the addresses ahead, and spills them.
        RUSHLIGHT_UNROLL
        for (int v = 0; v < Vectors; ++v) action(values[r][v], v, start + v * kLanes);
      }
    };
    RUSHLIGHT_UNROLL
    for (int i = 0; i < Rows * Vectors; ++i) {
      const Columns& c = columns[i % Vectors];
      values[i / Vectors][i % Vectors] = hn::MulAdd(to_floats(sums[i / Vectors][i % Vectors]), c.scale, c.bias);
    }
    if (residual != nullptr) {
      each([&](Vector& y, int v, int64_t at) {
        prefetch_span<1>(residual, at + next_part);
        y = y + lanes_of(v).load(residual + at);
      });
    }
    if (is_silu) each([](Vector& y, int, int64_t) { y = silu(y); });
    if (outlet.floats != nullptr) {
      each([&](Vector& y, int v, int64_t at) {
        prefetch_span<1>(outlet.floats, at + next_part);
        lanes_of(v).store(clamp(y, outlet.low, outlet.high), outlet.floats + at);
      });
    }
    if (outlet.bytes != nullptr) {
      each([&](Vector& y, int v, int64_t at) {
        const Columns& c = columns[v];
        store_bytes(lanes_of(v), outlet.grid.round_between(y * c.steps, c.least, c.most), outlet.bytes + at);
      });
    }
  }
}

template <int Rows>
void multiply_strips(const PanelProduct& p, Range rows, const Sums& place, const Dequantization& how) {
  if (rows.size() == 0) return;
  place.columns > kLanes ? multiply_strips<Rows, 2>(p, rows, place, how, Part{place.columns - kLanes})
                         : multiply_strips<Rows, 1>(p, rows, place, how, Part{place.columns});
}

}  // namespace

int64_t multiply_rows_and_dequantize(const PanelProduct& product, const Sums& place, const Dequantization& how) {
  const Activation& activation = how.epilogue.activation;
  if (!only_clamps(activation) && activation.function != Unary::Silu) return 0;
  const int64_t strips = product.rows / kStripRows;
  const int64_t taller = std::min(product.rows % kStripRows, strips);
  const Range shorter{taller * (kStripRows + 1), strips * kStripRows + taller};
  multiply_strips<kStripRows + 1>(product, {0, shorter.begin}, place, how);
  multiply_strips<kStripRows>(product, shorter, place, how);
  return shorter.end;
}

#else

int64_t multiply_rows_and_dequantize(const PanelProduct& /*product*/, const Sums& /*place*/,
                                     const Dequantization& /*how*/) {
  return 0;
}

#endif

}  // namespace rush::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace rush::kernels {

HWY_EXPORT(multiply_rows_and_dequantize);

int64_t multiply_and_dequantize(const PanelProduct& product, const Sums& place, const Dequantization& how) {
  return HWY_DYNAMIC_DISPATCH(multiply_rows_and_dequantize)(product, place, how);
}

}  // namespace rush::kernels
#endif
