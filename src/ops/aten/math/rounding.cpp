// Rounding, and the divisions that round.

#include "base/integers.h"
#include "core/copy.h"
#include "kernels/remainders.h"
#include "ops/aten/math/element_functions.h"
#include "ops/dispatch/define.h"
#include "ops/dispatch/elementwise.h"

namespace rush::ops {
namespace {

using kernels::Elementary;

void define_rounder(Definitions& ops, std::string_view name, Elementary vector, auto round) {
  ops.primitive(fmt::format("aten::{}(Tensor self) -> Tensor", name), [=](Step& step, const Tensor& x) {
    if (compute_dtype(x.dtype()) != DType::Int64) return vectorised(step, x.dtype(), vector, round, round, x);
    vectorised(step, x.dtype(), kernels::IntegerFunction::Or, x, 0);
  });
}

void prepare_round_to_decimals(Step& step, const Tensor& x, int64_t decimals) {
  const auto round = [decimals, power = std::pow(10.0, std::abs(static_cast<double>(decimals)))]<typename T>(T a) {
    const T scale = power;
    return decimals < 0 ? std::rint(a / scale) * scale : std::rint(a * scale) / scale;
  };
  elementwise<Floats>(step, x.dtype(), round, x);
}

/// The nearest values that a 16-bit dtype has, still as float32.
void prepare_round_to(Step& step, const Tensor& x, DType dtype) {
  const auto round = [narrow = row_converter(dtype, DType::Float32), widen = row_converter(DType::Float32, dtype)](
                         const Lane* lanes, void* out, int64_t count) {
    constexpr int64_t kPiece = 1024;
    uint16_t halves[kPiece];
    for (int64_t done = 0; done < count; done += kPiece) {
      const int64_t length = std::min(kPiece, count - done);
      narrow(halves, 1, lanes[0].from<float>(done).values, lanes[0].repeated ? 0 : 1, length);
      widen(static_cast<float*>(out) + done, 1, halves, 1, length);
    }
  };
  const Value operands[] = {x};
  map_rows(step, DType::Float32, operands, {DType::Float32, 2, round});
}

struct Division {
  int64_t operator()(int64_t a, int64_t b) const {
    if (floors) return gives_remainder ? floor_mod(a, divisor(b)) : floor_div(a, divisor(b));
    return !gives_remainder ? truncated_quotient(a, b) : b == -1 ? 0 : a % divisor(b);
  }

