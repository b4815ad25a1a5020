#include <algorithm>
#include <cmath>
#include <limits>

#include "base/parallel.h"
#include "base/watchdog.h"
#include "kernels/pool_indices.h"
#include "ops/aten/nn/images.h"
#include "ops/aten/nn/pool_axis.h"
#include "ops/aten/nn/windows.h"
#include "ops/aten/tensor/memory_format.h"
#include "ops/dispatch/compute.h"
#include "ops/dispatch/define.h"

// Where a max pool found its values, counted within each channel, and putting them back there.

namespace rush::ops {
namespace {

using kernels::PoolSpan;

/// Always three axes: a pool of fewer has leading ones of size 1.
struct Volume {
  Dims sizes;
  std::vector<PoolAxis> axes;
  int64_t channels;

  kernels::PoolLine line(const PoolSpan& plane, const PoolSpan& row) const {
    // A dilation that no window steps by may be of any size.
    const auto step = [&](int d) { return std::min(axes[d].dilation, sizes[d]); };
    return {channels,      (plane.first * sizes[1] + row.first) * sizes[2],
            plane.count,   step(0) * sizes[1] * sizes[2],
            row.count,     step(1) * sizes[2],
            axes[2].spans, step(2)};
  }
};

/// `kernels::locate_maxima` for any type and any number of positions.
template <typename T>
void locate_maxima_plainly(const kernels::PoolLine& line, const T* x, int64_t* y) {
  for (const PoolSpan& columns : line.columns) {
    checkpoint(line.planes * line.rows * columns.count * line.channels);
    const int64_t corner = line.first + columns.first;
    for (int64_t c = 0; c < line.channels; ++c) {
      int64_t found = corner;
      T best = std::is_integral_v<T> ? std::numeric_limits<T>::lowest() : -std::numeric_limits<T>::infinity();
      for (int64_t i = 0; i < line.planes; ++i) {
        for (int64_t j = 0; j < line.rows; ++j) {
          for (int64_t k = 0; k < columns.count; ++k) {
            const int64_t at = corner + i * line.plane_step + j * line.row_step + k * line.column_step;
            const T value = x[at * line.channels + c];
            const bool wins = value > best || std::isnan(value);
            best = wins ? value : best;
            found = wins ? at : found;
          }
        }
      }
      *y++ = found;
    }
  }
}

void prepare_indices(Step& step, const Tensor& x, const std::vector<Dims>& flat_axes) {
  const int64_t rank = flat_axes.size();
  const int64_t first = x.dim() - rank;
  check(rank <= 3 && first >= 1, "the input {} can't be pooled along {} dimensions", x.sizes(), rank);
  Volume volume{Dims::filled(3 - rank, 1) + x.sizes().slice(first), std::vector(3 - rank, PoolAxis::identity(1)),
                x.size(first - 1)};
  Dims sizes = x.sizes().slice(0, first);
  for (const Dims& flat : flat_axes) {
    sizes.push_back(volume.axes.emplace_back(PoolAxis::unflatten(flat, x.size(sizes.size()))).spans.size());
  }
  const Dims order = Dims::range(first - 1) + Dims::range(x.dim()).slice(first) + Dims{first - 1};
  const auto pixels = [&](DType dtype, const Dims& all) { return TensorType{dtype, all, dense_strides(all, order)}; };
  const Operand out = step.output(first == 2 ? image_like({DType::Int64, x.sizes(), x.strides()}, sizes)
                                             : TensorType::contiguous(DType::Int64, sizes),
                                  pixels(DType::Int64, sizes));
  Reals::visit(x.dtype(), [&]<typename T>() {
    const Operand in = step.input(x, pixels(dtype_of<T>(), x.sizes()));
    step.run([=, batch = sizes.slice(0, first - 1).product()](const Memory& m) {
      const std::vector<PoolSpan>& planes = volume.axes[0].spans;
      const std::vector<PoolSpan>& rows = volume.axes[1].spans;
      const int64_t lines = planes.size() * rows.size();
      const int64_t image_size = volume.sizes.product() * volume.channels;
      parallel_each(batch * lines, image_size / lines, [&](int64_t i) {
        const kernels::PoolLine line = volume.line(planes[i % lines / rows.size()], rows[i % rows.size()]);
        const T* image = m.get<T>(in) + i / lines * image_size;
        int64_t* y = m.get<int64_t>(out) + i * line.columns.size() * volume.channels;
        if constexpr (std::is_same_v<T, float>) {
          if (volume.sizes.product() <= INT32_MAX) return kernels::locate_maxima(line, image, y);
        }
        locate_maxima_plainly(line, image, y);
      });
    });
  });
}

Tensor unpool(const Tensor& x, const Tensor& indices, const Dims& output_size, int64_t rank) {
  check((x.dim() == rank + 1 || x.dim() == rank + 2) && indices.sizes() == x.sizes() && output_size.size() == rank,
        "the input {}, the indices {} and the output size {} don't suit {} dimensions", x.sizes(), indices.sizes(),
        output_size, rank);
  const Dims channels = x.sizes().slice(0, x.dim() - rank);
  const Tensor blank = zeros(channels + Dims{output_size.product()}, x.dtype());
  return view(call("aten::scatter", blank, -1, flatten(indices, -rank), flatten(x, -rank)), channels + output_size);
}

/// Where each window of a fractional pool starts. The steps between them are irregular, by a phase from 0 to 1 that
/// each channel draws. The arithmetic is in the dtype of `phases`, whose rounding decides the positions.
Tensor fractional_starts(const Tensor& phases, int64_t last, int64_t count) {
  const Tensor step = full({}, last, phases.dtype()) / full({}, std::max<int64_t>(count - 1, 1), phases.dtype());
  const Tensor starts =
      to((arange(count, phases.dtype()) + phases) * step, DType::Int64) - to(phases * step, DType::Int64);
  return where(eq(arange(count), count - 1), last, starts);
}

Tuple fractional_max_pool(const Tensor& x, const Dims& kernel, const Dims& output_size, const Tensor& samples,
                          int64_t rank) {
  if (x.dim() == rank + 1) {
    const Value results = fractional_max_pool(unsqueeze(x, 0), kernel, output_size, samples, rank);
    return {squeeze(results[0].tensor(), 0), squeeze(results[1].tensor(), 0)};
  }
  check(x.dim() == rank + 2, "the input {} must have {} or {} dimensions", x.sizes(), rank + 1, rank + 2);
  check(samples.dim() == 3 && samples.size(0) >= x.size(0) && samples.sizes().slice(1) == Dims{x.size(1), rank},
        "the random samples {} don't suit the input {}", samples.sizes(), x.sizes());
  require_same_dtype(x, samples, "tensor of random samples");
  const Dims taps = per_dimension(kernel, rank, "kernel size", 1);
  const Dims counts = per_dimension(output_size, rank, "output size", 0);
  const Dims channels = x.sizes().slice(0, 2);

  // The places that each window covers, as `[batch, channel, window..., tap...]`.
  Tensor places = zeros({}, DType::Int64);
  for (int64_t d = 0; d < rank; ++d) {
    const int64_t size = x.size(d + 2);
    check(counts[d] + taps[d] - 1 <= size, "{} windows of {} don't fit the input {}", counts, taps, x.sizes());
    // In two dimensions, PyTorch has the width's sample first.
    const Tensor phases = narrow(narrow(samples.detach(), 0, 0, x.size(0)), 2, rank == 2 ? 1 - d : d, 1);
    const Tensor starts = fractional_starts(phases, size - taps[d], counts[d]);
    places = places * size + view(starts, channels + Dims::filled(2 * rank, 1).with(d, counts[d])) +
             view(arange(taps[d]), Dims::filled(rank, 1).with(d, taps[d]));
  }
  const Tensor windows = flatten(places, rank + 2);
  const Tensor values = view(gather(flatten(x, 2), 2, flatten(windows, 2)), windows.sizes());
  const auto best = call<std::vector<Tensor>>("aten::max", values, -1, true);
  return {squeeze(best[0], -1), squeeze(gather(windows, -1, best[1]), -1)};
}

}  // namespace

void define_pool_indices(Definitions& ops) {
  ops.primitive("rush::max_pool_indices(Tensor self, int[][] axes) -> Tensor", prepare_indices);
  for (const int64_t rank : {2, 3}) {
    ops.composite(fmt::format("aten::fractional_max_pool{0}d(Tensor self, int[{0}] kernel_size, int[{0}] output_size, "
                              "Tensor random_samples) -> (Tensor, Tensor)",
                              rank),
                  [rank](const Tensor& x, const Dims& kernel, const Dims& size, const Tensor& samples) {
                    return fractional_max_pool(x, kernel, size, samples, rank);
                  });
  }
  ops.composite("aten::max_unpool2d(Tensor self, Tensor indices, SymInt[2] output_size) -> Tensor",
                [](const Tensor& x, const Tensor& indices, const Dims& size) {
                  return in_layout_of(x, unpool(x, indices, size, 2));
                });
  ops.composite(
      "aten::max_unpool3d(Tensor self, Tensor indices, SymInt[3] output_size, int[3] stride, int[3] padding) -> Tensor",
      [](const Tensor& x, const Tensor& indices, const Dims& size, Unused, Unused) {
        return unpool(x, indices, size, 3);
      });
}

}  // namespace rush::ops
