#include <algorithm>
#include <cmath>
#include <limits>

#include "base/integers.h"
#include "kernels/pooling.h"
#include "ops/compute.h"
#include "ops/define.h"
#include "ops/nn/windows.h"
#include "ops/tensor/memory_format.h"

namespace rush::ops {
namespace {

using kernels::PoolShape;
using kernels::PoolSpan;

/// What each output reads along one dimension. It crosses the operator table as a flat list of ints: the dilation,
/// then the three numbers of each span.
struct Axis {
  int64_t dilation = 1;
  std::vector<PoolSpan> spans;

  static Axis unflatten(const Dims& flat, int64_t size) {
    Axis axis{flat.empty() ? 1 : flat[0]};
    for (int64_t i = 1; i + 2 < flat.size(); i += 3) {
      const PoolSpan& span = axis.spans.emplace_back(PoolSpan{flat[i], flat[i + 1], flat[i + 2]});
      const bool inside = span.first >= 0 && checked_add(span.first, checked_mul(span.count - 1, axis.dilation)) < size;
      check(axis.dilation > 0 && span.divisor != 0 && (span.count == 0 || (span.count > 0 && inside)),
            "a window lies outside the input");
    }
    return axis;
  }

  Dims flatten() const {
    Dims flat{dilation};
    for (const PoolSpan& span : spans) flat = std::move(flat) + Dims{span.first, span.count, span.divisor};
    return flat;
  }
};

template <typename T>
T pool_one(const PoolShape& shape, const PoolSpan& row, const PoolSpan& column, const T* channel, bool max) {
  using Limits = std::numeric_limits<T>;
  T result = !max ? 0 : Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
  for (int64_t i = 0; i < row.count; ++i) {
    const T* line = channel + (row.first + i * shape.row_dilation) * shape.width * shape.channels;
    for (int64_t j = 0; j < column.count; ++j) {
      const T value = line[(column.first + j * shape.column_dilation) * shape.channels];
      result = !max ? result + value : value > result || std::isnan(value) ? value : result;
    }
  }
  return max ? result : result / (row.divisor * column.divisor);
}

template <typename T>
void pool(const PoolShape& shape, const T* x, T* y, bool max) {
  if constexpr (std::is_same_v<T, float>) {
    (max ? kernels::max_pool : kernels::average_pool)(shape, x, y);
  } else {
    for (int64_t n = 0; n < shape.batch; ++n, x += shape.height * shape.width * shape.channels) {
      for (const PoolSpan& row : shape.rows) {
        for (const PoolSpan& column : shape.columns) {
          for (int64_t c = 0; c < shape.channels; ++c) *y++ = pool_one(shape, row, column, x + c, max);
        }
      }
    }
  }
}

void prepare_pool(Step& step, const Tensor& x, const Dims& flat_rows, const Dims& flat_columns, bool max) {
  check(x.dim() == 4, "the input {} must have 4 dimensions", x.sizes());
  const Axis rows = Axis::unflatten(flat_rows, x.size(2));
  const Axis columns = Axis::unflatten(flat_columns, x.size(3));
  const Dims sizes = x.sizes().with(2, rows.spans.size()).with(3, columns.spans.size());
  Reals::visit(x.dtype(), [&]<typename T>() {
    const Operand in = step.input(x, channels_last(dtype_of<T>(), x.sizes()));
    const Operand out = step.output(image_like(x.type(), sizes), channels_last(dtype_of<T>(), sizes));
    step.run([=, n = x.sizes()](const Memory& m) {
      pool({n[0], n[1], n[2], n[3], rows.spans, columns.spans, rows.dilation, columns.dilation}, m.get<T>(in),
           m.get<T>(out), max);
    });
  });
}

/// Pools the last dimensions, one for each axis.
Tensor pool_along(const Tensor& x, std::vector<Axis> axes, bool max) {
  const Axis unit{1, {{0, 1, 1}}};
  if (x.dim() == axes.size() + 1) return squeeze(pool_along(unsqueeze(x, 0), axes, max), 0);
  if (axes.size() == 1) return squeeze(pool_along(unsqueeze(x, 2), {unit, axes[0]}, max), 2);
  if (axes.size() == 2) return call("rush::pool", x, axes[0].flatten(), axes[1].flatten(), max);
  // Pooling is separable: first each plane, then across the planes.
  const Tensor planes = pool_along(flatten(x, 1, 2), {axes[1], axes[2]}, max);
  const int64_t area = planes.size(2) * planes.size(3);
  Axis keep;
  for (int64_t i = 0; i < area; ++i) keep.spans.push_back({i, 1, 1});
  const Tensor volume = pool_along(reshape(planes, x.sizes().slice(0, 3) + Dims{area}), {axes[0], keep}, max);
  return view(volume, volume.sizes().slice(0, 3) + planes.sizes().slice(2));
}

Dims spatial_sizes(const Tensor& x, int64_t rank) {
  check(x.dim() == rank + 1 || x.dim() == rank + 2, "the input {} must have {} or {} dimensions", x.sizes(), rank + 1,
        rank + 2);
  Dims sizes = x.sizes().slice(x.dim() - rank);
  check(!sizes.contains(0), "the input {} has no positions", x.sizes());
  return sizes;
}

std::vector<Axis> sliding_axes(const Tensor& x, int64_t rank, const Dims& kernel, const Dims& stride,
                               const Dims& padding, const Dims& dilation, bool ceil_mode, bool count_padding) {
  const Dims sizes = spatial_sizes(x, rank);
  std::vector<Axis> axes;
  for (int64_t d = 0; d < rank; ++d) {
    const kernels::Window w =
        slide({sizes[d], 0, per_dimension(kernel, rank, "kernel size", 1)[d],
               per_dimension(stride.empty() ? kernel : stride, rank, "stride", 1)[d],
               per_dimension(padding, rank, "padding", 0)[d], per_dimension(dilation, rank, "dilation", 1)[d]},
              ceil_mode);
    check(w.padding <= (w.dilation * (w.taps - 1) + 1) / 2, "the padding {} is more than half of the kernel size {}",
          padding, kernel);
    Axis& axis = axes.emplace_back(Axis{w.dilation});
    for (int64_t start = -w.padding; axis.spans.size() < w.output; start += w.stride) {
      const int64_t skipped = start < 0 ? ceil_div(-start, w.dilation) : 0;
      const int64_t count = std::max<int64_t>(std::min(w.taps, ceil_div(w.input - start, w.dilation)) - skipped, 0);
      const int64_t divisor = count_padding ? std::min(w.taps, w.input + w.padding - start) : count;
      axis.spans.push_back({start + skipped * w.dilation, count, std::max<int64_t>(divisor, 1)});
    }
  }
  return axes;
}

Tensor average_pool(const Tensor& x, int64_t rank, const Dims& kernel, const Dims& stride, const Dims& padding,
                    bool ceil_mode, bool count_padding, std::optional<int64_t> divisor) {
  std::vector<Axis> axes = sliding_axes(x, rank, kernel, stride, padding, {1}, ceil_mode, count_padding);
  check(divisor != 0, "the divisor can't be 0");
  check<UnsupportedError>(rank < 3 || is_floating(x.dtype()), "{} volumes are unsupported", x.dtype());
  for (int64_t d = 0; divisor && d < rank; ++d) {
    for (PoolSpan& span : axes[d].spans) span.divisor = d == 0 ? *divisor : 1;
  }
  return pool_along(x, std::move(axes), false);
}

Tensor adaptive_average_pool(const Tensor& x, int64_t rank, const Dims& output_size) {
  require_floating(x, "input");
  const Dims sizes = spatial_sizes(x, rank);
  const Dims outputs = per_dimension(output_size, rank, "output size", 0);
  std::vector<Axis> axes(rank);
  for (int64_t d = 0; d < rank; ++d) {
    for (int64_t i = 0; i < outputs[d]; ++i) {
      const int64_t first = i * sizes[d] / outputs[d];
      const int64_t count = ceil_div((i + 1) * sizes[d], outputs[d]) - first;
      axes[d].spans.push_back({first, count, count});
    }
  }
  return pool_along(x, std::move(axes), false);
}

void define_for_rank(Definitions& ops, int64_t rank) {
  ops.composite(
      fmt::format("aten::max_pool{0}d(Tensor self, int[{0}] kernel_size, int[{0}] stride=[], int[{0}] padding=0, "
                  "int[{0}] dilation=1, bool ceil_mode=False) -> Tensor",
                  rank),
      [rank](const Tensor& x, const Dims& kernel, const Dims& stride, const Dims& padding, const Dims& dilation,
             bool ceil_mode) {
        return pool_along(x, sliding_axes(x, rank, kernel, stride, padding, dilation, ceil_mode, false), true);
      });
  ops.composite(
      fmt::format("aten::avg_pool{0}d(Tensor self, int[{0}] kernel_size, int[{0}] stride=[], int[{0}] padding=0, "
                  "bool ceil_mode=False, bool count_include_pad=True, int? divisor_override=None) -> Tensor",
                  rank),
      [rank](const Tensor& x, const Dims& kernel, const Dims& stride, const Dims& padding, bool ceil_mode,
             bool count_padding, std::optional<int64_t> divisor) {
        return average_pool(x, rank, kernel, stride, padding, ceil_mode, count_padding, divisor);
      });
  ops.composite(fmt::format("aten::adaptive_avg_pool{0}d(Tensor self, SymInt[{0}] output_size) -> Tensor", rank),
                [rank](const Tensor& x, const Dims& size) { return adaptive_average_pool(x, rank, size); });
}

}  // namespace

void define_pools(Definitions& ops) {
  ops.primitive("rush::pool(Tensor self, int[] rows, int[] columns, bool max) -> Tensor", prepare_pool);
  for (const int64_t rank : {1, 2, 3}) define_for_rank(ops, rank);
  ops.alias("aten::_adaptive_avg_pool2d", "aten::adaptive_avg_pool2d");
  ops.alias("aten::_adaptive_avg_pool3d", "aten::adaptive_avg_pool3d");
}

}  // namespace rush::ops
