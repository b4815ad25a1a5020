#include "ops/aten/nn/convolution_forms.h"

#include <algorithm>
#include <numeric>

#include "base/budget.h"
#include "base/context.h"
#include "base/function_ref.h"
#include "base/integers.h"
#include "kernels/convolution_methods.h"
#include "ops/aten/tensor/memory_format.h"
#include "ops/dispatch/define.h"
#include "ops/dispatch/taping.h"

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

/// One matrix product for each group, with a copy of every window. What lies innermost in that copy is what gives it
/// long runs: the channels if a group has enough of them, and otherwise the positions.
[[gnu::cold]] Tensor convolution_by_product(const Tensor& x, const Tensor& weight, const Tensor& bias,
                                            const Sliding& sliding, int64_t groups) {
  constexpr int64_t kFewestChannelsInARun = 8;
  const int64_t rank = x.dim() - 2;
  const int64_t outputs = weight.size(0) / groups;
  const bool by_pixels = weight.size(1) >= kFewestChannelsInARun;
  Dims positions;
  Dims margins;
  for (int64_t d = 0; d < rank; ++d) {
    positions.push_back(sliding.along(d, x, weight).output);
    margins = Dims::filled(2, sliding.padding[d]) + margins;
  }
  // It becomes `[batch, group, position..., channel, tap...]`.
  const Tensor grouped = call("aten::unflatten", x, 1, Dims{groups, weight.size(1)});
  Tensor windows = by_pixels ? call("aten::constant_pad_nd", movedim(grouped, 2, -1), Dims{0, 0} + margins)
                             : movedim(call("aten::constant_pad_nd", grouped, margins), 2, -1);
  if (by_pixels) windows = contiguous(windows);
  for (int64_t d = 0; d < rank; ++d) {
    const int64_t reach = (weight.size(d + 2) - 1) * sliding.dilation[d] + 1;
    windows = call("aten::slice", call("aten::unfold", windows, d + 2, reach, sliding.stride[d]), -1, 0, reach,
                   sliding.dilation[d]);
  }
  const int64_t depth = weight.sizes().slice(1).product();
  const Tensor rows = transpose(movedim(windows, rank + 2, -1), 0, 1);
  const Tensor filters = reshape(movedim(weight, 1, -1), {groups, outputs, depth});
  const Dims per_group = Dims{groups, outputs, x.size(0)} + positions;
  const int64_t count = per_group.slice(2).product();
  Tensor y;
  if (by_pixels) {
    y = transpose(matmul(reshape(rows, {groups, count, depth}), transpose(filters, 1, 2)), 1, 2);
  } else {
    const Dims taps_first = Dims{0} + Dims::range(rows.dim()).slice(rank + 2) + Dims::range(rank + 2).slice(1);
    y = matmul(filters, reshape(permute(rows, taps_first), {groups, depth, count}));
  }
  y = transpose(flatten(reshape(y, per_group), 0, 1), 0, 1);
  return bias.defined() ? y + reshape(bias, Dims{weight.size(0)} + Dims::filled(rank, 1)) : y;
}

/// One real convolution: the parts of each number are two channels, and each weight is the 2x2 matrix that multiplies
/// by it.
Tensor complex_convolution(const Tensor& x, const Tensor& weight, const Tensor& bias, const Sliding& sliding,
                           int64_t groups) {
  const Tensor real = call("aten::real", weight);
  const Tensor imag = call("aten::imag", weight);
  const Tensor blocks = stack({stack({real, -imag}, 2), stack({imag, real}, 2)}, 1);
  const Tensor parts = flatten(movedim(call("aten::view_as_real", x), -1, 2), 1, 2);
  const Tensor y =
      plain_convolution(parts, flatten(flatten(blocks, 2, 3), 0, 1),
                        bias.defined() ? flatten(call("aten::view_as_real", bias)) : bias, sliding, groups);
  const Tensor pairs = reshape(y, Dims{y.size(0), weight.size(0), 2} + y.sizes().slice(2));
  return call("aten::view_as_complex", contiguous(movedim(pairs, 2, -1)));
}

