#pragma once

#include <cstdint>

// Winograd's F(2, 3) and F(4, 3) in exact integers, one tile at a time. A tile of `size` by `size` outputs has
// `(size + 2)^2` points, in row-major order.
//
// The weights' transform is scaled to whole numbers, which makes the outputs 4 or 576 times too large. The sums wrap
// around, but multiplying by the inverse of 9 modulo 2^32 and shifting gives any output that fits in 30 or 26 bits.

namespace rush::kernels {

/// The most input channels with which every output of 8-bit weights fits, if the inputs are at most twice `centre`.
constexpr int64_t most_winograd_channels(int size, int centre) {
  return ((1 << (size == 2 ? 29 : 25)) - 1) / (9 * 128 * centre);
}

/// From 9 taps of `channels` weights each to as many for each point. `channels` is a multiple of 16, here and below.
void transform_weights(int size, const int16_t* taps, int64_t channels, int16_t* points);

/// From the pixel at each point. It takes `centre` off them, which halves the size of the outputs.
void transform_inputs(int size, int centre, const uint8_t* const* pixels, int64_t channels, int16_t* points,
                      int64_t point_stride);

/// From the sums at each point to those of each pixel.
void transform_sums(int size, const int32_t* points, int64_t point_stride, int64_t channels, int32_t* pixels,
                    int64_t line_stride, int64_t pixel_stride);

}  // namespace rush::kernels