  bool floors;
  bool gives_remainder;
};

/// Narrower integers are divided as int32.
RowFunction int32_division(Division division) {
  const auto apply = [kernel = kernels::division_kernel(division.floors, division.gives_remainder)](
                         const Lane* lanes, void* out, int64_t count) {
    const auto* divisors = static_cast<const int32_t*>(lanes[1].values);
    const int32_t* end = divisors + (lanes[1].repeated ? 1 : count);
    check(std::find(divisors, end, 0) == end, "integer division by zero");
    kernel(lanes[0].any(), lanes[1].any(), out, count);
  };
  return {DType::Int32, 2, apply, DType::Int32};
}

/// So are stretches of int64 whose values are small enough, as indices are.
RowFunction int64_division(Division division) {
  using enum kernels::IntegerFunction;
  const auto apply =
      [division, on_int32 = int32_division(division).apply, least = integer_fold(Minimum, kernels::Element::Int64),
       greatest = integer_fold(Maximum, kernels::Element::Int64), narrow = row_converter(DType::Int32, DType::Int64),
       widen = row_converter(DType::Int64, DType::Int32)](const Lane* lanes, void* out, int64_t count) {
        constexpr int64_t kPiece = 512;
        int32_t pieces[2][kPiece];
        for (int64_t done = 0; done < count; done += kPiece) {
          const int64_t length = std::min(kPiece, count - done);
          int64_t* y = static_cast<int64_t*>(out) + done;
          const auto narrowed = [&](int i) {
            const void* values = lanes[i].from<int64_t>(done).values;
            const int64_t distinct = lanes[i].repeated ? 1 : length;
            narrow(pieces[i], 1, values, 1, distinct);
            return least(values, distinct) > INT32_MIN && greatest(values, distinct) <= INT32_MAX;
          };
          if (length == kPiece && narrowed(0) && narrowed(1)) {
            const Lane small[] = {{pieces[0], lanes[0].repeated}, {pieces[1], lanes[1].repeated}};
            int32_t results[kPiece];
            on_int32(small, results, length);
            widen(y, 1, results, 1, length);
          } else {
            for (int64_t i = 0; i < length; ++i)
              y[i] = division(lanes[0].at<int64_t>(done + i), lanes[1].at<int64_t>(done + i));
          }
        }
      };
  return {DType::Int64, 4, apply};
}

RowFunction float_division(Division division, DType dtype) {
  const auto apply = [kernel = float_division_kernel(element_of(dtype), division.floors, division.gives_remainder)](
                         const Lane* lanes, void* out, int64_t count) {
    kernel(lanes[0].any(), lanes[1].any(), out, count);
  };
  return {dtype, 4, apply};
}

void define_division(Definitions& ops, std::string_view schema, Division division) {
  ops.primitive(schema, [division](Step& step, const Value& a, const Value& b) {
    const DType common = result_type({a, b});
    check<UnsupportedError>(is_integral(common) || is_floating(common), "{} tensors are unsupported", common);
    const Value operands[] = {a, b};
    map_rows(step, common, operands,
             is_floating(common)      ? float_division(division, compute_dtype(common))
             : common == DType::Int64 ? int64_division(division)
                                      : int32_division(division));
  });
}

Tensor divide(const Tensor& a, const Value& b, const std::optional<std::string>& mode) {
  if (!mode) return a / b;
  check(mode == "floor" || mode == "trunc", "rounding_mode must be None, 'floor' or 'trunc', but is '{}'", *mode);
  // PyTorch rounds a half-precision quotient before it truncates it, unless the divisor is a single number.
  if (mode == "trunc" && b.is_tensor() && b.tensor().numel() > 1 && is_half(result_type({a, b})))
    return call("aten::trunc", a / b);
  return call(mode == "floor" ? "aten::floor_divide" : "rush::trunc_divide", a, b);
}

}  // namespace

void define_rounding(Definitions& ops) {
  define_rounder(ops, "floor", Elementary::Floor, [](auto x) { return std::floor(x); });
  define_rounder(ops, "ceil", Elementary::Ceil, [](auto x) { return std::ceil(x); });
  define_rounder(ops, "trunc", Elementary::Trunc, [](auto x) { return std::trunc(x); });
  define_rounder(ops, "round", Elementary::Round, [](auto x) { return std::rint(x); });
  ops.primitive("aten::round(Tensor self, *, int decimals) -> Tensor", prepare_round_to_decimals);
  ops.primitive("rush::round_to(Tensor self, ScalarType dtype) -> Tensor", prepare_round_to);
  ops.alias("aten::special_round", "aten::round");
  ops.alias("aten::fix", "aten::trunc");
  ops.composite("aten::frac(Tensor self) -> Tensor", [](const Tensor& x) { return x - call("aten::trunc", x); });

  define_division(ops, "aten::floor_divide(Tensor self, Tensor|Scalar other) -> Tensor", {.floors = true});
  define_division(ops, "rush::trunc_divide(Tensor self, Tensor|Scalar other) -> Tensor", {});
  define_division(ops, "aten::remainder(Tensor self, Tensor|Scalar other) -> Tensor",
                  {.floors = true, .gives_remainder = true});
  define_division(ops, "aten::remainder(Scalar self, Tensor other) -> Tensor",
                  {.floors = true, .gives_remainder = true});
  define_division(ops, "aten::fmod(Tensor self, Tensor|Scalar other) -> Tensor", {.gives_remainder = true});
  ops.composite("aten::div(Tensor self, Tensor|Scalar other, *, str? rounding_mode=None) -> Tensor", divide);
  ops.composite("aten::div(Scalar self, Tensor other, *, str? rounding_mode=None) -> Tensor",
                [](const Value& a, const Value& b, const std::optional<std::string>& mode) {
                  return divide(scalar_tensor(a, result_type({a, b})), b, mode);
                });
  ops.alias("aten::divide", "aten::div");
}

}  // namespace rush::ops