/// The window of a transposed convolution along spatial dimension `d`. PyTorch allows an empty output for an empty
/// batch and wherever it picks oneDNN, so here it is always allowed.
kernels::Window transposed_window(int64_t d, const Tensor& x, const Tensor& weight, const Sliding& sliding,
                                  int64_t output_padding) {
  kernels::Window w{x.size(d + 2), 0, weight.size(d + 2), sliding.stride[d], sliding.padding[d], sliding.dilation[d]};
  check(output_padding < std::max(w.stride, w.dilation),
        "the output padding {} must be less than the stride {} or the dilation {}", output_padding, w.stride,
        w.dilation);
  const int64_t reach = checked_mul(w.taps - 1, w.dilation);
  w.output = checked_add(checked_mul(w.input - 1, w.stride), reach) + 1 + output_padding - 2 * w.padding;
  check(w.output >= 0, "the padding {} leaves no output for an input of size {}", w.padding, w.input);
  return w;
}

bool is_depthwise_transposed(const Tensor& x, const Tensor& weight, int64_t groups) {
  return groups > 1 && weight.size(0) == groups && weight.size(1) == 1 && x.dim() <= 4;
}

/// A transposed convolution along one axis. The outputs whose positions leave the same remainder by the stride, a
/// phase, are an ordinary convolution of the input with some of the taps.
struct Phases {
  /// Neighbouring phases that read the same inputs, and so can share a convolution. Sharing one more widely would take
  /// taps of zero, which would carry a NaN or an infinity to outputs that don't depend on it.
  struct Run {
    int64_t first;
    int64_t count;
    int64_t taps;
    int64_t lag;  ///< How far the last input that a position reads is behind it.
  };

  /// Without `may_share`, each phase is a run of its own.
  Phases(const kernels::Window& transposed, bool may_share) : window(transposed) {
    const int64_t reach = (window.taps - 1) * window.dilation;
    dilation = window.dilation / std::gcd(window.stride, window.dilation);
    begin = window.padding / window.stride;
    end = ceil_div(window.padding + std::max<int64_t>(window.output, 1), window.stride);

    std::vector<Run> each(check_allocatable(window.stride, 2 * sizeof(Run)));
    for (int64_t distance = reach; distance >= 0; distance -= window.dilation) {
      Run& phase = each[distance % window.stride];
      ++phase.taps;
      phase.lag = distance / window.stride;
    }
    for (int64_t phase = 0; phase < window.stride; ++phase) {
      const Run& own = each[phase];
      const bool joins = !runs.empty() && runs.back().taps == own.taps && runs.back().lag == own.lag;
      if (!joins || (!may_share && own.taps > 0)) runs.push_back({phase, 0, own.taps, own.lag});
      ++runs.back().count;
    }
  }

  int64_t overhang(const Run& run) const { return (run.taps - 1) * dilation + run.lag; }
  /// The least padding with which the run's convolution covers the positions from `begin` to `end`.
  int64_t padding(const Run& run) const {
    return std::max({int64_t{0}, overhang(run) - begin, end - run.lag - window.input});
  }
  /// Which of the weight's taps is that of the run's convolution.
  int64_t tap(const Run& run, int64_t phase, int64_t position) const {
    return ((overhang(run) - position * dilation) * window.stride + run.first + phase) / window.dilation;
  }

  kernels::Window window;
  int64_t dilation;
  int64_t begin;  ///< The positions, within a phase, that the result needs.
  int64_t end;
  std::vector<Run> runs;
};

/// The results of these are `[batch, position, phase, ..., group, output]`, with a position and a phase for each axis.
/// The channels stay innermost, as the kernels want them.
struct Interleaver {
  /// All the phases of the axes that come after those for which a run is given.
  Tensor join(const std::vector<Phases::Run>& chosen) const {
    if (chosen.size() == axes.size()) return convolve(chosen);
    std::vector<Tensor> blocks;
    for (const Phases::Run& run : axes[chosen.size()].runs) {
      std::vector longer = chosen;
      longer.push_back(run);
      blocks.push_back(join(longer));
    }
    return blocks.size() == 1 ? blocks[0] : cat(blocks, 2 + 2 * chosen.size());
  }

