#include "kernels/int8/winograd_tiles.h"

#include <algorithm>

#include "kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/int8/winograd_tiles.cpp"
#include <hwy/foreach_target.h>

#include "kernels/int8/bytes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace rush::kernels::HWY_NAMESPACE {
namespace {

using Halves = hn::CappedTag<int16_t, 16>;
using HalfVector = hn::Vec<Halves>;

template <int Bits, typename V>
HWY_INLINE V doubled(V v) {
  return Bits == 1 ? v + v : hn::ShiftLeft<Bits>(v);
}

// Each transform along one axis takes `kIn` values to `kOut`.

template <int Size>
struct OfWeights {
  static constexpr int kIn = 3, kOut = Size + 2;
  /// For F(4, 3), the last row lacks a factor of 4 so that it fits 16 bits. `OfSums` makes up for it.
  static HWY_INLINE void apply(const HalfVector* g, HalfVector* r) {
    const auto times = [](HalfVector v, int16_t factor) { return v * hn::Set(Halves(), factor); };
    r[0] = times(g[0], Size == 2 ? 2 : 6);
    r[1] = times(g[0] + g[1] + g[2], Size == 2 ? 1 : -4);
    r[2] = times(g[0] - g[1] + g[2], Size == 2 ? 1 : -4);
    r[Size + 1] = times(g[2], Size == 2 ? 2 : 6);
    if constexpr (Size == 4) {
      r[3] = g[0] + times(g[1], 2) + times(g[2], 4);
      r[4] = g[0] - times(g[1], 2) + times(g[2], 4);
    }
  }
};

template <int Size>
struct OfInputs {
  static constexpr int kIn = Size + 2, kOut = Size + 2;
  template <typename V>
  static HWY_INLINE void apply(const V* d, V* r) {
    if constexpr (Size == 2) {
      r[0] = d[0] - d[2];
      r[1] = d[1] + d[2];
      r[2] = d[2] - d[1];
      r[3] = d[1] - d[3];
    } else {
      const V even = d[4] - d[2], odd = d[3] - d[1];
      const V wide_even = d[4] - doubled<2>(d[2]), wide_odd = d[3] - doubled<2>(d[1]);
      r[0] = doubled<2>(d[0] - d[2]) + even;
      r[1] = wide_even + wide_odd;
      r[2] = wide_even - wide_odd;
      r[3] = even + doubled<1>(odd);
      r[4] = even - doubled<1>(odd);
      r[5] = d[5] - d[3] - doubled<2>(odd);
    }
  }
};

// Unsigned, because these sums are meant to wrap around.
using Wrapping = hn::RebindToUnsigned<Integers>;

template <int Size>
struct OfSums {
  static constexpr int kIn = Size + 2, kOut = Size;
  using V = hn::Vec<Wrapping>;
  static HWY_INLINE void apply(const V* m, V* r) {
    const V even = m[1] + m[2], odd = m[1] - m[2];
    if constexpr (Size == 2) {
      r[0] = m[0] + even;
      r[1] = odd - m[3];
    } else {
      const V far_even = m[3] + m[4], far_odd = doubled<1>(m[3] - m[4]);
      r[0] = m[0] + even + far_even;
      r[1] = odd + far_odd;
      r[2] = even + doubled<2>(far_even);
      r[3] = odd + doubled<2>(far_odd + m[5]);
    }
  }
};

/// Applies a transform down the columns and then along the rows.
template <typename Transform, typename Load, typename Store>
HWY_INLINE HWY_FLATTEN void both_ways(const Load& load, const Store& store) {
  using V = decltype(load(0, 0));
  V half_done[Transform::kOut][Transform::kIn];
  V in[Transform::kIn];
  V out[Transform::kOut];
  RUSHLIGHT_UNROLL
  for (int x = 0; x < Transform::kIn; ++x) {
    RUSHLIGHT_UNROLL
    for (int y = 0; y < Transform::kIn; ++y) in[y] = load(y, x);
    Transform::apply(in, out);
    RUSHLIGHT_UNROLL
    for (int y = 0; y < Transform::kOut; ++y) half_done[y][x] = out[y];
  }
  RUSHLIGHT_UNROLL
  for (int y = 0; y < Transform::kOut; ++y) {
    Transform::apply(half_done[y], out);
    RUSHLIGHT_UNROLL
    for (int x = 0; x < Transform::kOut; ++x) store(y, x, out[x]);
  }
}

template <int Size>
void weights_of_size(const int16_t* taps, int64_t channels, int16_t* points) {
  for (int64_t c = 0; c < channels; c += hn::Lanes(Halves())) {
    both_ways<OfWeights<Size>>(
        [&](int y, int x) { return hn::LoadU(Halves(), taps + (3 * y + x) * channels + c); },
        [&](int y, int x, HalfVector v) { hn::StoreU(v, Halves(), points + ((Size + 2) * y + x) * channels + c); });
  }
}

template <int Size, typename D>
void inputs_of_size(D d, int centre, const uint8_t* const* pixels, int64_t channels, int16_t* points, int64_t stride) {
  // Only the row for the point 1 has coefficients that don't add up to zero, so the centring shows at one point.
  const auto centring = hn::Set(d, (Size == 2 ? 4 : 36) * centre);
  for (int64_t next = 0; next < channels; next += hn::Lanes(d)) {
    const int64_t c = std::min<int64_t>(next, channels - hn::Lanes(d));  // The last vector moves back to be whole.
    int16_t* to = points + c;
    both_ways<OfInputs<Size>>(
        [&](int y, int x) {
          return hn::PromoteTo(d, hn::LoadU(hn::Rebind<uint8_t, D>(), pixels[(Size + 2) * y + x] + c));
        },
        [&](int y, int x, hn::Vec<D> v) {
          hn::StoreU(y == 1 && x == 1 ? v - centring : v, d, to + ((Size + 2) * y + x) * stride);
        });
  }
}

template <int Size>
void sums_of_size(const int32_t* points, int64_t stride, int64_t channels, int32_t* pixels, int64_t line_stride,
                  int64_t pixel_stride) {
  constexpr uint32_t kNinth = 0x38e38e39;
  static_assert(9 * kNinth == 1);
  for (int64_t c = 0; c < channels; c += kLanes) {
    both_ways<OfSums<Size>>(
        [&](int y, int x) { return hn::BitCast(Wrapping(), load_words(points + ((Size + 2) * y + x) * stride + c)); },
        [&](int y, int x, hn::Vec<Wrapping> v) {
          const Words scaled = hn::BitCast(Integers(), Size == 2 ? v : v * hn::Set(Wrapping(), kNinth));
          store_words(hn::ShiftRight<(Size == 2 ? 2 : 6)>(scaled), pixels + y * line_stride + x * pixel_stride + c);
        });
  }
}

}  // namespace

