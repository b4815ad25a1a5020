// Operators that see how a floating-point number is represented.

#include <algorithm>
#include <cmath>

#include "base/parallel.h"
#include "ops/aten/random/generator.h"
#include "ops/dispatch/define.h"
#include "ops/dispatch/elementwise.h"

namespace rush::ops {
namespace {

void prepare_frexp(Step& step, const Tensor& x) {
  require_floating(x, "input");
  const Operand in = step.input(x, DType::Float64);
  const Operand mantissas = step.output(x.dtype(), x.sizes(), DType::Float64);
  const Operand exponents = step.output(DType::Int32, x.sizes());
  step.run([=, count = x.numel()](const Memory& m) {
    parallel_each(count, 8, [&](int64_t i) {
      m.get<double>(mantissas)[i] = std::frexp(m.get<double>(in)[i], m.get<int32_t>(exponents) + i);
    });
  });
}

/// The neighbour of `x` in a half-precision dtype, on the side where its neighbour in float32 is `next`.
double next_half(double x, double next, DType dtype) {
  if (x == next || std::isnan(next)) return next;
  const int digits = digits_of(dtype);
  if (std::isinf(x))
    return std::copysign(std::ldexp(1 - std::ldexp(1.0, -digits), dtype == DType::Float16 ? 16 : 128), x);
  const int exponent = std::ilogb(std::max(std::min(std::abs(x), std::abs(next)), least_normal(dtype)));
  return std::copysign(x + std::copysign(std::ldexp(1.0, exponent + 1 - digits), next - x), next);
}

void prepare_nextafter(Step& step, const Tensor& from, const Tensor& towards) {
  const DType common = result_type({from, towards});
  check(is_floating(common), "the arguments must be floating-point, but they are {} and {}", from.type(),
        towards.type());
  const auto next = [common]<typename T>(T x, T y) -> T {
    return common == dtype_of<T>() ? std::nextafter(x, y) : next_half(x, std::nextafter(x, y), common);
  };
  elementwise<Floats>(step, common, next, from, towards);
}

}  // namespace

void define_float_parts(Definitions& ops) {
  ops.primitive("aten::frexp.Tensor(Tensor self) -> (Tensor mantissa, Tensor exponent)", prepare_frexp);
  ops.primitive("aten::nextafter(Tensor self, Tensor other) -> Tensor", prepare_nextafter);
}

}  // namespace rush::ops
