#include "ops/aten/nn/convolution_forms.h"

#include <algorithm>

#include "base/budget.h"
#include "base/function_ref.h"
#include "base/integers.h"
#include "ops/dispatch/define.h"

namespace rush::ops {
namespace {

/// Replaces dimension `dim` by two of the sizes `table`, whose entry `[i, j]` is the slice `source(i, j)`. A slice
/// that doesn't exist is zeros.
Tensor tabulate(const Tensor& x, int64_t dim, const Dims& table, FunctionRef<int64_t(int64_t, int64_t)> source) {
  const int64_t size = x.size(dim);
  Dims slices;
  for (int64_t i = 0, count = check_allocatable(table.product(), 3 * sizeof(int64_t)); i < count; ++i) {
    const int64_t slice = source(i / table[1], i % table[1]);
    slices.push_back(slice >= 0 && slice < size ? slice : size);
  }
  const Tensor padded = slices.contains(size) ? cat({x, zeros(x.sizes().with(dim, 1), x.dtype())}, dim) : x;
  const Tensor chosen = index_select(padded, dim, Tensor::from(std::vector(slices.begin(), slices.end())));
  return view(chosen, x.sizes().slice(0, dim) + table + x.sizes().slice(dim + 1));
}

/// A convolution with no dimensions to slide along.
Tensor grouped_linear(const Tensor& x, const Tensor& weight, const Tensor& bias, int64_t groups) {
  const Tensor rows = transpose(reshape(x, {x.size(0), groups, weight.size(1)}), 0, 1);
  const Tensor columns = transpose(reshape(weight, {groups, weight.size(0) / groups, weight.size(1)}), 1, 2);
  const Tensor y = flatten(transpose(matmul(rows, columns), 0, 1), 1);
  return bias.defined() ? y + bias : y;
}

/// A transposed convolution along one axis. The outputs whose positions leave the same remainder by the stride, a
/// phase, are an ordinary convolution of the input with some of the taps.
struct Phases {
  Phases(const kernels::Window& window, int64_t output_padding) {
    check(output_padding < std::max(window.stride, window.dilation),
          "the output padding {} must be less than the stride {} or the dilation {}", output_padding, window.stride,
          window.dilation);
    const int64_t reach = checked_mul(window.taps - 1, window.dilation);
    output = checked_add(checked_mul(window.input - 1, window.stride), reach) + 1 + output_padding - 2 * window.padding;
    check(output > 0, "the padding {} leaves no output for an input of size {}", window.padding, window.input);
    dilation = window.stride == 1 ? window.dilation : 1;
    const int64_t overhang = reach / window.stride;
    taps = overhang / dilation + 1;
    // Padding by the overhang gives all that the input reaches, of which the ends may be cropped or too short.
    const int64_t surplus = window.input + overhang - ceil_div(window.padding + output, window.stride);
    const int64_t saved = std::min({overhang, window.padding / window.stride, surplus});
    padding = overhang - saved;
    first = window.padding - saved * window.stride;
  }

  int64_t taps;
  int64_t dilation;
  int64_t padding;
  int64_t first;  ///< Where the result starts among the interleaved phases.
  int64_t output;
};

}  // namespace

Tensor plain_convolution(const Tensor& x, const Tensor& weight, const Tensor& bias, const Sliding& sliding,
                         int64_t groups) {
  const int64_t rank = x.dim() - 2;
  if (rank == 0) return grouped_linear(x, weight, bias, groups);
  if (rank <= 2 && compute_dtype(x.dtype()) == DType::Float32) {
    return call("rush::convolution", x, weight, sliding.stride, sliding.padding, sliding.dilation, groups, bias);
  }
  // One dimension fewer: its outputs join the batch, and its taps join the channels.
  const kernels::Window w = sliding.along(0, x, weight);
  const Tensor windows = tabulate(x, 2, {w.output, w.taps}, [&](int64_t output, int64_t tap) {
    return output * w.stride - w.padding + tap * w.dilation;
  });
  const Tensor y =
      plain_convolution(flatten(flatten(transpose(windows, 1, 2), 2, 3), 0, 1), flatten(weight, 1, 2), bias,
                        {sliding.stride.slice(1), sliding.padding.slice(1), sliding.dilation.slice(1)}, groups);
  return transpose(reshape(y, Dims{x.size(0), w.output} + y.sizes().slice(1)), 1, 2);
}

Tensor transposed_convolution(const Tensor& x, const Tensor& weight, const Tensor& bias, const Sliding& sliding,
                              const Dims& output_padding, int64_t groups, PlainConvolution plain) {
  const int64_t rank = x.dim() - 2;
  const int64_t inputs = weight.size(0) / groups;
  const int64_t outputs = weight.size(1);
  const int64_t channels = Dims{groups, sliding.stride.product(), outputs}.product();

  // The filters become `[group, phase..., output, input, tap...]`.
  Tensor filters = transpose(reshape(weight, Dims{groups, inputs} + weight.sizes().slice(1)), 1, 2);
  std::vector<Phases> axes;
  Sliding ordinary{Dims::filled(rank, 1)};
  for (int64_t d = 0; d < rank; ++d) {
    const kernels::Window w{x.size(d + 2),      0, weight.size(d + 2), sliding.stride[d], sliding.padding[d],
                            sliding.dilation[d]};
    const Phases& axis = axes.emplace_back(w, output_padding[d]);
    filters = tabulate(filters, 3 + 2 * d, {w.stride, axis.taps}, [&](int64_t phase, int64_t tap) {
      const int64_t distance = (axis.taps - 1 - tap) * axis.dilation * w.stride + phase;
      return distance % w.dilation == 0 ? distance / w.dilation : -1;
    });
    filters = movedim(filters, 3 + 2 * d, 1 + d);
    ordinary.padding.push_back(axis.padding);
    ordinary.dilation.push_back(axis.dilation);
  }
  const Tensor biases =
      bias.defined() ? flatten(expand(reshape(bias, {groups, 1, outputs}), {groups, sliding.stride.product(), outputs}))
                     : bias;
  const Tensor phases =
      plain(x, reshape(filters, Dims{channels} + filters.sizes().slice(rank + 2)), biases, ordinary, groups);

  // Each phase moves in behind its dimension of positions. The channels stay innermost, as the kernels want them.
  const Dims positions = phases.sizes().slice(2);
  Dims order{0};
  Dims sizes{x.size(0)};
  for (int64_t d = 0; d < rank; ++d) {
    order = order + Dims{rank + 3 + d, 2 + d};
    sizes.push_back(positions[d] * sliding.stride[d]);
  }
  const Tensor split = reshape(phases, Dims{x.size(0), groups} + sliding.stride + Dims{outputs} + positions);
  Tensor y = movedim(reshape(permute(split, order + Dims{1, rank + 2}), sizes + Dims{groups * outputs}), -1, 1);
  for (int64_t d = 0; d < rank; ++d) y = narrow(y, d + 2, axes[d].first, axes[d].output);
  return y;
}

}  // namespace rush::ops
