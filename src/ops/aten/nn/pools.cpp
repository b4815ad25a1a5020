#include <algorithm>
#include <cmath>
#include <limits>

#include "base/blocks.h"
#include "base/parallel.h"
#include "base/watchdog.h"
#include "kernels/plain_loops.h"
#include "kernels/pooling.h"
#include "ops/aten/math/element_functions.h"
#include "ops/aten/nn/images.h"
#include "ops/aten/nn/pool_axis.h"
#include "ops/aten/tensor/memory_format.h"
#include "ops/dispatch/compute.h"
#include "ops/dispatch/define.h"

namespace rush::ops {
namespace {

using kernels::PoolShape;
using kernels::PoolSpan;

/// Some channels of one output.
template <int64_t kChannels, typename T>
void pool_pixel(const PoolShape& shape, const PoolSpan& row, const PoolSpan& column, const T* image, T* y, bool max) {
  using Limits = std::numeric_limits<T>;
  T results[kChannels];
  std::fill_n(results, kChannels, !max ? 0 : Limits::has_infinity ? -Limits::infinity() : Limits::lowest());
  for (int64_t i = 0; i < row.count; ++i) {
    const T* line = image + (row.first + i * shape.row_dilation) * shape.width * shape.channels;
    for (int64_t j = 0; j < column.count; ++j) {
      const T* x = line + (column.first + j * shape.column_dilation) * shape.channels;
      for (int64_t c = 0; c < kChannels; ++c) results[c] = max ? larger(results[c], x[c]) : Plus()(results[c], x[c]);
    }
  }
  const int64_t divisor = row.divisor * column.divisor;
  for (int64_t c = 0; c < kChannels && !max; ++c) {
    if constexpr (std::is_integral_v<T>) {
      results[c] = truncated_quotient(results[c], divisor);
    } else {
      results[c] /= divisor;
    }
  }
  std::copy_n(results, kChannels, y);
}

template <typename T>
void pool(const PoolShape& shape, const T* x, T* y, bool max) {
  if constexpr (std::is_same_v<T, float>) {
    (max ? kernels::max_pool : kernels::average_pool)(shape, x, y);
  } else {
    const int64_t height = std::ssize(shape.rows);
    const int64_t line = std::ssize(shape.columns) * shape.channels;
    parallel_each(shape.batch * height, shape.width * shape.channels, [&](int64_t task) {
      const PoolSpan& row = shape.rows[task % height];
      const T* image = x + task / height * shape.height * shape.width * shape.channels;
      T* pixel = y + task * line;
      for (const PoolSpan& column : shape.columns) {
        checkpoint(row.count * column.count * shape.channels);
        int64_t c = 0;
        if (shape.channels >= kBlock) {
          kernels::run_vectorised([&] {
            for (; c + kBlock <= shape.channels; c += kBlock)
              pool_pixel<kBlock>(shape, row, column, image + c, pixel + c, max);
          });
        }
        for (; c < shape.channels; ++c) pool_pixel<1>(shape, row, column, image + c, pixel + c, max);
        pixel += shape.channels;
      }
    });
  }
}

void prepare_pool(Step& step, const Tensor& x, const Dims& flat_rows, const Dims& flat_columns, bool max) {
  check(x.dim() == 4, "the input {} must have 4 dimensions", x.sizes());
  const PoolAxis rows = PoolAxis::unflatten(flat_rows, x.size(2));
  const PoolAxis columns = PoolAxis::unflatten(flat_columns, x.size(3));
  const Dims sizes = x.sizes().with(2, rows.spans.size()).with(3, columns.spans.size());
  Reals::visit(x.dtype(), [&]<typename T>() {
    const Operand in = step.input(x, channels_last(dtype_of<T>(), x.sizes()));
    const Operand out = step.output(image_like(x.type(), sizes), channels_last(dtype_of<T>(), sizes));
    step.run([=, n = x.sizes(), keeps_columns = columns.keeps_positions(x.size(3))](const Memory& m) {
      // Whole lines are then pooled as if they were channels, of which there may be few.
      if (keeps_columns)
        return pool({n[0], n[1] * n[3], n[2], 1, rows.spans, {columns.spans.data(), 1}, rows.dilation}, m.get<T>(in),
                    m.get<T>(out), max);
      pool({n[0], n[1], n[2], n[3], rows.spans, columns.spans, rows.dilation, columns.dilation}, m.get<T>(in),
           m.get<T>(out), max);
    });
  });
}

Tensor pool_planes(const Tensor& x, const PoolAxis& rows, const PoolAxis& columns, bool max) {
  return call("rush::pool", x, rows.flatten(), columns.flatten(), max);
}

/// Pooling is separable: first each plane, then across the planes. Only the second pass divides, for integers' sake.
Tensor pool_volumes(const Tensor& x, const PoolAxis& depth, PoolAxis rows, PoolAxis columns, bool max) {
  PoolAxis area;
  for (const PoolSpan& row : rows.spans) {
    for (const PoolSpan& column : columns.spans) {
      area.spans.push_back({std::ssize(area.spans), 1, checked_mul(row.divisor, column.divisor)});
    }
  }
  for (PoolSpan& row : rows.spans) row.divisor = 1;
  for (PoolSpan& column : columns.spans) column.divisor = 1;
  // The planes join the batch, which leaves the channels innermost where they are so.
  const Tensor planes =
      pool_planes(flatten(transpose(to(x, compute_dtype(x.dtype())), 1, 2), 0, 1), rows, columns, max);
  const Tensor stacked = reshape(planes, {x.size(0), x.size(2), x.size(1), std::ssize(area.spans)});
  const Tensor y = pool_planes(transpose(stacked, 1, 2), depth, area, max);
  const Tensor volumes = to(reshape(y, y.sizes().slice(0, 3) + planes.sizes().slice(2)), x.dtype());
  return max ? in_layout_of(x, volumes) : contiguous(volumes);
}

/// Pools the last dimensions, one for each axis.
Tensor pool_along(const Tensor& x, const std::vector<PoolAxis>& axes, bool max) {
  if (x.dim() == axes.size() + 1) return contiguous(squeeze(pool_along(unsqueeze(x, 0), axes, max), 0));
  if (axes.size() == 1) return squeeze(pool_planes(unsqueeze(x, 2), PoolAxis::identity(1), axes[0], max), 2);
  return axes.size() == 2 ? pool_planes(x, axes[0], axes[1], max) : pool_volumes(x, axes[0], axes[1], axes[2], max);
}

/// The positions come from a step of their own, which a plan drops when only the values are used.
Tuple max_pool_with_indices(const Tensor& x, const std::vector<PoolAxis>& axes) {
  std::vector<Dims> flat(axes.size());
  std::ranges::transform(axes, flat.begin(), &PoolAxis::flatten);
  return {pool_along(x, axes, true), call("rush::max_pool_indices", x, flat)};
}

void define_for_rank(Definitions& ops, int64_t rank) {
  ops.composite(
      fmt::format("aten::max_pool{0}d(Tensor self, int[{0}] kernel_size, int[{0}] stride=[], int[{0}] padding=0, "
                  "int[{0}] dilation=1, bool ceil_mode=False) -> Tensor",
                  rank),
      [rank](const Tensor& x, const Dims& kernel, const Dims& stride, const Dims& padding, const Dims& dilation,
             bool ceil_mode) {
        const Tensor y =
            pool_along(x, sliding_axes(x, rank, kernel, stride, padding, dilation, ceil_mode, false), true);
        return rank == 1 ? contiguous(y) : y;
      });
  ops.composite(fmt::format("aten::max_pool{0}d_with_indices(Tensor self, int[{0}] kernel_size, int[{0}] stride=[], "
                            "int[{0}] padding=0, int[{0}] dilation=1, bool ceil_mode=False) -> (Tensor, Tensor)",
                            rank),
                [rank](const Tensor& x, const Dims& kernel, const Dims& stride, const Dims& padding,
                       const Dims& dilation, bool ceil_mode) {
                  return max_pool_with_indices(
                      x, sliding_axes(x, rank, kernel, stride, padding, dilation, ceil_mode, false));
                });
  ops.composite(fmt::format("aten::adaptive_max_pool{0}d(Tensor self, int[{0}] output_size) -> (Tensor, Tensor)", rank),
                [rank](const Tensor& x, const Dims& size) {
                  return max_pool_with_indices(rank == 3 ? contiguous(x) : x, adaptive_axes(x, rank, size));
                });
  ops.composite(
      fmt::format("aten::avg_pool{0}d(Tensor self, int[{0}] kernel_size, int[{0}] stride=[], int[{0}] padding=0, "
                  "bool ceil_mode=False, bool count_include_pad=True, int? divisor_override=None) -> Tensor",
                  rank),
      [rank](const Tensor& x, const Dims& kernel, const Dims& stride, const Dims& padding, bool ceil_mode,
             bool count_padding, std::optional<int64_t> divisor) {
        return pool_along(x, averaging_axes(x, rank, kernel, stride, padding, ceil_mode, count_padding, divisor),
                          false);
      });
  ops.composite(fmt::format("aten::adaptive_avg_pool{0}d(Tensor self, SymInt[{0}] output_size) -> Tensor", rank),
                [rank](const Tensor& x, const Dims& size) {
                  require_floating(x, "input");
                  // A global pool is a mean, which even an input without positions has.
                  if (x.dim() > rank && x.numel() == 0 && size == Dims::filled(rank, 1))
                    return mean(x, Dims::range(x.dim()).slice(x.dim() - rank), true);
                  return pool_along(x, adaptive_axes(x, rank, size), false);
                });
}

}  // namespace

void define_pools(Definitions& ops) {
  ops.primitive("rush::pool(Tensor self, int[] rows, int[] columns, bool max) -> Tensor", prepare_pool);
  for (const int64_t rank : {1, 2, 3}) define_for_rank(ops, rank);
  ops.alias("aten::_adaptive_avg_pool2d", "aten::adaptive_avg_pool2d");
  ops.alias("aten::_adaptive_avg_pool3d", "aten::adaptive_avg_pool3d");
}

}  // namespace rush::ops
