// Convolutions, and the gradients of their weights.
#include "backends/cuda/lowering/elementwise.h"
#include "backends/cuda/lowering/products.h"
#include "base/check.h"
#include "core/format.h"
#include "core/layout.h"
#include "ops/aten/nn/windows.h"
#include "rushlight/ops/functions.h"

namespace rush::cuda {
namespace {

using compiler::new_buffer;

TensorType channels_last(const Tensor& x) { return {x.dtype(), x.sizes(), channels_last_strides(x.sizes())}; }

/// A 1-d convolution's tensor as that of images with one row.
Tensor as_images(const Tensor& x) { return x.defined() && x.dim() == 3 ? unsqueeze(x, 2) : x; }

/// The three tensors of a convolution as images, and how the window slides.
struct Geometry {
  Geometry(const Program& program, const Instruction& call, const Tensor& input, const Tensor& filters,
           const Tensor& output)
      : x(as_images(input)), weight(as_images(filters)), y(as_images(output)) {
    const int64_t rank = input.dim() - 2;
    const ops::Sliding sliding = ops::Sliding::checked(
        rank, ops::unbox<Dims>(call["stride"]), ops::unbox<Dims>(call["padding"]), ops::unbox<Dims>(call["dilation"]));
    const auto axis = [&](int64_t dim) -> Convolution::Axis {
      const int64_t d = dim - 4 + rank;
      const auto of = [&](const Dims& values, int absent) { return d < 0 ? absent : static_cast<int>(values[d]); };
      return {size(x, dim),          size(y, dim),           size(weight, dim),
              of(sliding.stride, 1), of(sliding.padding, 0), of(sliding.dilation, 1)};
    };
    shape = {x.dtype(),  program.tf32() != Tf32::None,
             size(x, 0), size(x, 1),
             size(y, 1), static_cast<int>(call["groups"].to_int()),
             axis(2),    axis(3)};
  }

  static int size(const Tensor& t, int64_t dim) { return static_cast<int>(t.size(dim)); }

  /// Declares each axis's `input`, `taps`, `stride`, `padding` and `dilation`, and `x`'s `step` along it.
  void add_axes(Kernel& kernel) const {
    for (const auto& [name, axis, dim] : {std::tuple("row", shape.height, 2), {"column", shape.width, 3}}) {
      for (const auto& [field, value] : {std::pair("input", axis.input),
                                         {"taps", axis.taps},
                                         {"stride", axis.stride},
                                         {"padding", axis.padding},
                                         {"dilation", axis.dilation},
                                         {"step", static_cast<int>(x.stride(dim))}}) {
        kernel.integer(fmt::format("{}_{}", name, field), value);
      }
    }
  }