  Tensor convolve(const std::vector<Phases::Run>& runs) const {
    const int64_t rank = axes.size();
    Dims counts;
    Dims order{0};
    Dims sizes{x.size(0)};
    for (int64_t d = 0; d < rank; ++d) {
      counts.push_back(runs[d].count);
      order = order + Dims{rank + 3 + d, 2 + d};
      sizes = sizes + Dims{axes[d].end - axes[d].begin, runs[d].count};
    }
    if (std::ranges::count(runs, 0, &Phases::Run::taps) > 0) return expand(untouched(), sizes + Dims{groups, outputs});

    const Tensor y = positions_of(runs, counts.product());
    const Tensor split = reshape(y, Dims{x.size(0), groups} + counts + Dims{outputs} + y.sizes().slice(2));
    return permute(split, order + Dims{1, rank + 2});
  }

  /// A convolution whose channels are `[group, phase..., output]`.
  Tensor positions_of(const std::vector<Phases::Run>& runs, int64_t phases) const {
    const int64_t rank = axes.size();
    // The filters become `[group, phase..., output, input, tap...]`.
    Tensor filters = transpose(reshape(weight, Dims{groups, weight.size(0) / groups} + weight.sizes().slice(1)), 1, 2);
    Sliding ordinary{Dims::filled(rank, 1)};
    for (int64_t d = 0; d < rank; ++d) {
      filters = tabulate(filters, 3 + 2 * d, {runs[d].count, runs[d].taps},
                         [&](int64_t phase, int64_t position) { return axes[d].tap(runs[d], phase, position); });
      filters = movedim(filters, 3 + 2 * d, 1 + d);
      ordinary.padding.push_back(axes[d].padding(runs[d]));
      ordinary.dilation.push_back(axes[d].dilation);
    }
    const Tensor biases =
        bias.defined() ? flatten(expand(reshape(bias, {groups, 1, outputs}), {groups, phases, outputs})) : bias;
    Tensor y = plain(x, flatten(filters, 0, rank + 1), biases, ordinary, groups);
    for (int64_t d = 0; d < rank; ++d) {
      const Phases& axis = axes[d];
      y = narrow(y, d + 2, axis.begin + ordinary.padding[d] - axis.overhang(runs[d]), axis.end - axis.begin);
    }
    return y;
  }

  /// What the positions that no tap reaches hold: the bias, as the convolution gives it.
  Tensor untouched() const {
    const Dims point = Dims::filled(axes.size(), 1);
    const Tensor y =
        plain(zeros(Dims{1, groups} + point, x.dtype()), zeros(Dims{groups * outputs, 1} + point, weight.dtype()), bias,
              {point, Dims::filled(axes.size(), 0), point}, groups);
    return reshape(y, {groups, outputs});
  }

  const Tensor& x;
  const Tensor& weight;
  const Tensor& bias;
  int64_t groups;
  int64_t outputs;  ///< In each group.
  PlainConvolution plain;
  std::vector<Phases> axes;
};

}  // namespace

Tensor without_first_axis(const Tensor& x, const kernels::Window& w) {
  const Tensor windows = tabulate(x, 2, {w.output, w.taps}, [&](int64_t output, int64_t tap) {
    return output * w.stride - w.padding + tap * w.dilation;
  });
  return flatten(flatten(transpose(windows, 1, 2), 2, 3), 0, 1);
}

