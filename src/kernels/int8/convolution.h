#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "kernels/int8/multiplier.h"
#include "kernels/int8/sums.h"
#include "kernels/window.h"

namespace rush::kernels {

/// With no windows, it is a matrix product of `batch` rows.
struct IntegerShape {
  int64_t batch;
  int64_t in_channels;
  int64_t out_channels;
  int64_t groups = 1;
  Window depth;
  Window height;
  Window width;
  bool byte_weights = true;  ///< Whether the weights, less their zero points, still fit in 8 bits.
  int largest_input = 255;

  int64_t pixels() const { return batch * depth.output * height.output * width.output; }
  int64_t taps() const { return depth.taps * height.taps * width.taps; }
};

/// A convolution of dense channels-last bytes into 32-bit sums. All methods give the same sums. No size is zero.
class IntegerConvolution {
 public:
  /// Chooses the method, for the context's thread count.
  static std::shared_ptr<const IntegerConvolution> choose(const IntegerShape& shape, const Multiplier& multiplier);

  virtual ~IntegerConvolution() = default;

  /// Names the packed layout: equal weights with equal packing formats pack to equal bytes.
  virtual std::string packing_format() const = 0;
  /// The number of bytes that `pack` writes, and that `run` needs as working memory. Both are aligned to 64.
  virtual int64_t packed_size() const = 0;
  virtual int64_t scratch_size() const = 0;

  /// Rearranges dense `[out_channels, taps, in_channels / groups]` weights, whose zero points have been taken off.
  virtual void pack(const int16_t* weights, std::byte* packed) const = 0;
  /// Runs on the context's threads. The image is padded with `zero_point`.
  virtual void run(const uint8_t* x, int32_t zero_point, const std::byte* packed, SumSink sink,
                   std::byte* scratch) const = 0;
  /// The same with `dequantize` as the sink.
  virtual void run_and_dequantize(const uint8_t* x, int32_t zero_point, const std::byte* packed,
                                  const Dequantization& how, std::byte* scratch) const {
    run(x, zero_point, packed, [&](const Sums& sums) { dequantize(sums, how); }, scratch);
  }
};

}  // namespace rush::kernels
