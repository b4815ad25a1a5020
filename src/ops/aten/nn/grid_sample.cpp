#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "base/integers.h"
#include "base/parallel.h"
#include "ops/aten/nn/blending.h"
#include "ops/aten/tensor/memory_format.h"
#include "ops/dispatch/compute.h"
#include "ops/dispatch/define.h"
#include "ops/dispatch/modes.h"

namespace rush::ops {
namespace {

/// The positions along one axis that a point reads.
template <typename T>
struct AxisTaps {
  Tap<T> taps[4] = {{0, 1}};
  int count = 1;

  const Tap<T>* begin() const { return taps; }
  const Tap<T>* end() const { return taps + count; }
};

struct Sampler {
  Interpolation interpolation;
  Padding padding;
  bool align_corners;

  /// Brings a position into the image, unless there are zeros around it.
  template <typename T>
  T pad(T position, int64_t size) const {
    if (padding == Padding::Zeros) return position;
    if (padding == Padding::Reflection) {
      const T edge = align_corners ? 0 : -0.5;
      const T period = 2 * (align_corners ? size - 1 : size);
      const T phase = std::fmod(std::abs(position - edge), period);
      position = std::min(phase, period - phase) + edge;
    }
    return position > 0 ? std::min<T>(position, size - 1) : 0;
  }

  template <typename T>
  AxisTaps<T> taps(T position, int64_t size) const {
    AxisTaps<T> result{.count = 0};
    const auto add = [&](T at, T weight) {
      if (at >= 0 && static_cast<double>(at) < size) result.taps[result.count++] = {static_cast<int64_t>(at), weight};
    };
    if (interpolation != Interpolation::Cubic) position = pad(position, size);
    const T left = std::floor(position);
    if (interpolation == Interpolation::Linear) {
      add(left, 1 - (position - left));
      add(left + 1, position - left);
    } else {
      for (const int i : {-1, 0, 1, 2}) {
        add(pad(left + i, size), cubic_weight<T>(std::abs(position - left - i), kCubicSlope));
      }
    }
    return result;
  }

  /// PyTorch's 2-d kernel gives NaN at a position that isn't finite, where its 3-d kernel reads nothing.
  template <typename T>
  bool gives_nan(const T* point, int64_t rank) const {
    const bool unbounded =
        interpolation == Interpolation::Cubic || (interpolation == Interpolation::Linear && padding == Padding::Zeros);
    return unbounded && rank == 2 && !(std::isfinite(point[0]) && std::isfinite(point[1]));
  }