void tile_weights(int size, const int16_t* taps, int64_t channels, int16_t* points) {
  (size == 2 ? weights_of_size<2> : weights_of_size<4>)(taps, channels, points);
}

void tile_inputs(int size, int centre, const uint8_t* const* pixels, int64_t channels, int16_t* points,
                 int64_t stride) {
  if (size == 2) return inputs_of_size<2>(Halves(), centre, pixels, channels, points, stride);
  const hn::CappedTag<int16_t, 32> widest;
  if (channels >= hn::Lanes(widest)) return inputs_of_size<4>(widest, centre, pixels, channels, points, stride);
  inputs_of_size<4>(Halves(), centre, pixels, channels, points, stride);
}

void tile_sums(int size, const int32_t* points, int64_t stride, int64_t channels, int32_t* pixels, int64_t line_stride,
               int64_t pixel_stride) {
  (size == 2 ? sums_of_size<2> : sums_of_size<4>)(points, stride, channels, pixels, line_stride, pixel_stride);
}

}  // namespace rush::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace rush::kernels {

HWY_EXPORT(tile_weights);
HWY_EXPORT(tile_inputs);
HWY_EXPORT(tile_sums);

void transform_weights(int size, const int16_t* taps, int64_t channels, int16_t* points) {
  HWY_DYNAMIC_DISPATCH(tile_weights)(size, taps, channels, points);
}

void transform_inputs(int size, int centre, const uint8_t* const* pixels, int64_t channels, int16_t* points,
                      int64_t point_stride) {
  HWY_DYNAMIC_DISPATCH(tile_inputs)(size, centre, pixels, channels, points, point_stride);
}

void transform_sums(int size, const int32_t* points, int64_t point_stride, int64_t channels, int32_t* pixels,
                    int64_t line_stride, int64_t pixel_stride) {
  HWY_DYNAMIC_DISPATCH(tile_sums)(size, points, point_stride, channels, pixels, line_stride, pixel_stride);
}

}  // namespace rush::kernels
#endif
