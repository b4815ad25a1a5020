#include "ops/aten/nn/pool_axis.h"

#include <algorithm>

#include "base/budget.h"
#include "base/check.h"
#include "base/integers.h"
#include "core/format.h"
#include "ops/aten/nn/windows.h"
#include "rushlight/core/value.h"

namespace rush::ops {
namespace {

using kernels::PoolSpan;

Dims spatial_sizes(const Tensor& x, int64_t rank) {
  check(x.dim() == rank + 1 || x.dim() == rank + 2, "the input {} must have {} or {} dimensions", x.sizes(), rank + 1,
        rank + 2);
  Dims sizes = x.sizes().slice(x.dim() - rank);
  check(!sizes.contains(0), "the input {} has no positions", x.sizes());
  return sizes;
}

}  // namespace

Dims PoolAxis::flatten() const {
  Dims flat{dilation};
  for (const PoolSpan& span : spans) flat = std::move(flat) + Dims{span.first, span.count, span.divisor};
  return flat;
}

PoolAxis PoolAxis::unflatten(const Dims& flat, int64_t size) {
  PoolAxis axis{flat.empty() ? 1 : flat[0]};
  for (int64_t i = 1; i + 2 < flat.size(); i += 3) {
    const PoolSpan& span = axis.spans.emplace_back(PoolSpan{flat[i], flat[i + 1], flat[i + 2]});
    const bool inside =
        span.count > 0 && span.first >= 0 && checked_add(span.first, checked_mul(span.count - 1, axis.dilation)) < size;
    check(axis.dilation > 0 && span.divisor != 0 && (span.count == 0 || inside), "a window lies outside the input");
  }
  return axis;
}

PoolAxis PoolAxis::identity(int64_t size) {
  PoolAxis axis;
  for (int64_t i = 0; i < size; ++i) axis.spans.push_back({i, 1, 1});
  return axis;
}

bool PoolAxis::keeps_positions(int64_t size) const {
  return std::ssize(spans) == size && std::ranges::all_of(spans, [&](const PoolSpan& span) {
           return span.first == &span - spans.data() && span.count == 1 && span.divisor == spans[0].divisor;
         });
}

// What a span takes, with its copy in a list of arguments.
constexpr int64_t kSpanSize = sizeof(kernels::PoolSpan) + 3 * sizeof(Value);

std::vector<PoolAxis> sliding_axes(const Tensor& x, int64_t rank, const Dims& kernel, const Dims& stride,
                                   const Dims& padding, const Dims& dilation, bool ceil_mode, bool count_padding) {
  const Dims sizes = spatial_sizes(x, rank);
  std::vector<PoolAxis> axes;
  for (int64_t d = 0; d < rank; ++d) {
    const kernels::Window w =
        slide({sizes[d], 0, per_dimension(kernel, rank, "kernel size", 1)[d],
               per_dimension(stride.empty() ? kernel : stride, rank, "stride", 1)[d],
               per_dimension(padding, rank, "padding", 0)[d], per_dimension(dilation, rank, "dilation", 1)[d]},
              ceil_mode);
    check(w.padding <= (w.dilation * (w.taps - 1) + 1) / 2, "the padding {} is more than half of the kernel size {}",
          padding, kernel);
    PoolAxis& axis = axes.emplace_back(PoolAxis{w.dilation});
    axis.spans.reserve(check_allocatable(w.output, kSpanSize));
    for (int64_t start = -w.padding; axis.spans.size() < w.output; start += w.stride) {
      const int64_t skipped = start < 0 ? ceil_div(-start, w.dilation) : 0;
      const int64_t count = std::max<int64_t>(std::min(w.taps, ceil_div(w.input - start, w.dilation)) - skipped, 0);
      const int64_t divisor = count_padding ? std::min(w.taps, w.input + w.padding - start) : count;
      axis.spans.push_back({start + skipped * w.dilation, count, std::max<int64_t>(divisor, 1)});
    }
  }
  return axes;
}

std::vector<PoolAxis> averaging_axes(const Tensor& x, int64_t rank, const Dims& kernel, const Dims& stride,
                                     const Dims& padding, bool ceil_mode, bool count_padding,
                                     std::optional<int64_t> divisor) {
  std::vector<PoolAxis> axes = sliding_axes(x, rank, kernel, stride, padding, {1}, ceil_mode, count_padding);
  check(divisor != 0, "the divisor can't be 0");
  for (int64_t d = 0; divisor && d < rank; ++d) {
    for (kernels::PoolSpan& span : axes[d].spans) span.divisor = d == 0 ? *divisor : 1;
  }
  return axes;
}

std::vector<PoolAxis> adaptive_axes(const Tensor& x, int64_t rank, const Dims& output_size) {
  const Dims sizes = spatial_sizes(x, rank);
  const Dims outputs = per_dimension(output_size, rank, "output size", 0);
  std::vector<PoolAxis> axes(rank);
  for (int64_t d = 0; d < rank; ++d) {
    axes[d].spans.reserve(check_allocatable(outputs[d], kSpanSize));
    for (int64_t i = 0; i < outputs[d]; ++i) {
      const int64_t first = checked_mul(i, sizes[d]) / outputs[d];
      const int64_t count = ceil_div(checked_mul(i + 1, sizes[d]), outputs[d]) - first;
      axes[d].spans.push_back({first, count, count});
    }
  }
  return axes;
}

}  // namespace rush::ops
