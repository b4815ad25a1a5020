// The operators that gradients are written in where ordinary ones would be slow.

#include <cmath>

#include "base/context.h"
#include "core/storage.h"
#include "kernels/backward.h"
#include "kernels/filter_gradient.h"
#include "ops/aten/nn/convolution_forms.h"
#include "ops/aten/nn/images.h"
#include "ops/aten/nn/pool_axis.h"
#include "ops/aten/tensor/memory_format.h"
#include "ops/dispatch/define.h"
#include "ops/dispatch/elementwise.h"

namespace rush::ops {
namespace {

void prepare_gate(Step& step, const Tensor& x, const Tensor& values, std::optional<double> given_low,
                  std::optional<double> given_high) {
  const double low = given_low.value_or(NAN);
  const double high = given_high.value_or(NAN);
  const DType common = result_type({x, values});
  if (compute_dtype(common) != DType::Float32) {
    const auto pass = [=](auto v, auto g) { return v <= low || v >= high ? decltype(g)() : g; };
    return elementwise<Floats>(step, common, pass, x, values);
  }
  const auto apply = [=](const Lane* lanes, void* out, int64_t count) {
    const int64_t run = lanes[0].repeated || lanes[1].repeated ? 1 : count;
    const auto from = [&](int lane, int64_t i) { return lanes[lane].row().values + (lanes[lane].repeated ? 0 : i); };
    for (int64_t i = 0; i < count; i += run)
      kernels::gate(from(0, i), from(1, i), low, high, static_cast<float*>(out) + i, run);
  };
  const Value operands[] = {x, values};
  map_rows(step, common, operands, {DType::Float32, 1, apply});
}

/// A batch of images as the kernels take it, and vectors with a value for each of its channels.
struct ChannelRows {
  explicit ChannelRows(const Tensor& x) : channels(x.size(1)), rows(x.sizes().with(1, 1).product()), sizes(x.sizes()) {}

  TensorType layout() const { return channels_last(DType::Float32, sizes); }
  Operand image(Step& step, const Tensor& x) const { return step.input(x, layout()); }
  Operand vector(Step& step, const Tensor& x) const {
    return step.input(x, TensorType::contiguous(DType::Float32, {channels}));
  }

