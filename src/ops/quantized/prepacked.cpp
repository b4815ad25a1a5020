// The operators in files from `optimize_for_mobile`. Each is a plain layer and a clamp, which a plan fuses as it would
// any others.

#include "formats/op_contexts.h"
#include "ops/aten/nn/images.h"
#include "ops/dispatch/define.h"

namespace rush::ops {
namespace {

void expect_context(const Value& layer, std::string_view class_name) {
  if (!io::is_op_context(layer) || layer.tuple().names()->type != class_name)
    fail("expected a {}, but got {}", unqualified(class_name), describe(layer));
}

Tensor clamp_output(const Tensor& y, const Value& layer) {
  const Value& least = layer["output_min"];
  const Value& most = layer["output_max"];
  return least.is_none() && most.is_none() ? y : clamp(y, least, most);
}

Tensor run_linear_context(const Tensor& x, const Value& layer) {
  expect_context(layer, io::kLinearContext);
  return clamp_output(call("aten::linear", x, layer["weight"], layer["bias"]), layer);
}

Tensor run_convolution_context(const Tensor& x, const Value& layer, bool transposed) {
  expect_context(layer, transposed ? io::kTransposedContext : io::kConvolutionContext);
  check(x.dim() == 4, "the input {} must have 4 dimensions", x.sizes());
  const Tensor y =
      call("aten::convolution", x, layer["weight"], layer["bias"], layer["stride"], layer["padding"], layer["dilation"],
           transposed, transposed ? layer["output_padding"] : Value(Dims{0, 0}), layer["groups"]);
  // Unlike a plain convolution's, the layout of the result doesn't depend on that of the weight.
  return in_layout_of(x, clamp_output(y, layer));
}

void define_prepack(Definitions& ops, std::string_view layer, std::string_view parameters,
                    std::string_view class_name) {
  ops.untyped(Operator::Kind::Composite,
              fmt::format("prepacked::{}_clamp_prepack(Tensor W, {}, Scalar? output_min=None, Scalar? output_max=None) "
                          "-> {}",
                          layer, parameters, class_name),
              [class_name](Args args) { return io::make_op_context(class_name, args); });
}

}  // namespace

void define_prepacked(Definitions& ops) {
  define_prepack(ops, "linear", "Tensor? B=None", io::kLinearContext);
  define_prepack(ops, "conv2d", "Tensor? B, int[2] stride, int[2] padding, int[2] dilation, int groups",
                 io::kConvolutionContext);
  define_prepack(ops, "conv2d_transpose",
                 "Tensor? B, int[2] stride, int[2] padding, int[2] output_padding, int[2] dilation, int groups",
                 io::kTransposedContext);
  ops.composite("prepacked::linear_clamp_run(Tensor X, Any W_prepack) -> Tensor", run_linear_context);
  ops.composite("prepacked::conv2d_clamp_run(Tensor X, Any W_prepack) -> Tensor",
                [](const Tensor& x, const Value& layer) { return run_convolution_context(x, layer, false); });
  ops.composite("prepacked::conv2d_transpose_clamp_run(Tensor X, Any W_prepack) -> Tensor",
                [](const Tensor& x, const Value& layer) { return run_convolution_context(x, layer, true); });
}

}  // namespace rush::ops
