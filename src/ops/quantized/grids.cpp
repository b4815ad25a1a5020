#include "ops/quantized/grids.h"

#include <numeric>

#include "core/view.h"
#include "ops/aten/nn/images.h"
#include "ops/dispatch/define.h"

namespace rush::ops {
namespace {

Tensor bits_as(const Tensor& x, DType dtype) { return view_of(x, {dtype, x.sizes(), x.strides()}, x.offset()); }

/// All 256 bytes, counting on from `first`.
Tensor every_byte(uint8_t first) {
  std::vector<uint8_t> bytes(256);
  std::iota(bytes.begin(), bytes.end(), first);
  return Tensor::from(bytes);
}

/// One number for each channel, shaped to broadcast.
Tensor along_axis(const Tensor& numbers, const Quantization& quantization, int64_t rank, DType dtype) {
  const Dims sizes = quantization.axis ? Dims::filled(rank, 1).with(*quantization.axis, numbers.numel()) : Dims();
  return view(numbers.dense_copy(dtype), sizes);
}

}  // namespace

Value box(const kernels::Grid& grid) { return Tuple{double{grid.scale}, grid.zero_point, grid.low, grid.high}; }

kernels::Grid Unbox<kernels::Grid>::from(const Value* v) {
  const auto byte = [&](int64_t i) -> int32_t { return static_cast<uint8_t>((*v)[i].to_int()); };
  return {static_cast<float>((*v)[0].to_float()), byte(1), byte(2), byte(3)};
}

Encoding Encoding::of(const Tensor& x) {
  const Quantization& quantization = quantization_of(x);
  check<UnsupportedError>(!quantization.axis, "the tensor {} has a scale for each channel, where one for all is needed",
                          x.type());
  return {x.dtype(), quantization.scales[0], quantization.zero_points[0]};
}

Encoding Encoding::of(const Tensor& x, double scale, int64_t zero_point) { return {of(x).dtype, scale, zero_point}; }

kernels::Grid Encoding::grid(bool relu) const {
  check<UnsupportedError>(dtype != DType::QInt32, "qint32 tensors are unsupported here. Use quint8 or qint8");
  const auto zero = static_cast<int32_t>(zero_point - range_of(dtype).least);
  return {static_cast<float>(scale), zero, relu ? zero : 0};
}

Tensor Encoding::from_unsigned_bytes(const Tensor& bytes) const {
  return quantized_view(dtype == DType::QUInt8 ? bytes : flip_sign_bit(bytes, DType::Int8),
                        per_tensor(scale, zero_point));
}

Tensor Encoding::quantize(const Tensor& reals) const {
  return ops::quantize(reals, dtype, per_tensor(scale, zero_point));
}

Tensor flip_sign_bit(const Tensor& x, DType result) {
  return bits_as(call("rush::look_up", bits_as(x, DType::UInt8), every_byte(128)), result);
}

Tensor unsigned_bytes(const Tensor& x) {
  return x.dtype() == DType::QInt8 ? flip_sign_bit(x, DType::UInt8) : integers_of(x);
}

Tensor quantize(const Tensor& reals, DType dtype, std::shared_ptr<const Quantization> quantization) {
  check(reals.dtype() == DType::Float32, "only a float32 tensor can be quantized, but this is {}", reals.type());
  check_quantization({dtype, reals.sizes(), {}, quantization});
  if (!quantization->axis && dtype != DType::QInt32) {
    const Encoding encoding{dtype, quantization->scales[0], quantization->zero_points[0]};
    return encoding.from_unsigned_bytes(call("rush::quantize", reals, box(encoding.grid())));
  }
  const auto spread = [&](const Tensor& numbers, DType as) {
    return along_axis(numbers, *quantization, reals.dim(), as);
  };
  const Tensor steps = reals * reciprocal(spread(scales_of(*quantization), DType::Float32));
  const bool floating = scheme_of(*quantization) == QScheme::PerChannelFloat;
  const Tensor zero = spread(zero_points_of(*quantization), floating ? DType::Float32 : DType::Float64);
  const Tensor whole =
      floating ? call("aten::round", steps + zero) : to(call("aten::round", steps), DType::Float64) + zero;
  const auto [least, most] = range_of(dtype);
  return quantized_view(in_layout_of(reals, to(clamp(whole, least, most), stored_dtype(dtype))),
                        std::move(quantization));
}

Tensor dequantize(const Tensor& x) {
  if (!is_quantized(x.dtype())) return to(x, DType::Float32);
  const Quantization& quantization = quantization_of(x);
  if (!quantization.axis && x.dtype() != DType::QInt32) {
    return call("rush::dequantize", unsigned_bytes(x), box(Encoding::of(x).grid()));
  }
  const auto spread = [&](const Tensor& numbers) { return along_axis(numbers, quantization, x.dim(), DType::Float64); };
  const Tensor steps = to(integers_of(x), DType::Float64) - spread(zero_points_of(quantization));
  return in_layout_of(x, to(steps * spread(scales_of(quantization)), DType::Float32));
}

Tensor map_values(const Tensor& x, const Encoding& result, FunctionRef<Tensor(const Tensor&)> function) {
  if (size_of(Encoding::of(x).dtype) > 1 || size_of(result.dtype) > 1) return result.quantize(function(dequantize(x)));
  const Tensor arguments = quantized_view(bits_as(every_byte(0), stored_dtype(x.dtype())), x.type().quantization);
  const Tensor table = result.quantize(function(dequantize(arguments)));
  const Tensor bytes = call("rush::look_up", bits_as(x, DType::UInt8), bits_as(table, DType::UInt8));
  return quantized_view(bits_as(bytes, stored_dtype(result.dtype)), table.type().quantization);
}

Tensor recode(const Tensor& x, const Encoding& result) {
  return Encoding::of(x) == result ? x : map_values(x, result, [](const Tensor& reals) { return reals; });
}

}  // namespace rush::ops