  int64_t channels;
  int64_t rows;
  Dims sizes;
};

void prepare_channel_sums(Step& step, const Tensor& a, const Tensor& a_centre, const Tensor& b,
                          const Tensor& b_centre) {
  const ChannelRows shape(a);
  const Operand sums = step.output(DType::Float32, {shape.channels});
  const Operand products = step.output(DType::Float32, {shape.channels});
  const Operand left = shape.image(step, a);
  const bool is_twice = a.storage() == b.storage() && a.offset() == b.offset() && a.type() == b.type();
  const Operand right = is_twice ? left : shape.image(step, b);
  step.run([=, centres = std::array{shape.vector(step, a_centre), shape.vector(step, b_centre)}](const Memory& m) {
    kernels::channel_sums({m.get<float>(left), m.get<float>(centres[0])},
                          {m.get<float>(right), m.get<float>(centres[1])}, shape.rows, shape.channels,
                          m.get<float>(sums), m.get<float>(products));
  });
}

void prepare_batch_norm_gradient(Step& step, const Tensor& x, const Tensor& g, const Tensor& mean, const Tensor& slope,
                                 const Tensor& offset, const Tensor& scale) {
  const ChannelRows shape(x);
  const Operand y = step.output({x.dtype(), shape.sizes, shape.layout().strides}, shape.layout());
  const std::array in{shape.image(step, x),      shape.vector(step, mean),   shape.image(step, g),
                      shape.vector(step, slope), shape.vector(step, offset), shape.vector(step, scale)};
  step.run([=](const Memory& m) {
    const auto at = [&](int i) { return m.get<float>(in[i]); };
    kernels::batch_norm_gradient({at(0), at(1)}, at(2), at(3), at(4), at(5), shape.rows, shape.channels,
                                 m.get<float>(y));
  });
}

/// Its results are the input's gradient, and the mean and the reciprocal of the deviation of each row.
void prepare_layer_norm_gradient(Step& step, const Tensor& g, const Tensor& x, int64_t rank, const Tensor& weight,
                                 double epsilon) {
  const Dims batch = x.sizes().slice(0, x.dim() - rank);
  const Operand y = step.output(x.dtype(), x.sizes(), DType::Float32);
  const Operand centres = step.output(DType::Float32, batch + Dims::filled(rank, 1));
  const Operand scales = step.output(DType::Float32, batch + Dims::filled(rank, 1));
  const std::array in{step.input(g, DType::Float32), step.input(x, DType::Float32), step.input(weight, DType::Float32)};
  step.run([=, rows = batch.product(), columns = x.sizes().slice(batch.size()).product()](const Memory& m) {
    kernels::layer_norm_gradient({m.get<float>(in[2]), nullptr, static_cast<float>(epsilon)}, m.get<float>(in[1]),
                                 m.get<float>(in[0]), rows, columns,
                                 {m.get<float>(y), m.get<float>(centres), m.get<float>(scales)});
  });
}

void prepare_max_pool_gradient(Step& step, const Tensor& g, const Tensor& x, const Dims& flat_rows,
                               const Dims& flat_columns) {
  check(x.dim() == 4, "the input {} must have 4 dimensions", x.sizes());
  const PoolAxis rows = PoolAxis::unflatten(flat_rows, x.size(2));
  const PoolAxis columns = PoolAxis::unflatten(flat_columns, x.size(3));
  const TensorType layout = channels_last(DType::Float32, x.sizes());
  const Operand y = step.output({x.dtype(), layout.sizes, layout.strides}, layout);
  const Operand image = step.input(x, layout);
  const Operand pooled =
      step.input(g, channels_last(DType::Float32, x.sizes().with(2, rows.spans.size()).with(3, columns.spans.size())));
  step.run([=, n = x.sizes()](const Memory& m) {
    kernels::max_pool_gradient({n[0], n[1], n[2], n[3], rows.spans, columns.spans, rows.dilation, columns.dilation},
                               m.get<float>(image), m.get<float>(pooled), m.get<float>(y));
  });
}

Tensor convolution_input_gradient(const Tensor& g, const Tensor& weight, const Dims& sizes, const Dims& stride,
                                  const Dims& padding, const Dims& dilation, int64_t groups) {
  check(sizes.size() == g.dim() && weight.dim() == g.dim(), "{}, {} and {} don't fit", g.sizes(), weight.sizes(),
        sizes);
  if (g.numel() == 0) return zeros(sizes, g.dtype());
  const Sliding sliding = Sliding::checked(g.dim() - 2, stride, padding, dilation);
  Dims unreached;
  for (int64_t d = 0; d < g.dim() - 2; ++d) {
    const int64_t reach = sliding.dilation[d] * (weight.size(d + 2) - 1) + 1;
    unreached.push_back((sizes[d + 2] + 2 * sliding.padding[d] - reach) % sliding.stride[d]);
  }
  return transposed_convolution(g, weight, {}, sliding, unreached, groups);
}

void prepare_weight_gradient(Step& step, const Tensor& g, const Tensor& x, const Dims& sizes, const Dims& stride,
                             const Dims& padding, const Dims& dilation, int64_t groups) {
  const int64_t rank = x.dim() - 2;
  check((rank == 1 || rank == 2) && sizes.size() == x.dim() && groups > 0 && sizes[0] % groups == 0 &&
            checked_mul(sizes[1], groups) == x.size(1),
        "the input {} and the weight {} don't fit", x.sizes(), sizes);
  const Tensor weight(Storage::symbolic(sizes.product()), TensorType::contiguous(DType::UInt8, sizes));
  const Sliding sliding = Sliding::checked(rank, stride, padding, dilation);
  const kernels::ConvolutionShape shape{x.size(0),
                                        x.size(1),
                                        sizes[0],
                                        groups,
                                        rank == 1 ? kernels::Window() : sliding.along(0, x, weight),
                                        sliding.along(rank - 1, x, weight),
                                        context().winograd};
  const Dims outputs =
      Dims{shape.batch, shape.out_channels} + Dims{shape.height.output, shape.width.output}.slice(2 - rank);
  const kernels::FilterGradient method(shape);
  const Dims spatial = Dims::range(x.dim()).slice(2);
  const auto laid = [](const Dims& all, const Dims& order) {
    return TensorType{DType::Float32, all, dense_strides(all, order)};
  };
  const bool depthwise = method.is_depthwise();
  const Operand y = step.output(TensorType::contiguous(x.dtype(), sizes),
                                laid(sizes, depthwise ? spatial + Dims{0, 1} : Dims{0} + spatial + Dims{1}));
  const Operand image = step.input(x, channels_last(DType::Float32, x.sizes()));
  const Operand given = step.input(g, channels_last(DType::Float32, outputs));
  const Operand scratch = step.scratch(method.scratch_size() * sizeof(float));
  step.flops = 2.0 * outputs.product() * sizes.slice(1).product();
  step.run([=](const Memory& m) {
    method.run(m.get<float>(image), m.get<float>(given), m.get<float>(y), m.get<float>(scratch));
  });
}

/// Without a kernel, it is a convolution of the input with the gradient, in which the batch is what gets summed over.
Tensor weight_gradient(const Tensor& g, const Tensor& x, const Dims& sizes, const Sliding& s, int64_t groups) {
  if (g.numel() == 0 || x.numel() == 0) return zeros(sizes, x.dtype());
  if (x.dim() <= 4 && compute_dtype(x.dtype()) == DType::Float32)
    return call("rush::convolution_weight_gradient", g, x, sizes, s.stride, s.padding, s.dilation, groups);
  if (x.dim() > 4) {
    const Tensor images =
        without_first_axis(x, {x.size(2), g.size(2), sizes[2], s.stride[0], s.padding[0], s.dilation[0]});
    const Dims flat = Dims{sizes[0], sizes[1] * sizes[2]} + sizes.slice(3);
    return reshape(weight_gradient(flatten(transpose(g, 1, 2), 0, 1), images, flat, s.without_first(), groups), sizes);
  }
  const Tensor images = flatten(transpose(call("aten::unflatten", x, 1, Dims{groups, sizes[1]}), 0, 2), 1, 2);
  const Tensor y = plain_convolution(images, transpose(g, 0, 1), {}, {s.dilation, s.padding, s.stride}, groups);
  Tensor filters = transpose(y, 0, 1);
  for (int64_t d = 2; d < x.dim(); ++d) filters = narrow(filters, d, 0, sizes[d]);
  return contiguous(filters);
}

/// `x` cropped, or filled up with zeros, along the dimensions after its channels.
Tensor with_positions(const Tensor& x, const Dims& sizes) {
  Dims pad;
  for (int64_t d = x.dim() - 1; d >= 2; --d) pad = std::move(pad) + Dims{0, sizes[d] - x.size(d)};
  return x.sizes() == sizes ? x : call("aten::constant_pad_nd", x, pad);
}

Tuple convolution_backward(const Tensor& g, const Tensor& x, const Tensor& weight, Unused, const Dims& stride,
                           const Dims& padding, const Dims& dilation, bool transposed, Unused, int64_t groups,
                           const std::vector<bool>& wanted) {
  check(x.dim() >= 3 && g.dim() == x.dim() && weight.dim() == x.dim() && g.size(0) == x.size(0) && groups > 0 &&
            (transposed ? x : g).size(1) == weight.size(0) && weight.size(0) % groups == 0 &&
            (transposed ? g : x).size(1) == checked_mul(weight.size(1), groups),
        "the gradient {}, the input {} and the weight {} don't fit", g.sizes(), x.sizes(), weight.sizes());
  check(wanted.size() == 3, "the output mask must have 3 flags, but it has {}", wanted.size());
  const Sliding sliding = Sliding::checked(x.dim() - 2, stride, padding, dilation);
  // A transposed convolution is the input's gradient of a plain one, so the input and the gradient change roles.
  Dims sizes = (transposed ? x : g).sizes();
  for (int64_t d = 2; d < x.dim(); ++d) sizes[d] = sliding.along(d - 2, transposed ? g : x, weight).output;
  check(transposed || sizes == g.sizes(), "the gradient is {}, but the convolution gives {}", g.sizes(), sizes);
  Tensor of_input;
  Tensor of_weight;
  if (wanted[0]) {
    of_input = transposed ? with_positions(plain_convolution(g, weight, {}, sliding, groups), x.sizes())
                          : convolution_input_gradient(g, weight, x.sizes(), stride, padding, dilation, groups);
    of_input = in_layout_of(x, of_input);
  }
  if (wanted[1]) {
    of_weight = transposed ? weight_gradient(with_positions(x, sizes), g, weight.sizes(), sliding, groups)
                           : weight_gradient(g, x, weight.sizes(), sliding, groups);
  }
  return {of_input, of_weight, wanted[2] ? sum(g, Dims{0} + Dims::range(g.dim()).slice(2)) : Tensor()};
}

}  // namespace

void define_backward_primitives(Definitions& ops) {
  ops.primitive("rush::gate(Tensor self, Tensor values, float? low, float? high) -> Tensor", prepare_gate);
  ops.primitive("rush::channel_sums(Tensor a, Tensor? a_centre, Tensor b, Tensor? b_centre) -> (Tensor, Tensor)",
                prepare_channel_sums);
  ops.primitive(
      "rush::batch_norm_gradient(Tensor input, Tensor output, Tensor mean, Tensor slope, Tensor offset, Tensor scale) "
      "-> Tensor",
      prepare_batch_norm_gradient);
  ops.primitive(
      "rush::layer_norm_gradient(Tensor output, Tensor input, int rank, Tensor? weight, float eps) -> (Tensor, Tensor, "
      "Tensor)",
      prepare_layer_norm_gradient);
  ops.primitive("rush::max_pool_gradient(Tensor output, Tensor input, int[] rows, int[] columns) -> Tensor",
                prepare_max_pool_gradient);
  constexpr std::string_view kSettings =
      "int[] size, int[] stride, int[] padding, int[] dilation, int groups) -> Tensor";
  ops.composite(fmt::format("rush::convolution_input_gradient(Tensor output, Tensor weight, {}", kSettings),
                convolution_input_gradient);
  ops.composite(fmt::format("rush::volume_weight_gradient(Tensor output, Tensor input, {}", kSettings),
                [](const Tensor& g, const Tensor& x, const Dims& sizes, const Dims& stride, const Dims& padding,
                   const Dims& dilation, int64_t groups) {
                  return weight_gradient(g, x, sizes, Sliding::checked(3, stride, padding, dilation), groups);
                });
  ops.primitive(fmt::format("rush::convolution_weight_gradient(Tensor output, Tensor input, {}", kSettings),
                prepare_weight_gradient);
  ops.composite(
      "aten::convolution_backward(Tensor grad_output, Tensor input, Tensor weight, SymInt[]? bias_sizes, "
      "SymInt[] stride, SymInt[] padding, SymInt[] dilation, bool transposed, SymInt[] output_padding, SymInt groups, "
      "bool[3] output_mask) -> (Tensor, Tensor, Tensor)",
      convolution_backward);
}

}  // namespace rush::ops