  /// `point` lists its coordinates from the last dimension of `sizes` to the first.
  template <typename T>
  void sample(const T* image, const Dims& sizes, const T* point, T* result, int64_t channels) const {
    const int64_t rank = sizes.size();
    if (gives_nan(point, rank)) return void(std::fill_n(result, channels, std::numeric_limits<T>::quiet_NaN()));
    const int64_t height = sizes[rank - 2];
    const int64_t width = sizes[rank - 1];
    const auto is_inside = [](T position, int64_t size) {
      return position >= 0 && position < static_cast<double>(size - 1);
    };
    if (rank == 2 && interpolation == Interpolation::Linear && is_inside(point[0], width) &&
        is_inside(point[1], height)) {
      // Most points are between four pixels, where the padding doesn't matter.
      const auto column = static_cast<int64_t>(point[0]);
      const auto row = static_cast<int64_t>(point[1]);
      const T right = point[0] - column;
      const T down = point[1] - row;
      const Tap<T> corners[] = {{0, (1 - down) * (1 - right)},
                                {channels, (1 - down) * right},
                                {width * channels, down * (1 - right)},
                                {(width + 1) * channels, down * right}};
      return blend<T>(image + (row * width + column) * channels, corners, result, channels);
    }
    const AxisTaps<T> columns = taps(point[0], width);
    const AxisTaps<T> rows = taps(point[1], height);
    const AxisTaps<T> planes = rank == 3 ? taps(point[2], sizes[0]) : AxisTaps<T>();
    PixelSum<T> sum(image, result, channels);
    for (const Tap<T>& z : planes) {
      for (const Tap<T>& y : rows) {
        for (const Tap<T>& x : columns) {
          sum.add((z.offset * height + y.offset) * width + x.offset, z.weight * y.weight * x.weight);
        }
      }
    }
    sum.flush();
  }
};

void check_points(const Tensor& x, const Tensor& points) {
  check((x.dim() == 4 || x.dim() == 5) && points.dim() == x.dim() && points.size(0) == x.size(0) &&
            points.size(-1) == x.dim() - 2 && !x.sizes().slice(2).contains(0),
        "the grid {} doesn't suit the input {}", points.sizes(), x.sizes());
}

/// Each point copies one pixel, so the image is read where it lies. The result has its channels innermost if it does.
template <typename T>
[[gnu::cold]] void prepare_nearest(Step& step, const Sampler& sampler, const Tensor& x, const Tensor& points,
                                   const Dims& sizes) {
  const TensorType image = readable_as(x, dtype_of<T>());
  constexpr int64_t kFewestChannelsInARun = 8;
  const bool by_pixels = image.strides[1] == 1 && sizes[1] >= kFewestChannelsInARun;
  const Operand in = step.input(x, image);
  const Operand at = step.input(points, dtype_of<T>());
  const Operand out =
      step.output(TensorType::contiguous(x.dtype(), sizes),
                  by_pixels ? channels_last(dtype_of<T>(), sizes) : TensorType::contiguous(dtype_of<T>(), sizes));
  step.run([=, count = sizes.slice(2).product()](const Memory& m) {
    static constexpr int64_t kPoints = 1024;
    const int64_t rank = sizes.size() - 2;
    const int64_t channels = sizes[1];
    const int64_t blocks = ceil_div(count, kPoints);
    parallel_each(sizes[0] * blocks, std::min(count, kPoints) * (8 + channels), [&](int64_t task) {
      const int64_t n = task / blocks;
      const int64_t first = task % blocks * kPoints;
      const int64_t length = std::min(kPoints, count - first);
      const T* point = m.get<T>(at) + (n * count + first) * rank;
      // A point outside reads some pixel too, and clears it by a mask, since a branch would be unpredictable.
      using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
      int64_t offsets[kPoints] = {};
      Bits masks[kPoints];
      std::fill_n(masks, length, ~Bits());
      for (int64_t d = 0; d < rank; ++d) {
        const int64_t size = image.sizes[rank + 1 - d];
        const int64_t stride = image.strides[rank + 1 - d];
        const bool pads = sampler.padding != Padding::Zeros;
        T padded[kPoints];
        for (int64_t i = 0; pads && i < length; ++i) padded[i] = sampler.pad(point[i * rank + d], size);
        const T* positions = pads ? padded : point + d;
        const int64_t spacing = pads ? 1 : rank;
#pragma GCC unroll 2
        for (int64_t i = 0; i < length; ++i) {
          // Adding this leaves no bits for a fraction, so the addition itself rounds to even.
          constexpr double kRounder = 0x1.8p52;
          const uint64_t pixel =
              std::bit_cast<uint64_t>(positions[i * spacing] + kRounder) - std::bit_cast<uint64_t>(kRounder);
          const uint64_t inside = -static_cast<uint64_t>(pixel < size);
          offsets[i] += (pixel & inside) * stride;
          masks[i] &= inside;
        }
      }
      const T* from = m.get<T>(in) + n * image.strides[0];
      for (int64_t i = 0; by_pixels && i < length; ++i) {
        T* to = m.get<T>(out) + (n * count + first + i) * channels;
        masks[i] != 0 ? std::copy_n(from + offsets[i], channels, to) : std::fill_n(to, channels, 0);
      }
      for (int64_t c = 0; !by_pixels && c < channels; ++c) {
        const T* plane = from + c * image.strides[1];
        T* to = m.get<T>(out) + (n * channels + c) * count + first;
#pragma GCC unroll 4
        for (int64_t i = 0; i < length; ++i)
          to[i] = std::bit_cast<T>(std::bit_cast<Bits>(plane[offsets[i]]) & masks[i]);
      }
    });
  });
}

/// Like `grid_sampler`, but the points count pixels.
void prepare_sample(Step& step, const Tensor& x, const Tensor& points, int64_t interpolation, int64_t padding,
                    bool align_corners) {
  check_points(x, points);
  check(interpolation >= 0 && interpolation <= 2 && padding >= 0 && padding <= 2,
        "the interpolation mode {} and the padding mode {} must be 0, 1 or 2", interpolation, padding);
  const Sampler sampler{static_cast<Interpolation>(interpolation), static_cast<Padding>(padding), align_corners};
  const Dims grid = points.sizes().slice(1, x.dim() - 1);
  const Dims sizes = x.sizes().slice(0, 2) + grid;
  Floats::visit(x.dtype(), [&]<typename T>() {
    if (sampler.interpolation == Interpolation::Nearest) return prepare_nearest<T>(step, sampler, x, points, sizes);
    const TensorType layout = channels_last(dtype_of<T>(), x.sizes());
    const Operand images = step.input(x, layout);
    const Operand at = step.input(points, dtype_of<T>());
    const Operand out = step.output(TensorType::contiguous(x.dtype(), sizes), channels_last(dtype_of<T>(), sizes));
    step.run([=, positions = x.sizes().slice(2), count = grid.product()](const Memory& m) {
      const int64_t channels = sizes[1];
      parallel_each(sizes[0] * count, 64 + 4 * channels, [&](int64_t i) {
        sampler.sample(m.get<T>(images) + i / count * layout.strides[0], positions, m.get<T>(at) + i * positions.size(),
                       m.get<T>(out) + i * channels, channels);
      });
    });
  });
}

Tensor grid_sample(const Tensor& x, const Tensor& grid, int64_t interpolation, int64_t padding, bool align_corners) {
  check_points(x, grid);
  require_same_dtype(x, grid, "grid");
  require_floating(x, "input");
  const DType computed = compute_dtype(x.dtype());
  std::vector<double> half_sizes;
  for (int64_t d = x.dim() - 1; d >= 2; --d) half_sizes.push_back((x.size(d) - (align_corners ? 1 : 0)) / 2.0);
  const Tensor points = call("rush::multiply_add", to(grid, computed) + 1, to(Tensor::from(half_sizes), computed),
                             scalar_tensor(align_corners ? 0 : -0.5, computed));
  return call("rush::sample", x, points, interpolation, padding, align_corners);
}

Tensor affine_grid(const Tensor& theta, const Dims& size, bool align_corners) {
  const int64_t rank = size.size() - 2;
  check((rank == 2 || rank == 3) && theta.sizes() == Dims{size[0], rank, rank + 1}, "theta {} doesn't suit the size {}",
        theta.sizes(), size);
  require_floating(theta, "theta");
  const Dims positions = size.slice(2);
  const DType computed = compute_dtype(theta.dtype());
  std::vector<Tensor> coordinates;
  for (int64_t d = rank - 1; d >= 0; --d) {
    const int64_t count = positions[d];
    const Tensor line = (2 * arange(count, computed) + 1 - count) / (align_corners && count > 1 ? count - 1 : count);
    coordinates.push_back(expand(view(line, Dims::filled(rank, 1).with(d, count)), positions));
  }
  coordinates.push_back(ones(positions, computed));
  const Tensor base = flatten(stack(coordinates, -1), 0, -2);
  const Tensor grid = matmul(base, transpose(to(theta, computed), 1, 2));
  return to(view(grid, Dims{size[0]} + positions + Dims{rank}), theta.dtype());
}

}  // namespace

void define_grid_sample(Definitions& ops) {
  ops.primitive(
      "rush::sample(Tensor input, Tensor points, int interpolation_mode, int padding_mode, bool align_corners) -> "
      "Tensor",
      prepare_sample);
  ops.composite(
      "aten::grid_sampler(Tensor input, Tensor grid, int interpolation_mode, int padding_mode, bool align_corners) "
      "-> Tensor",
      grid_sample);
  ops.alias("aten::grid_sampler_2d", "aten::grid_sampler");
  ops.alias("aten::grid_sampler_3d", "aten::grid_sampler");
  ops.composite("aten::affine_grid_generator(Tensor theta, SymInt[] size, bool align_corners) -> Tensor", affine_grid);
}

}  // namespace rush::ops
