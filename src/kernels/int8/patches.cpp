#include "kernels/int8/patches.h"

#include <algorithm>

#include "kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/int8/patches.cpp"
#include <hwy/foreach_target.h>

#include "kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace rush::kernels::HWY_NAMESPACE {
namespace {

/// Writes runs of bytes as `T`, in whole vectors: what it writes too much, the next run overwrites.
template <typename T>
class RunWriter {
 public:
  HWY_INLINE RunWriter(const uint8_t* image_end, uint8_t zero_point, uint8_t bias)
      : image_end_(image_end), zero_point_(zero_point), bias_(bias) {}

  HWY_INLINE T* copy(const uint8_t* from, int64_t count, T* to) const {
    int64_t i = 0;
    for (const int64_t end = std::min(count, image_end_ - from - kStep + 1); i < end; i += kStep)
      copy_vector(Tag(), from + i, to + i);
    for (; i < count; ++i) to[i] = from[i] ^ bias_;
    return to + count;
  }

  /// The same for `runs` that lie `step` apart. Where they are short, as in a first layer, one check serves them all.
  HWY_INLINE void copy(const uint8_t* from, int64_t runs, int64_t step, int64_t count, T* to) const {
    using Short = hn::CappedTag<T, 32>;
    constexpr int64_t kShort = hn::MaxLanes(Short());
    if (count <= kShort && (runs - 1) * step + kShort <= image_end_ - from) {
      for (int64_t run = 0; run < runs; ++run) copy_vector(Short(), from + run * step, to + run * count);
    } else {
      for (int64_t run = 0; run < runs; ++run) to = copy(from + run * step, count, to);
    }
  }

  HWY_INLINE T* pad(int64_t count, T* to) const {
    for (int64_t i = 0; i < count; i += kStep) hn::StoreU(hn::Set(Tag(), zero_point_ ^ bias_), Tag(), to + i);
    return to + count;
  }

 private:
  using Tag = hn::ScalableTag<T>;
  static constexpr int64_t kStep = hn::MaxLanes(Tag());

  template <typename D>
  HWY_INLINE void copy_vector(D d, const uint8_t* from, T* to) const {
    const auto bytes = hn::LoadU(hn::Rebind<uint8_t, D>(), from);
    if constexpr (sizeof(T) == 1) {
      hn::StoreU(hn::Xor(bytes, hn::Set(d, bias_)), d, to);
    } else {
      hn::StoreU(hn::PromoteTo(d, bytes), d, to);
    }
  }

  const uint8_t* image_end_;
  uint8_t zero_point_;
  uint8_t bias_;
};

bool is_identity(const Window& w) { return w.taps == 1 && w.stride == 1 && w.padding == 0 && w.output == w.input; }

/// The input that a tap reads, or a negative number if it falls outside.
HWY_INLINE int64_t input_at(const Window& w, int64_t output, int64_t tap) {
  const int64_t at = output * w.stride - w.padding + tap * w.dilation;
  return at < w.input ? at : -1;
}

template <typename T>
HWY_INLINE void gather_as(const IntegerShape shape, uint8_t bias, const Patches patches, T* rows, int64_t stride) {
  const Window &depth = shape.depth, &height = shape.height, &width = shape.width;
  const int64_t channels = shape.in_channels / shape.groups;
  const int64_t line_size = width.input * shape.in_channels;
  const RunWriter<T> writer(patches.image + shape.batch * depth.input * height.input * line_size, patches.zero_point,
                            bias);
  const uint8_t* image = patches.image + patches.group * channels;
  if (is_identity(depth) && is_identity(height) && is_identity(width) && stride == shape.in_channels &&
      shape.groups == 1) {
    writer.copy(image + patches.first_pixel * stride, patches.pixels * stride, rows);
    return;
  }

  const bool taps_adjoin = shape.groups == 1 && width.dilation == 1;
  for (int64_t pixel = patches.first_pixel, end = pixel + patches.pixels; pixel < end;) {
    // The pixels of one line of the output read the same lines of the input.
    const int64_t line = pixel / width.output;
    const int64_t plane = line / height.output;
    const int64_t first = pixel % width.output;
    const int64_t count = std::min(width.output - first, end - pixel);
    const int64_t sample = plane / depth.output, oz = plane % depth.output, oy = line % height.output;
    const int64_t layer = input_at(depth, oz, 0), top = input_at(height, oy, 0);
    const bool lines_are_inside =
        depth.taps == 1 && layer >= 0 && top >= 0 && input_at(height, oy, height.taps - 1) >= 0;
    const int64_t top_offset = lines_are_inside ? ((sample * depth.input + layer) * height.input + top) * line_size : 0;
    const int64_t line_step = std::min(height.dilation, height.input) * line_size;
    for (int64_t ox = first; ox < first + count; ++ox, rows += stride) {
      const int64_t left = ox * width.stride - width.padding;
      const bool one_run = taps_adjoin && left >= 0 && left + width.taps <= width.input;
      if (one_run && lines_are_inside) {
        writer.copy(image + top_offset + left * channels, height.taps, line_step, width.taps * channels, rows);
        continue;
      }
      T* to = rows;
      for (int64_t kz = 0; kz < depth.taps; ++kz) {
        const int64_t z = input_at(depth, oz, kz);
        for (int64_t ky = 0; ky < height.taps; ++ky) {
          const int64_t y = input_at(height, oy, ky);
          if (z < 0 || y < 0) {
            to = writer.pad(width.taps * channels, to);
            continue;
          }
          const uint8_t* from = image + ((sample * depth.input + z) * height.input + y) * line_size;
          if (one_run) {
            to = writer.copy(from + left * channels, width.taps * channels, to);
            continue;
          }
          for (int64_t kx = 0; kx < width.taps; ++kx) {
            const int64_t x = input_at(width, ox, kx);
            to = x < 0 ? writer.pad(channels, to) : writer.copy(from + x * shape.in_channels, channels, to);
          }
        }
      }
    }
    pixel += count;
  }
}

}  // namespace

void gather(const IntegerShape& shape, const Multiplier& multiplier, const Patches& patches, std::byte* rows,
            int64_t row_size) {
  if (multiplier.value_size == 2) return gather_as(shape, 0, patches, reinterpret_cast<int16_t*>(rows), row_size / 2);
  gather_as(shape, multiplier.input_bias, patches, reinterpret_cast<uint8_t*>(rows), row_size);
}

}  // namespace rush::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace rush::kernels {

HWY_EXPORT(gather);

void gather_patches(const IntegerShape& shape, const Multiplier& multiplier, const Patches& patches, std::byte* rows,
                    int64_t row_size) {
  HWY_DYNAMIC_DISPATCH(gather)(shape, multiplier, patches, rows, row_size);
}

}  // namespace rush::kernels
#endif
