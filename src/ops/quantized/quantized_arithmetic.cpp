#include <algorithm>
#include <cmath>

#include "ops/dispatch/define.h"
#include "ops/quantized/grids.h"

namespace rush::ops {
namespace {

Tensor combine_quantized(bool adds, const Tensor& a, const Tensor& b, double scale, int64_t zero_point,
                         bool rectified) {
  const Encoding result = Encoding::of(a, scale, zero_point);
  check(Encoding::of(b).dtype == a.dtype(), "the tensors {} and {} differ in dtype", a.type(), b.type());
  if (a.dtype() == DType::QInt32) {
    const Tensor reals = adds ? dequantize(a) + dequantize(b) : dequantize(a) * dequantize(b);
    return result.quantize(rectified ? relu(reals) : reals);
  }
  return result.from_unsigned_bytes(call(adds ? "rush::int8_add" : "rush::int8_mul", unsigned_bytes(a),
                                         box(Encoding::of(a).grid()), unsigned_bytes(b), box(Encoding::of(b).grid()),
                                         box(result.grid(rectified))));
}

/// The number is rounded to whole steps, and moves the zero point. If that would leave the range, the scale grows.
Tensor add_number(const Tensor& x, double number, bool rectified) {
  Encoding result = Encoding::of(x);
  const auto [least, most] = range_of(x.dtype());
  const double steps = std::nearbyint(number / result.scale);
  check(std::isfinite(steps), "{} can't be added to a quantized tensor with the scale {}", number, result.scale);
  const double shift = steps * result.scale;
  const double zero = result.zero_point - steps;
  if (zero < least) result.scale *= (most - zero) / (most - least);
  if (zero > most) result.scale *= (zero - least) / (most - least);
  result.zero_point = std::clamp<double>(zero, least, most);
  return map_values(x, result, [&](const Tensor& reals) { return rectified ? relu(reals + shift) : reals + shift; });
}

/// The number goes into the scale. A negative one also mirrors the range.
Tensor multiply_by_number(const Tensor& x, double number, bool rectified) {
  Encoding result = Encoding::of(x);
  const auto [least, most] = range_of(x.dtype());
  result.scale = number == 0 ? 1 : result.scale * std::abs(number);
  result.zero_point = number > 0 ? result.zero_point : number == 0 ? 0 : most + least - result.zero_point;
  return map_values(x, result, [&](const Tensor& reals) { return rectified ? relu(reals * number) : reals * number; });
}

Tensor concatenate_quantized(std::vector<Tensor> parts, int64_t dim, std::optional<double> scale,
                             std::optional<int64_t> zero_point, bool rectified) {
  check(!parts.empty(), "there are no tensors to join");
  const Encoding first = Encoding::of(parts[0]);
  const Encoding result{first.dtype, scale.value_or(first.scale), zero_point.value_or(first.zero_point)};
  for (Tensor& part : parts) {
    check(part.dtype() == result.dtype, "a {} tensor can't be joined to a {} one", part.dtype(), result.dtype);
    part = integers_of(rectified ? map_values(part, result, [](const Tensor& x) { return relu(x); })
                                 : recode(part, result));
  }
  return quantized_view(cat(parts, dim), per_tensor(result.scale, result.zero_point));
}

void define_operation(Definitions& ops, bool adds, bool rectified) {
  const std::string_view verb = adds ? "add" : "mul";
  const std::string_view suffix = rectified ? "_relu" : "";
  const auto with_number = [=](const Tensor& x, double number) {
    return (adds ? add_number : multiply_by_number)(x, number, rectified);
  };
  ops.composite(
      fmt::format("quantized::{}{}(Tensor qa, Tensor qb, float scale, int zero_point) -> Tensor", verb, suffix),
      [=](const Tensor& a, const Tensor& b, double scale, int64_t zero_point) {
        return combine_quantized(adds, a, b, scale, zero_point, rectified);
      });
  ops.composite(fmt::format("quantized::{}{}.Scalar(Tensor qa, Scalar b) -> Tensor", verb, suffix), with_number);
  ops.composite(fmt::format("quantized::{}{}.Scalar2(Scalar b, Tensor qa) -> Tensor", verb, suffix),
                [=](double number, const Tensor& x) { return with_number(x, number); });
  ops.composite(fmt::format("quantized::{}_scalar{}(Tensor qa, Scalar b) -> Tensor", verb, suffix), with_number);
  ops.composite(
      fmt::format("quantized::{}_scalar{}.Tensor(Tensor qa, Tensor b) -> Tensor", verb, suffix),
      [=](const Tensor& x, const Tensor& number) { return with_number(x, call<double>("aten::item", number)); });
}

}  // namespace

void define_quantized_arithmetic(Definitions& ops) {
  for (const bool rectified : {false, true}) {
    define_operation(ops, true, rectified);
    define_operation(ops, false, rectified);
    ops.composite(fmt::format("quantized::cat{}(Tensor[] qx, int dim, float? scale, int? zero_point) -> Tensor",
                              rectified ? "_relu" : ""),
                  [rectified](const std::vector<Tensor>& parts, int64_t dim, std::optional<double> scale,
                              std::optional<int64_t> zero_point) {
                    return concatenate_quantized(parts, dim, scale, zero_point, rectified);
                  });
  }
}

}  // namespace rush::ops
