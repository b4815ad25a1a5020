#include "core/quantization.h"

#include "base/check.h"
#include "core/format.h"
#include "core/view.h"

namespace rush {

QScheme scheme_of(const Quantization& quantization) {
  if (!quantization.axis) return QScheme::PerTensor;
  return quantization.float_zero_points.empty() ? QScheme::PerChannel : QScheme::PerChannelFloat;
}

std::shared_ptr<const Quantization> per_tensor(double scale, int64_t zero_point) {
  return std::make_shared<const Quantization>(Quantization{{scale}, {zero_point}});
}

std::shared_ptr<const Quantization> per_channel(const Tensor& scales, const Tensor& zero_points, int64_t axis) {
  check(scales.dim() == 1 && zero_points.sizes() == scales.sizes(),
        "the scales {} and the zero points {} must be vectors of one length", scales.sizes(), zero_points.sizes());
  Quantization result{.scales = scales.to_vector<double>(), .axis = axis};
  if (is_floating(zero_points.dtype())) {
    result.float_zero_points = zero_points.to_vector<double>();
  } else {
    result.zero_points = zero_points.to_vector<int64_t>();
  }
  return std::make_shared<const Quantization>(std::move(result));
}

DType stored_dtype(DType dtype) {
  if (!is_quantized(dtype)) return dtype;
  return dtype == DType::QUInt8 ? DType::UInt8 : dtype == DType::QInt8 ? DType::Int8 : DType::Int32;
}

IntegerRange range_of(DType dtype) {
  check(is_quantized(dtype), "the dtype must be quint8, qint8 or qint32, but it is {}", dtype);
  if (dtype == DType::QInt32) return {INT32_MIN, INT32_MAX};
  return dtype == DType::QUInt8 ? IntegerRange{0, UINT8_MAX} : IntegerRange{INT8_MIN, INT8_MAX};
}

const Quantization& quantization_of(const Tensor& x) {
  check(is_quantized(x.dtype()), "expected a quantized tensor, but got {}. Quantize it first", x.type());
  return *x.type().quantization;
}

Tensor scales_of(const Quantization& quantization) {
  const Tensor scales = Tensor::from(quantization.scales);
  return scheme_of(quantization) == QScheme::PerChannelFloat ? scales.dense_copy(DType::Float32) : scales;
}

Tensor zero_points_of(const Quantization& quantization) {
  if (scheme_of(quantization) != QScheme::PerChannelFloat) return Tensor::from(quantization.zero_points);
  return Tensor::from(quantization.float_zero_points).dense_copy(DType::Float32);
}

Tensor integers_of(const Tensor& x) {
  return view_of(x, {stored_dtype(x.dtype()), x.sizes(), x.strides()}, x.offset());
}

Tensor quantized_view(const Tensor& integers, std::shared_ptr<const Quantization> quantization) {
  for (const DType dtype : {DType::QUInt8, DType::QInt8, DType::QInt32}) {
    if (stored_dtype(dtype) != integers.dtype()) continue;
    return view_of(integers, {dtype, integers.sizes(), integers.strides(), std::move(quantization)}, integers.offset());
  }
  fail("a quantized tensor is made of uint8, int8 or int32, but these elements are {}", integers.dtype());
}

void check_quantization(const TensorType& type) {
  if (!type.quantization) {
    return check<UnsupportedError>(!is_quantized(type.dtype),
                                   "a {} tensor needs a scale and a zero point. Make it with quantize_per_tensor",
                                   type);
  }
  const auto [least, most] = range_of(type.dtype);
  const auto& [scales, zero_points, axis, float_zero_points] = *type.quantization;
  check(!axis || (*axis >= 0 && *axis < type.sizes.size()), "a {} tensor has no axis {} to be quantized along", type,
        axis.value_or(0));
  const size_t count = axis ? type.sizes[*axis] : 1;
  const bool floating = axis && !float_zero_points.empty();
  check(scales.size() == count && (floating ? float_zero_points.size() : zero_points.size()) == count,
        "a {} tensor needs {} scales and zero points, but has {} and {}", type, count, scales.size(),
        floating ? float_zero_points.size() : zero_points.size());
  for (const int64_t zero_point : zero_points) {
    check(zero_point >= least && zero_point <= most, "the zero point {} is outside the range of {}, {} to {}",
          zero_point, type.dtype, least, most);
  }
}

Tensor real_values(const Tensor& x) {
  const Quantization& q = quantization_of(x);
  const bool floating = scheme_of(q) == QScheme::PerChannelFloat;
  const int64_t inner = q.axis ? x.sizes().slice(*q.axis + 1).product() : 1;
  std::vector<double> values = integers_of(x).to_vector<double>();
  for (size_t i = 0; i < values.size(); ++i) {
    const size_t channel = i / inner % q.scales.size();
    const double zero_point = floating ? q.float_zero_points[channel] : static_cast<double>(q.zero_points[channel]);
    values[i] = (values[i] - zero_point) * static_cast<float>(q.scales[channel]);
  }
  return Tensor::from(values, x.sizes()).dense_copy(DType::Float32);
}

}  // namespace rush
