#include <algorithm>
#include <cmath>

#include "base/parallel.h"
#include "base/watchdog.h"
#include "ops/aten/nn/blending.h"
#include "ops/aten/tensor/memory_format.h"
#include "ops/dispatch/compute.h"
#include "ops/dispatch/define.h"

namespace rush::ops {
namespace {

// Along one axis of one bin. No real region comes near it, and it bounds the time that an absurd one can take.
constexpr int64_t kMostSamples = 1 << 12;

struct Alignment {
  Dims image;  ///< Batch, channels, height and width.
  int64_t rows;
  int64_t columns;
  double scale;
  int64_t samples;  ///< If not positive, about one for each pixel.
  bool aligned;
};

/// A region along one axis, cut into bins that are each sampled at evenly spaced points.
template <typename T>
class Bins {
 public:
  Bins(const Alignment& how, T from, T to, int64_t bins, int64_t size) : size_(size) {
    const T shift = how.aligned ? 0.5 : 0;
    start_ = from * T(how.scale) - shift;
    const T length = to * T(how.scale) - shift - start_;
    width_ = (how.aligned ? length : std::max<T>(length, 1)) / bins;
    const double samples = how.samples > 0 ? how.samples : std::ceil(width_);
    check(!(samples > kMostSamples), "the region from {} to {} needs more than {} samples a bin", from, to,
          kMostSamples);
    samples_ = samples > 0 ? samples : 0;
  }

  int64_t samples() const { return samples_; }

  /// Calls `read(position, weight)` for the two neighbours of each point that is within a pixel of the image.
  template <typename Read>
  void for_each_tap(int64_t bin, const Read& read) const {
    for (int64_t i = 0; i < samples_; ++i) {
      const T point = start_ + bin * width_ + (i + T(0.5)) * width_ / samples_;
      if (!(point >= -1 && point <= size_)) continue;
      const double inside = std::clamp<double>(point, 0, size_ - 1);
      const auto left = static_cast<int64_t>(inside);
      const T fraction = inside - left;
      read(left, (1 - fraction) / samples_);
      read(std::min(left + 1, size_ - 1), fraction / samples_);
    }
  }

 private:
  int64_t size_;
  T start_;
  T width_;
  int64_t samples_;
};

/// `region` is the number of an image, and then `x1, y1, x2, y2`.
template <typename T>
void align_region(const Alignment& how, const T* images, const T* region, T* y) {
  const int64_t channels = how.image[1];
  const int64_t height = how.image[2];
  const int64_t width = how.image[3];
  check(region[0] >= 0 && static_cast<double>(region[0]) < how.image[0], "a region is in image {}, but there are {}",
        region[0], how.image[0]);
  const T* image = images + static_cast<int64_t>(region[0]) * height * width * channels;
  const Bins<T> rows(how, region[2], region[4], how.rows, height);
  const Bins<T> columns(how, region[1], region[3], how.columns, width);
  for (int64_t bin = 0; bin < how.rows * how.columns; ++bin) {
    checkpoint(rows.samples());
    PixelSum<T> sum(image, y + bin * channels, channels);
    rows.for_each_tap(bin / how.columns, [&](int64_t row, T row_weight) {
      checkpoint(columns.samples() * channels);
      columns.for_each_tap(bin % how.columns,
                           [&](int64_t column, T weight) { sum.add(row * width + column, row_weight * weight); });
    });
    sum.flush();
  }
}

void prepare_roi_align(Step& step, const Tensor& x, const Tensor& regions, double scale, int64_t rows, int64_t columns,
                       int64_t samples, bool aligned) {
  check(x.dim() == 4 && !x.sizes().slice(2).contains(0), "the input {} must be a batch of images", x.sizes());
  check(regions.dim() == 2 && regions.size(1) == 5, "the regions {} must be [n, 5]", regions.sizes());
  require_same_dtype(x, regions, "regions");
  const Alignment how{x.sizes(), rows, columns, scale, samples, aligned};
  const Dims sizes{regions.size(0), x.size(1), rows, columns};
  Floats::visit(x.dtype(), [&]<typename T>() {
    const Operand out = step.output(TensorType::contiguous(x.dtype(), sizes), channels_last(dtype_of<T>(), sizes));
    const Operand images = step.input(x, channels_last(dtype_of<T>(), x.sizes()));
    const Operand boxes = step.input(regions, dtype_of<T>());
    step.run([=, each = sizes.slice(1).product()](const Memory& m) {
      parallel_each(sizes[0], 16 * each, [&](int64_t i) {
        align_region(how, m.get<T>(images), m.get<T>(boxes) + 5 * i, m.get<T>(out) + i * each);
      });
    });
  });
}

}  // namespace

void define_roi_align(Definitions& ops) {
  ops.primitive(
      "torchvision::roi_align(Tensor input, Tensor rois, float spatial_scale, SymInt pooled_height, "
      "SymInt pooled_width, int sampling_ratio, bool aligned) -> Tensor",
      prepare_roi_align);
}

}  // namespace rush::ops
