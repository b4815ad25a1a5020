#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/int8/convolution.h"

namespace rush::kernels {

/// The inputs that a run of output pixels reads, from one group of channels.
struct Patches {
  const uint8_t* image;
  uint8_t zero_point;
  int64_t group;
  int64_t first_pixel;
  int64_t pixels;
};

/// How far past its last row `gather_patches` may write.
constexpr int64_t kGatherOverrun = 128;

/// Writes each pixel's inputs as one row of `row_size` bytes, in the form that the multiplier reads. What a row has
/// beyond its inputs is arbitrary.
void gather_patches(const IntegerShape& shape, const Multiplier& multiplier, const Patches& patches, std::byte* rows,
                    int64_t row_size);

}  // namespace rush::kernels