  Tensor x;
  Tensor weight;
  Tensor y;
  Convolution shape;
};

/// A thread for each output. It suits depthwise filters, whose sums are short, and takes any convolution.
void convolve_in_kernel(Program& program, const Geometry& geometry, const ops::Epilogue& epilogue) {
  const auto& [x, given_weight, y, shape] = geometry;
  // Neighbouring threads have neighbouring channels, so those lie innermost.
  const Dims& sizes = given_weight.sizes();
  const Tensor weight =
      compiler::is_constant(given_weight)
          ? program.pack(given_weight, {given_weight.dtype(), sizes, dense_strides(sizes, {2, 3, 1, 0})})
          : given_weight;
  Kernel kernel("convolution", y.sizes());
  kernel.array("y", y)
      .array("x", x, {x.stride(0), 0, 0, 0})
      .array("weight", weight, {0, weight.stride(0), 0, 0})
      .coordinate("channel", 1)
      .coordinate("row", 2)
      .coordinate("column", 3)
      .integer("inputs", weight.size(1))
      .integer("outputs", shape.outputs / shape.groups)
      .integer("channel_step", x.stride(1))
      .integer("weight_channel_step", weight.stride(1))
      .integer("weight_row_step", weight.stride(2))
      .integer("weight_column_step", weight.stride(3))
      .constant("kIsDepthwise", shape.groups == shape.inputs && shape.groups == shape.outputs ? 1 : 0);
  geometry.add_axes(kernel);
  kernel.code(R"(
  const auto* const first = x + (kIsDepthwise ? channel : channel / outputs * inputs) * channel_step;
  float value = 0;
  for (int i = 0; i < row_taps; ++i) {
    const unsigned down = unsigned(row) * row_stride - row_padding + unsigned(i) * row_dilation;
#pragma unroll 3
    for (int j = 0; j < column_taps; ++j) {
      const unsigned across = unsigned(column) * column_stride - column_padding + unsigned(j) * column_dilation;
      const bool is_inside = down < row_input && across < column_input;
      const auto* const pixel = first + (is_inside ? int(down) * row_step + int(across) * column_step : 0);
      const auto* const tap = weight + i * weight_row_step + j * weight_column_step;
      for (int c = 0; c < (kIsDepthwise ? 1 : inputs); ++c) {
        const float input = pixel[c * channel_step];
        value += (is_inside ? input : 0) * float(tap[c * weight_channel_step]);
      }
    }
  })");
  add_epilogue(kernel, epilogue);
  program.launch(kernel.code("  *y = value;"));
}

/// One that mixes the channels of each pixel is a product, for which cuBLASLt has epilogues.
bool convolve_in_library(Program& program, const Geometry& geometry, const ops::Epilogue& epilogue) {
  const Convolution& shape = geometry.shape;
  const Tensor& y = geometry.y;
  const Tensor x = for_library(program, geometry.x, channels_last(geometry.x));
  const Tensor weight = for_library(program, geometry.weight, channels_last(geometry.weight));
  const auto is_pointwise = [](const Convolution::Axis& axis) {
    return axis.taps == 1 && axis.stride == 1 && axis.padding == 0;
  };
  if (shape.groups == 1 && is_pointwise(shape.height) && is_pointwise(shape.width)) {
    const Tensor pixels = viewed(x, {x.numel() / shape.inputs, shape.inputs}, {shape.inputs, 1});
    const Tensor columns = viewed(weight, {shape.inputs, shape.outputs}, {1, shape.inputs});
    return multiply_in_library(program, {pixels, columns, channels_last(y), 1}, shape.allows_tf32, epilogue, y);
  }
  const auto prepare = [&](const LibraryEpilogue& fused) {
    return fused.is_empty() ? program.runtime().prepare(shape) : nullptr;
  };
  return lower_to_library(program, {x, weight, channels_last(y), 1}, prepare, epilogue, y);
}

void lower_convolution(Program& program, const Instruction& call);

/// As images: the outputs along the depth join the batch, and the taps along it join the channels.
void lower_volume_convolution(Program& program, const Instruction& call) {
  const Tensor& x = call["input"].tensor();
  const Tensor& weight = call["weight"].tensor();
  const Tensor& y = call.results[0];
  const ops::Sliding sliding = ops::Sliding::checked(
      3, ops::unbox<Dims>(call["stride"]), ops::unbox<Dims>(call["padding"]), ops::unbox<Dims>(call["dilation"]));
  const kernels::Window depth = sliding.along(0, x, weight);
  const auto new_images = [&](const Tensor& like, int64_t channels) {
    const Dims sizes{x.size(0) * depth.output, channels, like.size(3), like.size(4)};
    return new_buffer({like.dtype(), sizes, channels_last_strides(sizes)});
  };
  const auto as_volumes = [&](const Tensor& images) {
    const Dims& steps = images.strides();
    return viewed(images, y.sizes(), {depth.output * steps[0], steps[1], steps[0], steps[2], steps[3]});
  };

  const Tensor windows = new_images(x, x.size(1) * depth.taps);
  const Dims& steps = windows.strides();
  const Dims sizes{x.size(0), depth.output, x.size(1), depth.taps, x.size(3), x.size(4)};
  Kernel kernel("depth_windows", sizes);
  kernel.array("y", windows, {depth.output * steps[0], steps[0], depth.taps * steps[1], steps[1], steps[2], steps[3]})
      .array("x", x, {x.stride(0), 0, x.stride(1), 0, x.stride(3), x.stride(4)})
      .type("Y", x.dtype())
      .coordinate("output", 1)
      .coordinate("tap", 3)
      .integer("input", depth.input)
      .integer("stride", depth.stride)
      .integer("padding", depth.padding)
      .integer("dilation", depth.dilation)
      .integer("step", x.stride(2));
  program.launch(kernel.code(R"(
  const unsigned layer = unsigned(output) * stride - padding + unsigned(tap) * dilation;
  *y = layer < input ? x[int(layer) * step] : Y(0.0f);)"));

  const TensorType dense = TensorType::contiguous(weight.dtype(), weight.sizes());
  const Tensor filters = weight.is_contiguous() ? weight : for_library(program, weight, dense);
  const Dims flat_sizes = Dims{weight.size(0), weight.size(1) * depth.taps} + weight.sizes().slice(3);
  const ops::Sliding rest = sliding.without_first();
  Instruction flat = call;
  flat["input"] = windows;
  flat["weight"] = viewed(filters, flat_sizes, contiguous_strides(flat_sizes));
  flat["stride"] = rest.stride;
  flat["padding"] = rest.padding;
  flat["dilation"] = rest.dilation;
  if (call["residual"].is_tensor()) {
    flat["residual"] = new_images(y, y.size(1));
    copy(program, as_volumes(flat["residual"].tensor()), call["residual"].tensor());
  }
  flat.results = {new_images(y, y.size(1))};
  lower_convolution(program, flat);
  copy(program, y, as_volumes(flat.results[0]));
}

bool has_addressable_windows(const Instruction& call) {
  const Tensor& x = call["input"].tensor();
  if (x.dim() < 5) return true;
  return static_cast<double>(x.sizes().with(2, 1).product()) * call.results[0].size(2) *
             call["weight"].tensor().size(2) <=
         INT32_MAX;
}

void lower_convolution(Program& program, const Instruction& call) {
  if (call.results[0].dim() == 5) return lower_volume_convolution(program, call);
  const Geometry geometry(program, call, call["input"].tensor(), call["weight"].tensor(), call.results[0]);
  ops::Epilogue epilogue = epilogue_of(call, 1);
  for (Tensor* x : {&epilogue.bias, &epilogue.scale, &epilogue.residual}) *x = as_images(*x);
  program.count_flops(2.0 * geometry.y.numel() * geometry.weight.sizes().slice(1).product());
  const bool is_depthwise = geometry.shape.groups > 1 && geometry.weight.size(1) == 1;
  if (is_depthwise || !convolve_in_library(program, geometry, epilogue))
    convolve_in_kernel(program, geometry, epilogue);
}

void lower_weight_gradient(Program& program, const Instruction& call) {
  const Geometry geometry(program, call, call["input"].tensor(), call.results[0], call["output"].tensor());
  const auto& [x, weight, g, shape] = geometry;
  program.count_flops(2.0 * g.numel() * weight.sizes().slice(1).product());
  std::unique_ptr<LibraryCall> gradient = program.runtime().prepare_weight_gradient(shape);
  check<UnsupportedError>(gradient != nullptr, "cuDNN has no algorithm for the gradient of a {} weight", weight.type());
  const Tensor sums = new_buffer(channels_last(weight));
  program.call(std::move(gradient),
               {for_library(program, x, channels_last(x)), sums, for_library(program, g, channels_last(g))});
  copy(program, weight, sums);
}

constexpr Lowering kConvolutions[] = {{"convolution", lower_convolution, has_addressable_windows},
                                      {"convolution_weight_gradient", lower_weight_gradient}};

}  // namespace

std::span<const Lowering> convolution_lowerings() { return kConvolutions; }

}  // namespace rush::cuda
