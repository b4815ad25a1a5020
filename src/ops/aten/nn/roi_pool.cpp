// torchvision's max pool over regions, which older detectors use in place of roi_align.

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/parallel.h"
#include "base/watchdog.h"
#include "ops/dispatch/compute.h"
#include "ops/dispatch/define.h"

namespace rush::ops {
namespace {

/// The pixels that one of `bins` covers, of a region from `from` to `to` inclusive, along an axis of `size`.
template <typename T>
std::pair<int64_t, int64_t> bin_extent(T from, T to, int64_t bin, int64_t bins, int64_t size) {
  const T start = std::round(from);
  const T width = std::max<T>(std::round(to) - start + 1, 1) / bins;
  const auto inside = [size](double position) -> int64_t {
    return position > 0 ? std::min<double>(position, size) : 0;
  };
  return {inside(start + std::floor(bin * width)), inside(start + std::ceil((bin + 1) * width))};
}

/// The second result says where in its channel each maximum lies. An empty bin gives 0 and -1.
void prepare_roi_pool(Step& step, const Tensor& x, const Tensor& regions, double scale, int64_t rows, int64_t columns) {
  check(x.dim() == 4 && regions.dim() == 2 && regions.size(1) == 5,
        "the input {} must be a batch of images, and the regions {} must be [n, 5]", x.sizes(), regions.sizes());
  require_same_dtype(x, regions, "regions");
  const Dims sizes{regions.size(0), x.size(1), rows, columns};
  Floats::visit(x.dtype(), [&]<typename T>() {
    const Operand images = step.input(x, dtype_of<T>());
    const Operand boxes = step.input(regions, dtype_of<T>());
    const Operand maxima = step.output(x.dtype(), sizes, dtype_of<T>());
    const Operand places = step.output(DType::Int32, sizes);
    const auto pool_bin = [=, image = x.sizes(), by = T(scale)](const Memory& m, int64_t i) {
      const int64_t plane = i / (rows * columns);
      const T* box = m.get<T>(boxes) + plane / image[1] * 5;
      check(box[0] >= 0 && static_cast<double>(box[0]) < image[0], "a region is in image {}, but there are {}", box[0],
            image[0]);
      const T* pixels =
          m.get<T>(images) + (static_cast<int64_t>(box[0]) * image[1] + plane % image[1]) * image[2] * image[3];
      const auto [top, bottom] = bin_extent(box[2] * by, box[4] * by, i / columns % rows, rows, image[2]);
      checkpoint((bottom - top) * image[3]);
      const auto [left, right] = bin_extent(box[1] * by, box[3] * by, i % columns, columns, image[3]);
      T& best = m.get<T>(maxima)[i] = top < bottom && left < right ? std::numeric_limits<T>::lowest() : 0;
      int32_t& place = m.get<int32_t>(places)[i] = -1;
      for (int64_t row = top; row < bottom; ++row) {
        for (int64_t at = row * image[3] + left; at < row * image[3] + right; ++at) {
          if (pixels[at] > best) best = pixels[at], place = at;
        }
      }
    };
    step.run([=, count = sizes.product()](const Memory& m) {
      parallel_each(count, 64, [&](int64_t i) { pool_bin(m, i); });
    });
  });
}

}  // namespace

void define_roi_pool(Definitions& ops) {
  ops.primitive(
      "torchvision::roi_pool(Tensor input, Tensor rois, float spatial_scale, SymInt pooled_height, SymInt "
      "pooled_width) -> (Tensor, Tensor)",
      prepare_roi_pool);
}

}  // namespace rush::ops
