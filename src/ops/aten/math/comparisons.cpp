#include <cmath>

#include "kernels/arithmetic_float64.h"
#include "ops/aten/math/element_functions.h"
#include "ops/dispatch/define.h"
#include "ops/dispatch/elementwise.h"

namespace rush::ops {
namespace {

template <typename TypeList, typename Comparison>
void prepare_comparison(Step& step, const Value& a, const Value& b) {
  const DType common = result_type({a, b});
  if (common != DType::Float64) return elementwise<TypeList>(step, common, Comparison(), a, b);
  // The compiler can't vectorise this one for the baseline.
  const auto apply = [](const Lane* lanes, void* out, int64_t count) {
    const auto row = [&](int i) {
      return kernels::float64::Row{static_cast<const double*>(lanes[i].values), lanes[i].repeated};
    };
    const Comparison holds;
    kernels::float64::compare({holds(0, 1), holds(0, 0), holds(1, 0), holds(NAN, NAN)}, row(0), row(1),
                              static_cast<bool*>(out), count);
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
  comparison("eq", "", prepare_comparison<Numbers, std::equal_to<>>);
  comparison("ne", "not_equal", prepare_comparison<Numbers, std::not_equal_to<>>);
  comparison("lt", "less", prepare_comparison<Reals, std::less<>>);
  comparison("le", "less_equal", prepare_comparison<Reals, std::less_equal<>>);
  comparison("gt", "greater", prepare_comparison<Reals, std::greater<>>);
  comparison("ge", "greater_equal", prepare_comparison<Reals, std::greater_equal<>>);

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
