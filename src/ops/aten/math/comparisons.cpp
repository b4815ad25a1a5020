#include <cmath>

#include "core/copy.h"
#include "kernels/arithmetic_float64.h"
#include "ops/aten/math/element_functions.h"
#include "ops/dispatch/define.h"
#include "ops/dispatch/elementwise.h"

namespace rush::ops {
namespace {

void prepare_integer_comparison(Step& step, DType common, kernels::float64::Comparison truths, const Value& a,
                                const Value& b) {
  using enum kernels::IntegerFunction;
  const bool is_symmetric = truths.if_less == truths.if_greater;
  const auto function = is_symmetric ? (truths.if_equal ? Equal : NotEqual) : (truths.if_equal ? LessOrEqual : Less);
  // The lanes are swapped and not the operands, since the first of those decides the result's layout.
  const auto apply = [kernel = integer_kernel(function, element_of(common)), first = truths.if_greater ? 1 : 0](
                         const Lane* lanes, void* out, int64_t count) {
    kernel(lanes[first].any(), lanes[1 - first].any(), out, count);
  };
  const Value operands[] = {a, b};
  map_rows(step, common, operands, {DType::Bool, 1, apply, common});
}

template <typename TypeList, typename Comparison>
void prepare_comparison(Step& step, const Value& a, const Value& b) {
  const DType common = result_type({a, b});
  constexpr Comparison kHolds;
  const kernels::float64::Comparison truths{kHolds(0, 1), kHolds(0, 0), kHolds(1, 0), kHolds(NAN, NAN)};
  if (is_integral(common)) return prepare_integer_comparison(step, common, truths, a, b);
  if (common != DType::Float64) return elementwise<TypeList>(step, common, Comparison(), a, b);
  // The compiler can't vectorise this one for the baseline.
  const auto apply = [truths](const Lane* lanes, void* out, int64_t count) {
    const auto row = [&](int i) {
      return kernels::float64::Row{static_cast<const double*>(lanes[i].values), lanes[i].repeated};
    };
    kernels::float64::compare(truths, row(0), row(1), static_cast<bool*>(out), count);
  };
  const Value operands[] = {a, b};
  map_rows(step, common, operands, {DType::Bool, 2, apply});
}

template <const auto& kTest>
void prepare_test(Step& step, const Tensor& x) {
  elementwise<Numbers>(step, x.dtype(), kTest, x);
}

void prepare_is_close(Step& step, const Tensor& a, const Tensor& b, double rtol, double atol, bool equal_nan) {
  check(a.dtype() == b.dtype(), "the tensors must have one dtype, but are {} and {}", a.dtype(), b.dtype());
  check(rtol >= 0 && atol >= 0, "the tolerances must not be negative, but rtol is {} and atol is {}", rtol, atol);
  const auto is_close = [=]<typename T>(T x, T y) {
    using Real = std::conditional_t<std::is_same_v<T, float>, float, double>;
    using Wide = std::conditional_t<std::is_integral_v<T>, double, T>;
    const Real error = std::abs(Wide(x) - Wide(y));
    return x == y || (equal_nan && is_nan(x) && is_nan(y)) ||
           (std::isfinite(error) && error <= Real(atol) + Real(rtol) * std::abs(Wide(y)));
  };
  elementwise<Numbers>(step, a.dtype(), is_close, a, b);
}

bool all_true(const Tensor& flags) { return call<bool>("aten::is_nonzero", call("aten::all", flags)); }

}  // namespace

void define_comparisons(Definitions& ops) {
  const auto comparison = [&](std::string_view name, std::string_view long_name, auto prepare) {
    for (const std::string_view spelling : {name, long_name}) {
      if (!spelling.empty())
        ops.primitive(fmt::format("aten::{}(Tensor self, Tensor|Scalar other) -> Tensor", spelling), prepare);
    }
  };
  comparison("eq", "", prepare_comparison<Types<float, Complex>, std::equal_to<>>);
  comparison("ne", "not_equal", prepare_comparison<Types<float, Complex>, std::not_equal_to<>>);
  comparison("lt", "less", prepare_comparison<Types<float>, std::less<>>);
  comparison("le", "less_equal", prepare_comparison<Types<float>, std::less_equal<>>);
  comparison("gt", "greater", prepare_comparison<Types<float>, std::greater<>>);
  comparison("ge", "greater_equal", prepare_comparison<Types<float>, std::greater_equal<>>);

  ops.primitive("aten::isnan(Tensor self) -> Tensor", prepare_test<is_nan>);
  ops.primitive("aten::isinf(Tensor self) -> Tensor", prepare_test<is_infinite>);
  ops.primitive("aten::isfinite(Tensor self) -> Tensor", prepare_test<is_finite>);
  ops.composite("aten::isposinf(Tensor self) -> Tensor", [](const Tensor& x) { return eq(x, HUGE_VAL); });
  ops.composite("aten::isneginf(Tensor self) -> Tensor", [](const Tensor& x) { return eq(x, -HUGE_VAL); });
  ops.primitive("aten::signbit(Tensor self) -> Tensor", [](Step& step, const Tensor& x) {
    elementwise<Reals>(step, x.dtype(), [](auto a) { return std::signbit(a); }, x);
  });

  ops.primitive(
      "aten::isclose(Tensor self, Tensor other, float rtol=1e-05, float atol=1e-08, bool equal_nan=False) -> Tensor",
      prepare_is_close);
  ops.composite(
      "aten::allclose(Tensor self, Tensor other, float rtol=1e-05, float atol=1e-08, bool equal_nan=False) -> bool",
      [](const Tensor& a, const Tensor& b, double rtol, double atol, bool equal_nan) {
        return all_true(call("aten::isclose", a, b, rtol, atol, equal_nan));
      });
  ops.composite("aten::equal(Tensor self, Tensor other) -> bool",
                [](const Tensor& a, const Tensor& b) { return a.sizes() == b.sizes() && all_true(eq(a, b)); });
}

}  // namespace rush::ops
