// Pools, and operators that read between pixels.

#include "ops/aten/nn/filters.h"
#include "ops/aten/nn/pool_axis.h"
#include "ops/aten/tensor/memory_format.h"
#include "ops/autograd/formulas/common.h"
#include "ops/autograd/formulas/sampling.h"
#include "ops/dispatch/taping.h"

namespace rush::autograd {
namespace {

/// A linear map along one dimension, as the list of its weights.
class AxisMap {
 public:
  void add(int64_t output, int64_t input, double weight) {
    outputs_.push_back(output);
    inputs_.push_back(input);
    weights_.push_back(weight);
  }

  /// Applies its transpose. That dimension goes first, where the slices that are moved are long.
  Tensor spread(const Tensor& g, int64_t dim, int64_t size) const {
    const Tensor slices = index_select(movedim(g, dim, 0), 0, Tensor::from(outputs_));
    const Tensor weights = to(Tensor::from(weights_, Dims::filled(g.dim(), 1).with(0, slices.size(0))), g.dtype());
    const Tensor blank = zeros(slices.sizes().with(0, size), g.dtype());
    return movedim(call("aten::index_add", blank, 0, Tensor::from(inputs_), slices * weights), 0, dim);
  }

 private:
  std::vector<int64_t> outputs_;
  std::vector<int64_t> inputs_;
  std::vector<double> weights_;
};

Tensor of_averaged(const Tensor& g, int64_t dim, int64_t size, const ops::PoolAxis& axis) {
  if (axis.spans.size() == 1 && axis.spans[0].count == size) return g / axis.spans[0].divisor;
  AxisMap map;
  for (size_t output = 0; output < axis.spans.size(); ++output) {
    const kernels::PoolSpan& span = axis.spans[output];
    for (int64_t i = 0; i < span.count; ++i) map.add(output, span.first + i * axis.dilation, 1.0 / span.divisor);
  }
  return map.spread(g, dim, size);
}

Tensor of_average_pool(const Tensor& g, const Dims& sizes, const Dims& rows, const Dims& columns) {
  const Tensor of_rows = of_averaged(g, 2, sizes[2], ops::PoolAxis::unflatten(rows, sizes[2]));
  return of_averaged(of_rows, 3, sizes[3], ops::PoolAxis::unflatten(columns, sizes[3]));
}

/// For a pool of the last dimensions of `x`, one for each axis.
Tensor average_pool_backward(const Tensor& g, const Tensor& x, const std::vector<ops::PoolAxis>& axes) {
  const int64_t first = x.dim() - std::ssize(axes);
  Dims sizes = x.sizes().slice(0, first);
  for (const ops::PoolAxis& axis : axes) sizes.push_back(std::ssize(axis.spans));
  check(g.sizes() == sizes, "the gradient is {}, but the pool gives {}", g.sizes(), sizes);
  Tensor spread = to(g, ops::compute_dtype(g.dtype()));
  for (int64_t d = first; d < x.dim(); ++d) spread = of_averaged(spread, d, x.size(d), axes[d - first]);
  return ops::copy_as(tied_to(x, spread), ops::image_like(x.type(), x.sizes()));
}

/// `places` counts within the last `rank` dimensions.
Tensor max_pool_backward(const Tensor& g, const Tensor& x, const Tensor& places, int64_t rank) {
  check(x.dim() > rank && g.dim() == x.dim() && places.sizes() == g.sizes(),
        "the gradient {} and the indices {} don't suit the input {}", g.sizes(), places.sizes(), x.sizes());
  const int64_t first = x.dim() - rank;
  const Tensor blank = zeros(x.sizes().slice(0, first) + Dims{x.sizes().slice(first).product()}, g.dtype());
  return tied_to(x,
                 view(call("aten::scatter_add", blank, first, flatten(places, first), flatten(g, first)), x.sizes()));
}

Tensor of_max_pool(const Tensor& g, const Tensor& x, const Dims& rows, const Dims& columns) {
  if (g.dtype() != DType::Float64) return call("rush::max_pool_gradient", g, x, rows, columns);
  return max_pool_backward(g, x, call("rush::max_pool_indices", x, std::vector{rows, columns}), 2);
}

/// The gradient of that in turn picks from the places that held the largest values.
Tensor of_max_pool_gradient(const Tensor& g, const Tensor& x, const Dims& rows, const Dims& columns) {
  const Tensor places = call("rush::max_pool_indices", x, std::vector{rows, columns});
  return reshape(gather(flatten(g, 2), 2, flatten(places, 2)), places.sizes());
}

template <typename T>
AxisMap map_of_filter(const ops::Resizing& axis, ops::Filter filter) {
  AxisMap map;
  const ops::FilterTable<T> table = ops::filter_table<T>(axis, filter);
  for (int64_t output = 0; output < axis.output; ++output) {
    for (const auto& tap : table[output]) map.add(output, tap.offset, tap.weight);
  }
  return map;
}

Tensor of_resampled(const Tensor& g, const Dims& sizes, int64_t dim, std::optional<double> factor, bool align_corners,
                    int64_t filter) {
  const auto map_of = g.dtype() == DType::Float64 ? map_of_filter<double> : map_of_filter<float>;
  return map_of({sizes[dim], g.size(dim), factor, align_corners}, static_cast<ops::Filter>(filter))
      .spread(g, dim, sizes[dim]);
}

Tensor of_nearest(const Tensor& g, const Dims& sizes, int64_t dim, std::optional<double> factor, bool centred,
                  bool precise) {
  const auto choose = precise ? ops::nearest_inputs<double> : ops::nearest_inputs<float>;
  const std::vector<int64_t> inputs = choose({sizes[dim], g.size(dim), factor}, centred);
  AxisMap map;
  for (size_t output = 0; output < inputs.size(); ++output) map.add(output, inputs[output], 1);
  return map.spread(g, dim, sizes[dim]);
}

/// A region's weights are those of its rows times those of its columns. Aligning an identity matrix reveals either.
Tensor of_aligned(const Tensor& g, const Dims& sizes, const Tensor& regions, double scale, int64_t samples,
                  bool aligned) {
  const auto weights_along = [&](int64_t dim, int64_t from, int64_t until) {
    const Tensor zero = zeros({regions.size(0)}, g.dtype());
    const Tensor strips = stack({zero, zero, select(regions, 1, from), zero + 1 / scale, select(regions, 1, until)}, 1);
    const Tensor identity = view(call("aten::eye", sizes[dim], kw("dtype", g.dtype())), {1, sizes[dim], sizes[dim], 1});
    return squeeze(call("torchvision::roi_align", identity, strips, scale, g.size(dim), 1, samples, aligned), 3);
  };
  const Tensor rows = weights_along(2, 2, 4);
  const Tensor columns = weights_along(3, 1, 3);
  std::vector<Tensor> images;
  for (int64_t image = 0; image < sizes[0]; ++image) {
    const Tensor own = flatten(call("aten::nonzero", eq(to(select(regions, 1, 0), DType::Int64), image)));
    const std::vector factors{index_select(g, 0, own), index_select(columns, 0, own), index_select(rows, 0, own)};
    images.push_back(call("aten::einsum", "rcij,rwj,rhi->chw", factors));
  }
  return images.empty() ? flat(g) : stack(images);
}

}  // namespace

void define_resampling_formulas(Rules& rules) {
  const auto is_max = [](ops::Args args) { return args.back().to_bool(); };
  rules.primitive("rush::pool",
                  {Formula("self: grad self rows columns", of_max_pool).only_if(is_max),
                   Formula("self: grad self.shape rows columns", of_average_pool).only_if(std::not_fn(is_max))});
  rules.primitive("rush::max_pool_gradient",
                  {{"output: grad input rows columns", of_max_pool_gradient}, {"input: grad", flat}});
  rules.primitive("rush::resample", {{"self: grad self.shape dim factor align_corners filter", of_resampled}});
  rules.primitive("rush::resample_nearest", {{"self: grad self.shape dim factor centred precise", of_nearest}});
  rules.stand_in("rush::sample", sample_by_gathering);
  // As in torchvision, the regions count as given.
  rules.primitive("torchvision::roi_align",
                  {{"input: grad input.shape rois spatial_scale sampling_ratio aligned", of_aligned},
                   {"rois: grad", [](const Tensor&) { return Value(); }}});
}

void define_pool_backwards(ops::Definitions& ops) {
  using ops::Unused;
  for (const int64_t rank : {2, 3}) {
    ops.composite(
        fmt::format(
            "aten::avg_pool{0}d_backward(Tensor grad_output, Tensor self, int[{0}] kernel_size, int[{0}] stride, "
            "int[{0}] padding, bool ceil_mode, bool count_include_pad, int? divisor_override) -> Tensor",
            rank),
        [rank](const Tensor& g, const Tensor& x, const Dims& kernel, const Dims& stride, const Dims& padding,
               bool ceil_mode, bool count_padding, std::optional<int64_t> divisor) {
          return average_pool_backward(
              g, x, ops::averaging_axes(x, rank, kernel, stride, padding, ceil_mode, count_padding, divisor));
        });
    ops.composite(fmt::format("aten::_adaptive_avg_pool{}d_backward(Tensor grad_output, Tensor self) -> Tensor", rank),
                  [rank](const Tensor& g, const Tensor& x) {
                    check(g.dim() > rank, "the gradient {} must have more than {} dimensions", g.sizes(), rank);
                    return average_pool_backward(g, x, ops::adaptive_axes(x, rank, g.sizes().slice(g.dim() - rank)));
                  });
    ops.composite(
        fmt::format("aten::max_pool{0}d_with_indices_backward(Tensor grad_output, Tensor self, int[{0}] kernel_size, "
                    "int[{0}] stride, int[{0}] padding, int[{0}] dilation, bool ceil_mode, Tensor indices) -> Tensor",
                    rank),
        [rank](const Tensor& g, const Tensor& x, Unused, Unused, Unused, Unused, Unused, const Tensor& places) {
          return max_pool_backward(g, x, places, rank);
        });
    ops.composite(
        fmt::format("aten::adaptive_max_pool{}d_backward(Tensor grad_output, Tensor self, Tensor indices) -> Tensor",
                    rank),
        [rank](const Tensor& g, const Tensor& x, const Tensor& places) {
          return max_pool_backward(g, x, places, rank);
        });
  }
}

}  // namespace rush::autograd
