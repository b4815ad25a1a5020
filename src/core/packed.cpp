#include "core/packed.h"

#include <algorithm>

#include "base/check.h"
#include "base/fork.h"
#include "core/format.h"
#include "core/quantization.h"

namespace rush {
namespace {

std::shared_ptr<const TupleNames> packed_names(std::string_view type, std::vector<std::string> fields) {
  return std::make_shared<const TupleNames>(TupleNames{std::string(type), std::move(fields)});
}

/// A caller can make a tuple with any names, so `of` checks the parts again.
const Value& expect_packed(const Value& value, std::string_view type) {
  if (!is_packed(value) || value.tuple().names()->type != type) {
    fail("expected a {}, but got {}", unqualified(type), describe(value));
  }
  return value;
}

Tensor tensor_or_none(const Value& value) { return value.is_none() ? Tensor() : value.tensor(); }

Dims dims_in(const Value& list) {
  Dims dims;
  for (const Value& item : list.items()) dims.push_back(item.to_int());
  return dims;
}

void check_weight_and_bias(const Tensor& weight, const Tensor& bias, int64_t outputs, int64_t axis) {
  if (const auto& quantization = weight.type().quantization) {
    check(weight.dtype() != DType::QInt32 && scheme_of(*quantization) != QScheme::PerChannelFloat,
          "the weight must be of 8 bits with whole zero points, but it is {}", weight.type());
    check(quantization->axis.value_or(axis) == axis, "the weight {} must be quantized along axis {}", weight.type(),
          axis);
  }
  if (!bias.defined()) return;
  check(bias.dtype() == DType::Float32 && bias.sizes() == Dims{outputs}, "the bias must be float32[{}], but it is {}",
        outputs, bias.type());
}

const PackedLinear& checked(const PackedLinear& p) {
  check(p.weight.dim() == 2 && (is_quantized(p.weight.dtype()) || p.weight.dtype() == DType::Float32),
        "the weight must be a quantized or float32 matrix, but it is {}", p.weight.type());
  check_weight_and_bias(p.weight, p.bias, p.weight.size(0), 0);
  return p;
}

const PackedConvolution& checked(const PackedConvolution& p) {
  const int64_t rank = p.weight.dim() - 2;
  check(is_quantized(p.weight.dtype()) && (rank == 2 || rank == 3) && p.weight.numel() > 0,
        "the weight {} is not that of a quantized convolution", p.weight.type());
  for (const Dims* setting : {&p.stride, &p.padding, &p.output_padding, &p.dilation}) {
    check(setting->size() == rank, "the setting {} doesn't suit the weight {}", *setting, p.weight.type());
  }
  check(p.groups > 0 && p.weight.size(0) % p.groups == 0, "the weight {} can't be split into {} groups",
        p.weight.type(), p.groups);
  check_weight_and_bias(p.weight, p.bias, p.out_channels(), p.transposed ? 1 : 0);
  return p;
}

const PackedCell& checked(const PackedCell& p) {
  check(p.input.weight.size(0) == p.hidden.weight.size(0) &&
            is_quantized(p.input.weight.dtype()) == is_quantized(p.hidden.weight.dtype()),
        "the weights {} and {} aren't those of one cell", p.input.weight.type(), p.hidden.weight.type());
  return p;
}

}  // namespace

bool is_packed_class(std::string_view name) {
  return name == PackedLinear::kClass || name == PackedConvolution::kClass2d || name == PackedConvolution::kClass3d ||
         name == PackedCell::kClass || name == PackedEmbedding::kClass;
}

bool is_packed(const Value& value) {
  return value.is_tuple() && value.tuple().names() && is_packed_class(value.tuple().names()->type);
}

PackedLinear PackedLinear::of(const Value& value) {
  expect_packed(value, kClass);
  return checked(PackedLinear{value[0].tensor(), tensor_or_none(value[1])});
}

Value PackedLinear::value() const {
  const auto& names = made_once([] { return packed_names(kClass, {"weight", "bias"}); });
  checked(*this);
  return Tuple({weight, bias}, names);
}

PackedLinear PackedLinear::halved(const Tensor& weight, const Tensor& bias) {
  constexpr float kLargestHalf = 65504;
  check(is_floating(weight.dtype()), "the weight must be floating, but it is {}", weight.type());
  std::vector<float> values = weight.to_vector<float>();
  for (float& value : values) value = static_cast<float>(Float16(std::clamp(value, -kLargestHalf, kLargestHalf)));
  return {Tensor::from(values, weight.sizes()), bias};
}

PackedConvolution PackedConvolution::of(const Value& value) {
  expect_packed(value, is_packed(value) && value.tuple().names()->type == kClass3d ? kClass3d : kClass2d);
  return checked(PackedConvolution{value[0].tensor(), tensor_or_none(value[1]), dims_in(value[2]), dims_in(value[3]),
                                   dims_in(value[4]), dims_in(value[5]), value[6].to_int(), value[7].to_bool()});
}

Value PackedConvolution::value() const {
  const auto& fields = made_once([] {
    return std::vector<std::string>{"weight",         "bias",     "stride", "padding",
                                    "output_padding", "dilation", "groups", "transpose"};
  });
  const auto& planar = made_once([&] { return packed_names(kClass2d, fields); });
  const auto& solid = made_once([&] { return packed_names(kClass3d, fields); });
  checked(*this);
  return Tuple({weight, bias, stride, padding, output_padding, dilation, groups, transposed},
               weight.dim() == 4 ? planar : solid);
}

PackedCell PackedCell::of(const Value& value) {
  expect_packed(value, kClass);
  return checked(PackedCell{PackedLinear::of(value[0]), PackedLinear::of(value[1]), value[2].to_bool()});
}

Value PackedCell::value() const {
  const auto& names = made_once([] { return packed_names(kClass, {"input", "hidden", "reduce_range"}); });
  checked(*this);
  return Tuple({input.value(), hidden.value(), reduce_range}, names);
}

PackedEmbedding PackedEmbedding::of(const Value& value) {
  expect_packed(value, kClass);
  return {value[0].tensor(), value[1].tensor(), value[2].tensor()};
}

Value PackedEmbedding::value() const {
  const auto& names = made_once([] { return packed_names(kClass, {"weight", "scales", "offsets"}); });
  return Tuple({weight, scales, offsets}, names);
}

PackedEmbedding PackedEmbedding::from_weight(const Tensor& weight) {
  const Quantization& quantization = quantization_of(weight);
  check(weight.dtype() == DType::QUInt8 && weight.dim() == 2 && quantization.axis == 0,
        "the table must be a quint8 matrix with a scale for each row, but it is {}", weight.type());
  const std::vector<float> scales = scales_of(quantization).to_vector<float>();
  std::vector<float> offsets = zero_points_of(quantization).to_vector<float>();
  for (size_t row = 0; row < scales.size(); ++row) offsets[row] *= -scales[row];
  return {weight, Tensor::from(scales, {weight.size(0), 1}), Tensor::from(offsets, {weight.size(0), 1})};
}

}  // namespace rush