Tensor plain_convolution(const Tensor& x, const Tensor& weight, const Tensor& bias, const Sliding& sliding,
                         int64_t groups) {
  const int64_t rank = x.dim() - 2;
  if (rank == 0) return grouped_linear(x, weight, bias, groups);
  if (x.dtype() == DType::Complex64 && x.numel() > 0 && weight.numel() > 0)
    return complex_convolution(x, weight, bias, sliding, groups);
  // The kernels for groups with few outputs take no window that reaches along all of a volume's axes.
  const auto is_flat = [&] { return weight.size(2) == 1 || weight.size(3) * weight.size(4) == 1; };
  const bool has_kernel =
      rank <= 2 || (rank == 3 && (is_flat() || weight.size(0) > kernels::kMostPlanarFilters * groups));
  if (has_kernel && compute_dtype(x.dtype()) == DType::Float32) {
    return call("rush::convolution", x, weight, sliding.stride, sliding.padding, sliding.dilation, groups, bias);
  }
  if (x.dtype() == DType::Float64 && x.numel() > 0 && weight.numel() > 0 && rank <= 3)
    return convolution_by_product(x, weight, bias, sliding, groups);
  const kernels::Window w = sliding.along(0, x, weight);
  const Tensor y =
      plain_convolution(without_first_axis(x, w), flatten(weight, 1, 2), bias, sliding.without_first(), groups);
  return transpose(reshape(y, Dims{x.size(0), w.output} + y.sizes().slice(1)), 1, 2);
}

Tensor transposed_convolution(const Tensor& x, const Tensor& weight, const Tensor& bias, const Sliding& sliding,
                              const Dims& output_padding, int64_t groups, PlainConvolution plain) {
  Tensor pixels = x;
  Interleaver interleaver{pixels, weight, bias, groups, weight.size(1), plain};
  // Sharing would give a depthwise convolution several outputs in each group, which its kernel doesn't take.
  constexpr int64_t kMostPhasesApart = 16;
  const auto is_short = [](int64_t stride) { return stride <= kMostPhasesApart; };
  const bool stays_depthwise = is_depthwise_transposed(x, weight, groups) &&
                               std::ranges::all_of(sliding.stride, is_short) && is_short(sliding.stride.product());
  Dims sizes{x.size(0)};
  for (int64_t d = 0; d < x.dim() - 2; ++d) {
    const kernels::Window w = transposed_window(d, x, weight, sliding, output_padding[d]);
    const Phases& axis = interleaver.axes.emplace_back(w, !stays_depthwise);
    sizes.push_back((axis.end - axis.begin) * w.stride);
  }
  // Each run is a convolution of its own, and each of those would turn the channels innermost.
  const bool has_runs = std::ranges::any_of(interleaver.axes, [](const Phases& axis) { return axis.runs.size() > 1; });
  if (has_runs && compute_dtype(x.dtype()) == DType::Float32 && !has_channels_innermost(x.type()))
    pixels = copy_as(x, channels_last(x.dtype(), x.sizes()));
  Tensor y = movedim(reshape(interleaver.join({}), sizes + Dims{groups * weight.size(1)}), -1, 1);
  for (int64_t d = 0; d < x.dim() - 2; ++d) {
    const kernels::Window& w = interleaver.axes[d].window;
    y = narrow(y, d + 2, w.padding % w.stride, w.output);
  }
  return y;
}

[[gnu::cold]] Tensor transposed_convolution(const Tensor& x, const Tensor& weight, const Tensor& bias,
                                            const Sliding& sliding, const Dims& output_padding, int64_t groups) {
  // The kernel that writes each phase in its place has no gradient, and no form for a device.
  const bool is_on_host = context().device == nullptr && x.storage()->device() == nullptr;
  const bool has_phases = std::ranges::count(sliding.stride, 1) < sliding.stride.size();
  if (!is_depthwise_transposed(x, weight, groups) || !has_phases || compute_dtype(x.dtype()) != DType::Float32 ||
      !is_on_host || autograd::must_tape({x, weight, bias}))
    return transposed_convolution(x, weight, bias, sliding, output_padding, groups, &plain_convolution);
  Dims sizes;
  for (int64_t d = 0; d < x.dim() - 2; ++d)
    sizes.push_back(transposed_window(d, x, weight, sliding, output_padding[d]).output);
  return call("rush::depthwise_transposed", x, weight, bias, sliding.stride, sliding.padding, sliding.dilation, sizes);
}

}  // namespace rush::ops
