// Making quantized tensors, and reading them.

#include "ops/dispatch/define.h"
#include "ops/quantized/grids.h"

namespace rush::ops {
namespace {

Tensor quantize_per_tensor(const Tensor& x, double scale, int64_t zero_point, DType dtype) {
  return Encoding{dtype, scale, zero_point}.quantize(x);
}

/// Reading the numbers is an operator of its own, so that a plan ends there only if they aren't constants.
Tensor quantize_by_tensors(const Tensor& x, const Tensor& scale, const Tensor& zero_point, DType dtype) {
  return quantize_per_tensor(x, call<double>("aten::item", scale),
                             call<int64_t>("aten::item", to(zero_point, DType::Int64)), dtype);
}

std::vector<Tensor> quantize_each(std::vector<Tensor> tensors, const Tensor& scales, const Tensor& zero_points,
                                  DType dtype) {
  for (size_t i = 0; i < tensors.size(); ++i) {
    tensors[i] = quantize_by_tensors(tensors[i], select(scales, 0, i), select(zero_points, 0, i), dtype);
  }
  return tensors;
}

Tensor quantize_to_fit(const Tensor& x, DType dtype, bool reduce_range) {
  if (dtype == DType::Float16) return to(x, dtype);
  check(dtype == DType::QUInt8 || dtype == DType::QInt8, "the dtype must be quint8, qint8 or float16, but it is {}",
        dtype);
  const auto grid = call<std::vector<Tensor>>("rush::quantize_dynamically", x, reduce_range)[1].to_vector<double>();
  return quantize_per_tensor(x, grid[0], static_cast<int64_t>(grid[1]) + range_of(dtype).least / (reduce_range ? 2 : 1),
                             dtype);
}

Value dequantize_all(const Value& value) {
  if (value.is_tensor()) return dequantize(value.tensor());
  return value.is_sequence() ? value.map_items(dequantize_all) : value;
}

const Quantization& channels_of(const Tensor& x) {
  const Quantization& quantization = quantization_of(x);
  check(quantization.axis.has_value(), "the tensor {} has one scale for all its channels", x.type());
  return quantization;
}

void define_readings(Definitions& ops) {
  ops.composite("aten::dequantize.self(Tensor self) -> Tensor", dequantize);
  ops.composite("aten::dequantize.tensors(Tensor[] tensors) -> Tensor[]", dequantize_all);
  ops.composite("aten::dequantize.any(Any tensors) -> Any", dequantize_all);
  ops.composite("aten::int_repr(Tensor self) -> Tensor", [](const Tensor& x) {
    quantization_of(x);
    return clone(integers_of(x));
  });
  ops.composite("aten::qscheme(Tensor self) -> int",
                [](const Tensor& x) { return static_cast<int64_t>(scheme_of(quantization_of(x))); });
  ops.composite("aten::q_scale(Tensor self) -> float", [](const Tensor& x) { return Encoding::of(x).scale; });
  ops.composite("aten::q_zero_point(Tensor self) -> int", [](const Tensor& x) { return Encoding::of(x).zero_point; });
  ops.composite("aten::q_per_channel_scales(Tensor self) -> Tensor",
                [](const Tensor& x) { return scales_of(channels_of(x)); });
  ops.composite("aten::q_per_channel_zero_points(Tensor self) -> Tensor",
                [](const Tensor& x) { return zero_points_of(channels_of(x)); });
  ops.composite("aten::q_per_channel_axis(Tensor self) -> int", [](const Tensor& x) { return *channels_of(x).axis; });
}

}  // namespace

void define_quantizers(Definitions& ops) {
  ops.composite("aten::quantize_per_tensor(Tensor self, float scale, int zero_point, ScalarType dtype) -> Tensor",
                quantize_per_tensor);
  ops.composite(
      "aten::quantize_per_tensor.tensor_qparams(Tensor self, Tensor scale, Tensor zero_point, ScalarType dtype) -> "
      "Tensor",
      quantize_by_tensors);
  ops.composite(
      "aten::quantize_per_tensor.tensors(Tensor[] tensors, Tensor scales, Tensor zero_points, ScalarType dtype) -> "
      "Tensor[]",
      quantize_each);
  ops.reader("aten::quantize_per_tensor_dynamic(Tensor self, ScalarType dtype, bool reduce_range) -> Tensor",
             quantize_to_fit);
  ops.reader(
      "aten::quantize_per_channel(Tensor self, Tensor scales, Tensor zero_points, int axis, ScalarType dtype) -> "
      "Tensor",
      [](const Tensor& x, const Tensor& scales, const Tensor& zero_points, int64_t axis, DType dtype) {
        return quantize(x, dtype, per_channel(scales, zero_points, axis));
      });
  ops.composite("aten::_make_per_tensor_quantized_tensor(Tensor self, float scale, int zero_point) -> Tensor",
                [](const Tensor& x, double scale, int64_t zero_point) {
                  return quantized_view(clone(x), per_tensor(scale, zero_point));
                });
  ops.reader(
      "aten::_make_per_channel_quantized_tensor(Tensor self, Tensor scale, Tensor zero_point, int axis) -> Tensor",
      [](const Tensor& x, const Tensor& scales, const Tensor& zero_points, int64_t axis) {
        return quantized_view(clone(x), per_channel(scales, zero_points, axis));
      });
  // Graph-mode dynamic quantization leaves this in front of the layers that it can't fuse.
  ops.reader("aten::_choose_qparams_per_tensor(Tensor self, bool reduce_range=False) -> (float, int)",
             [](const Tensor& x, bool reduce_range) {
               const Encoding chosen = Encoding::of(quantize_to_fit(x, DType::QUInt8, reduce_range));
               return Tuple{chosen.scale, chosen.zero_point};
             });
  define_readings(ops);
}

}  // namespace rush::ops
