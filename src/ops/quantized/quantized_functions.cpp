// The `quantized::` operators that are a float operator and an encoding for its result. PyTorch, too, does the
// arithmetic of the norms in floating point.

#include "ops/dispatch/define.h"
#include "ops/quantized/grids.h"

namespace rush::ops {
namespace {

constexpr std::string_view kResult = "float output_scale, int output_zero_point";

/// The float operator `name` as a table, with these further arguments.
template <typename... Rest>
Tensor tabulated(std::string_view name, const Tensor& x, const Encoding& result, const Rest&... rest) {
  return map_values(x, result, [&](const Tensor& reals) { return call(name, reals, rest...); });
}

/// The float operator `name` on the real numbers.
template <typename... Rest>
Tensor through_reals(std::string_view name, const Tensor& x, double scale, int64_t zero_point, const Rest&... rest) {
  return Encoding::of(x, scale, zero_point).quantize(call(name, dequantize(x), rest...));
}

void define_quantized_activations(Definitions& ops) {
  for (const std::string name : {"hardswish", "sigmoid"}) {
    ops.composite(
        fmt::format("quantized::{}(Tensor {}, {}) -> Tensor", name, name == "sigmoid" ? "qx" : "input", kResult),
        [name](const Tensor& x, double scale, int64_t zero) {
          return tabulated("aten::" + name, x, Encoding::of(x, scale, zero));
        });
  }
  // PyTorch ignores this `inplace`.
  ops.composite(
      fmt::format("quantized::leaky_relu(Tensor qx, Scalar negative_slope, bool inplace, {}) -> Tensor", kResult),
      [](const Tensor& x, const Value& slope, Unused, double scale, int64_t zero) {
        return tabulated("aten::leaky_relu", x, Encoding::of(x, scale, zero), slope);
      });
  ops.composite(
      fmt::format("quantized::elu(Tensor self, {}, Scalar alpha=1, Scalar scale=1, Scalar input_scale=1) -> Tensor",
                  kResult),
      [](const Tensor& x, double scale, int64_t zero, const Value& alpha, const Value& factor, const Value& inner) {
        return tabulated("aten::elu", x, Encoding::of(x, scale, zero), alpha, factor, inner);
      });
  ops.composite(fmt::format("quantized::celu(Tensor self, {}, Scalar alpha=1) -> Tensor", kResult),
                [](const Tensor& x, double scale, int64_t zero, const Value& alpha) {
                  return tabulated("aten::celu", x, Encoding::of(x, scale, zero), alpha);
                });
  ops.composite("quantized::relu6(Tensor qx, bool inplace=False) -> Tensor", [](const Tensor& x, bool in_place) {
    const Tensor y = tabulated("aten::clamp", x, Encoding::of(x), 0, 6);
    return in_place ? call("aten::copy_", x, y) : y;
  });
  ops.composite("quantized::clamp(Tensor qx, Scalar? min=None, Scalar? max=None) -> Tensor",
                [](const Tensor& x, const Value& min, const Value& max) {
                  return tabulated("aten::clamp", x, Encoding::of(x), min, max);
                });
  ops.composite("quantized::threshold(Tensor qx, Scalar threshold, Scalar value) -> Tensor",
                [](const Tensor& x, const Value& threshold, const Value& value) {
                  return tabulated("aten::threshold", x, Encoding::of(x), threshold, value);
                });
  ops.composite(fmt::format("quantized::prelu(Tensor qx, Tensor weight, {}) -> Tensor", kResult),
                [](const Tensor& x, const Tensor& weight, double scale, int64_t zero) {
                  return through_reals("aten::prelu", x, scale, zero, dequantize(weight));
                });
  ops.composite(fmt::format("quantized::softmax(Tensor qx, int dim, {}) -> Tensor", kResult),
                [](const Tensor& x, int64_t dim, double scale, int64_t zero) {
                  return through_reals("aten::softmax", x, scale, zero, dim);
                });
}

void define_quantized_norms(Definitions& ops) {
  for (const std::string_view name :
       {"aten::quantized_batch_norm", "quantized::batch_norm", "quantized::batch_norm1d", "quantized::batch_norm2d",
        "quantized::batch_norm3d", "quantized::batch_norm_relu", "quantized::batch_norm1d_relu",
        "quantized::batch_norm2d_relu", "quantized::batch_norm3d_relu"}) {
    ops.composite(
        fmt::format("{}(Tensor {}, Tensor? weight, Tensor? bias, Tensor mean, Tensor var, float eps, {}) -> Tensor",
                    name, name.starts_with("aten") ? "input" : "qx", kResult),
        [name](const Tensor& x, const Tensor& weight, const Tensor& bias, const Tensor& mean, const Tensor& variance,
               double eps, double scale, int64_t zero) {
          const Tensor y =
              call("aten::batch_norm", dequantize(x), weight, bias, mean, variance, false, 0.0, eps, false);
          return Encoding::of(x, scale, zero).quantize(name.ends_with("relu") ? relu(y) : y);
        });
  }
  constexpr std::string_view kAffine = "Tensor? weight, Tensor? bias, float eps";
  ops.composite(
      fmt::format("quantized::layer_norm(Tensor input, int[] normalized_shape, {}, {}) -> Tensor", kAffine, kResult),
      [](const Tensor& x, const Dims& shape, const Tensor& weight, const Tensor& bias, double eps, double scale,
         int64_t zero) { return through_reals("aten::layer_norm", x, scale, zero, shape, weight, bias, eps); });
  ops.composite(
      fmt::format("quantized::group_norm(Tensor input, int num_groups, {}, {}) -> Tensor", kAffine, kResult),
      [](const Tensor& x, int64_t groups, const Tensor& weight, const Tensor& bias, double eps, double scale,
         int64_t zero) { return through_reals("aten::group_norm", x, scale, zero, groups, weight, bias, eps); });
  ops.composite(fmt::format("quantized::instance_norm(Tensor input, {}, {}) -> Tensor", kAffine, kResult),
                [](const Tensor& x, const Tensor& weight, const Tensor& bias, double eps, double scale, int64_t zero) {
                  return through_reals("aten::group_norm", x, scale, zero, x.size(1), weight, bias, eps);
                });
}

}  // namespace

void define_quantized_functions(Definitions& ops) {
  define_quantized_activations(ops);
  define_quantized_norms(ops);
  ops.composite("quantized::matmul(Tensor qa, Tensor qb, float scale, int zero_point) -> Tensor",
                [](const Tensor& a, const Tensor& b, double scale, int64_t zero) {
                  return through_reals("aten::matmul", a, scale, zero, dequantize(b));
                });
  for (const int64_t rank : {1, 2, 3}) {
    const auto pool = [rank](const Tensor& x, const Dims& kernel, const Dims& stride, const Dims& padding,
                             const Dims& dilation, bool ceil_mode) {
      return call(fmt::format("aten::max_pool{}d", rank), x, kernel, stride, padding, dilation, ceil_mode);
    };
    ops.composite(fmt::format("aten::quantized_max_pool{0}d(Tensor self, int[{0}] kernel_size, int[{0}] stride=[], "
                              "int[{0}] padding=0, int[{0}] dilation=1, bool ceil_mode=False) -> Tensor",
                              rank),
                  pool);
    if (rank == 3) continue;
    ops.composite(fmt::format("quantized::max_pool{}d(Tensor qx, int[] kernel_size, int[] stride, int[] padding, "
                              "int[] dilation, bool ceil_mode) -> Tensor",
                              rank),
                  pool);
  }
}

}  // namespace rush::ops
