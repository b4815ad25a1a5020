// The operators that PT2E quantization puts around a model's float ones.

#include <limits>

#include "ops/dispatch/define.h"
#include "ops/quantized/affine.h"

namespace rush::ops {
namespace {

Tensor widened_input(const Tensor& x) {
  check(compute_dtype(x.dtype()) == DType::Float32 && is_floating(x.dtype()),
        "the input must be float32, float16 or bfloat16, but it is {}", x.type());
  return to(x, DType::Float32);
}

void require_stored_as(const Tensor& x, DType dtype) {
  check(x.dtype() == dtype, "the input is {}, but its dtype is given as {}", x.type(), dtype);
}

/// A number, or the one in a tensor, which then takes no part in choosing the dtype of a result.
Value one_number(const Value& v) {
  if (!v.is_tensor()) return v;
  check(v.tensor().numel() == 1, "one number is needed for the whole tensor, but {} is given", v.tensor().type());
  return reshape(v.tensor(), {});
}

Tensor quantize_whole(const Tensor& x, const Value& scale, const Value& zero_point, const Value& low, const Value& high,
                      DType dtype) {
  checked_range(dtype, low.is_tensor() ? Value() : low, high.is_tensor() ? Value() : high);
  const Value inverse =
      scale.is_tensor() ? Value(to(reciprocal(one_number(scale).tensor()), DType::Float32)) : 1 / scale.to_float();
  return round_to_range(widened_input(x) * inverse, one_number(zero_point), one_number(low), one_number(high), dtype);
}

Tensor dequantize_whole(const Tensor& x, const Value& scale, const Value& zero_point, Unused, Unused, DType stored,
                        std::optional<DType> dtype) {
  require_stored_as(x, stored);
  return dequantize_blocks(x, x.sizes(), one_number(scale), one_number(zero_point), dtype.value_or(DType::Float32));
}

Tuple choose_for_whole(const Tensor& x, int64_t low, int64_t high, double eps, DType dtype, bool symmetric) {
  const IntegerRange range = checked_range(dtype, low, high);
  check(low <= 0 && high >= 0 && low < high, "the range from {} to {} must hold 0 and another integer", low, high);
  require_floating(x, "input");
  const Spread spread(x, {}, false);
  const Tensor scale = symmetric ? spread.symmetric_scale(range, eps) : spread.asymmetric_scale(range, eps);
  const Tensor zero = symmetric ? full({}, dtype == DType::UInt8 ? 128 : 0, DType::Int64)
                                : to(spread.zero_point(scale, range), DType::Int64);
  return {view(to(scale, DType::Float64), {1}), view(zero, {1})};
}

/// One number for each channel, shaped to broadcast. None stays None.
Value for_channels(const Tensor& numbers, const Tensor& x, int64_t axis) {
  if (!numbers.defined()) return {};
  check(numbers.numel() == x.size(axis) || numbers.numel() == 1, "{} has no number for each of the {} channels",
        numbers.sizes(), x.size(axis));
  return reshape(numbers, Dims::filled(x.dim(), 1).with(wrap_dim(axis, x.dim()), numbers.numel()));
}

Tensor quantize_channels(const Tensor& x, const Tensor& scales, const Tensor& zero_points, int64_t axis, int64_t low,
                         int64_t high, DType dtype) {
  checked_range(dtype, low, high);
  const Tensor steps = widened_input(x) * reciprocal(for_channels(scales, x, axis).tensor());
  return round_to_range(steps, for_channels(zero_points, x, axis), low, high, dtype);
}

Tensor dequantize_channels(const Tensor& x, const Tensor& scales, const Tensor& zero_points, int64_t axis, int64_t low,
                           int64_t high, DType stored, std::optional<DType> dtype) {
  require_stored_as(x, stored);
  checked_range(stored, low, high);
  return dequantize_blocks(x, x.sizes(), for_channels(scales, x, axis), for_channels(zero_points, x, axis),
                           dtype.value_or(DType::Float32));
}

Tensor fake_quantize_channels(const Tensor& x, const Tensor& scales, const Tensor& zero_points, int64_t axis,
                              int64_t low, int64_t high) {
  return call("aten::fake_quantize_per_channel_affine", x, to(scales, DType::Float32), to(zero_points, DType::Int32),
              axis, low, high);
}

/// Tokens and groups may have fractional zero points, which are added before rounding.
Tensor shift_and_round(const Tensor& x, const Tensor& scales, const Tensor& zero_points, int64_t low, int64_t high,
                       DType dtype) {
  checked_range(dtype, low, high);
  return to(clamp(call("aten::round", x * reciprocal(scales) + zero_points), low, high), dtype);
}

Tensor dequantize_tokens(const Tensor& x, const Tensor& scales, const Tensor& zero_points, Unused, Unused, Unused,
                         DType dtype) {
  return dequantize_blocks(x, x.sizes(), scales, zero_points, dtype);
}

Tuple choose_for_tokens(const Tensor& x, DType dtype) {
  check(dtype == DType::Int8, "tokens are quantized to int8, but {} is asked for", dtype);
  const Tensor largest = call("aten::amax", abs(x), Dims{-1}, true);
  const Tensor scales = maximum(x.dtype() == DType::Float16 ? to(largest, DType::Float32) : largest, 1e-5) / 127;
  return {scales, zeros(scales.sizes(), scales.dtype())};
}

/// The zero point is worked out from whichever end of the range is further from zero.
Tuple choose_asymmetric_for_tokens(const Tensor& x, Unused) {
  constexpr IntegerRange kRange = {-128, 127};
  const Spread spread(x, {-1}, true);
  const Tensor scale = spread.asymmetric_scale(kRange, std::numeric_limits<float>::epsilon());
  const Tensor below = spread.least / scale;
  const Tensor above = spread.most / scale;
  const Tensor zero =
      where(gt((kRange.least + below) + (kRange.most + above), 0), kRange.least - below, kRange.most - above);
  return {to(scale, DType::Float64), to(call("aten::round", clamp(zero, kRange.least, kRange.most)), DType::Int64)};
}

/// The sizes of a matrix with its rows cut into groups. One scale for each row serves for any longer group.
Dims group_sizes(const Tensor& x, const Tensor& scales, int64_t group) {
  check(x.dim() == 2 && scales.dim() > 0, "the input {} must be a matrix, with a scale for each group", x.sizes());
  if (group > x.size(1) && scales.size(-1) == 1) group = x.size(1);
  check(group > 0 && x.size(1) % group == 0, "groups of {} don't divide the rows of {}", group, x.sizes());
  return {x.numel() / group, group};
}

Tensor quantize_groups(const Tensor& x, const Tensor& scales, const Tensor& zero_points, int64_t low, int64_t high,
                       DType dtype, int64_t group) {
  const Tensor groups = reshape(x, group_sizes(x, scales, group));
  return reshape(shift_and_round(groups, reshape(scales, {-1, 1}), reshape(zero_points, {-1, 1}), low, high, dtype),
                 x.sizes());
}

Tensor dequantize_groups(const Tensor& x, const Tensor& scales, const Tensor& zero_points, Unused, Unused, Unused,
                         int64_t group, DType dtype) {
  return dequantize_blocks(x, group_sizes(x, scales, group), reshape(scales, {-1, 1}),
                           zero_points.defined() ? reshape(zero_points, {-1, 1}) : Value(), dtype);
}

}  // namespace

void define_decomposed(Definitions& ops) {
  const auto schema = [](std::string_view name, std::string_view parameters, std::string_view results = "Tensor") {
    return fmt::format("quantized_decomposed::{}(Tensor input, {}) -> {}", name, parameters, results);
  };
  constexpr std::string_view kPair = "(Tensor, Tensor)";
  const std::string range = "int quant_min, int quant_max, ScalarType dtype";
  const std::string out_dtype = ", *, ScalarType? out_dtype=None";

  const std::string whole =
      "Tensor|float scale, Tensor|int zero_point, Tensor|int quant_min, Tensor|int quant_max, ScalarType dtype";
  ops.composite(schema("quantize_per_tensor", whole), quantize_whole);
  ops.composite(schema("dequantize_per_tensor", whole + out_dtype), dequantize_whole);
  for (const bool symmetric : {false, true}) {
    ops.composite(schema(symmetric ? "choose_qparams_symmetric" : "choose_qparams",
                         "int quant_min, int quant_max, float eps, ScalarType dtype", kPair),
                  [symmetric](const Tensor& x, int64_t low, int64_t high, double eps, DType dtype) {
                    return choose_for_whole(x, low, high, eps, dtype, symmetric);
                  });
  }

  ops.composite(schema("quantize_per_channel", "Tensor scales, Tensor zero_points, int axis, " + range),
                quantize_channels);
  ops.composite(schema("dequantize_per_channel", "Tensor scales, Tensor? zero_points, int axis, " + range + out_dtype),
                dequantize_channels);
  ops.composite(
      schema("fake_quant_per_channel", "Tensor scales, Tensor zero_points, int axis, int quant_min, int quant_max"),
      fake_quantize_channels);

  ops.composite(schema("quantize_per_token", "Tensor scales, Tensor zero_points, " + range), shift_and_round);
  ops.composite(
      schema("dequantize_per_token", "Tensor scales, Tensor zero_points, " + range + ", ScalarType output_dtype=6"),
      dequantize_tokens);
  ops.composite(schema("choose_qparams_per_token", "ScalarType dtype", kPair), choose_for_tokens);
  ops.composite(schema("choose_qparams_per_token_asymmetric", "ScalarType dtype", kPair), choose_asymmetric_for_tokens);
  ops.alias("quantized_decomposed::_choose_qparams_per_token_asymmetric_impl",
            "quantized_decomposed::choose_qparams_per_token_asymmetric");

  ops.composite(
      schema("quantize_per_channel_group", "Tensor scales, Tensor zero_points, " + range + ", int group_size"),
      quantize_groups);
  ops.composite(schema("dequantize_per_channel_group",
                       "Tensor scales, Tensor? zero_points, " + range + ", int group_size, ScalarType output_dtype"),
                dequantize_groups);

  ops.composite(schema("convert_element_type", "ScalarType dtype"),
                [](const Tensor& x, DType dtype) { return x.dtype() == dtype ? clone(x) : to(x, dtype); });
}

}  // namespace rush::ops
