#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <type_traits>

#include "base/parallel.h"
#include "ops/aten/math/reduction.h"
#include "ops/dispatch/compute.h"

// What the portable kernels of reductions and scans are made of.

namespace rush::ops {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// The type in which values of `T` are summed or multiplied: float32 gains precision, and integers wrap around.
template <typename T>
using Accumulator = std::conditional_t<std::is_integral_v<T>, uint64_t, std::common_type_t<T, double>>;

/// The dtype of a sum or a product for which the caller names none.
inline DType accumulated_dtype(DType dtype) { return compute_dtype(dtype) == DType::Int64 ? DType::Int64 : dtype; }

/// The sum of `term(i)` for each `i` below `count`, in four chains that hide the latency of an addition.
template <typename Term>
auto sum_of(int64_t count, const Term& term) {
  using Sum = Accumulator<decltype(term(0))>;
  Sum chains[4] = {};
  int64_t i = 0;
  for (; i + 4 <= count; i += 4) {
    chains[0] += term(i);
    chains[1] += term(i + 1);
    chains[2] += term(i + 2);
    chains[3] += term(i + 3);
  }
  for (; i < count; ++i) chains[0] += term(i);
  return (chains[0] + chains[1]) + (chains[2] + chains[3]);
}

/// The `p`-norm of the vector whose elements are `element(i)`.
template <typename Element>
double p_norm(double p, int64_t count, const Element& element) {
  const auto magnitude = [&](int64_t i) -> double { return std::abs(element(i)); };
  if (p == 2) return std::sqrt(sum_of(count, [&](int64_t i) { return magnitude(i) * magnitude(i); }));
  if (p == 1) return sum_of(count, magnitude);
  if (p == 0) return sum_of(count, [&](int64_t i) { return element(i) != 0; });
  if (!std::isinf(p)) return std::pow(sum_of(count, [&](int64_t i) { return std::pow(magnitude(i), p); }), 1 / p);
  double extreme = p > 0 ? 0 : kInfinity;
  for (int64_t i = 0; i < count; ++i) {
    const double next = magnitude(i);
    if (std::isnan(next) || (p > 0 ? next > extreme : next < extreme)) extreme = next;
  }
  return extreme;
}

/// Prepares a result of the dtype of `x`, with `fold(values, length)` for each row. The values are of type `T`.
template <typename T, typename Fold>
void fold_rows(Step& step, const Tensor& x, const Reduction& reduction, const Fold& fold) {
  const Operand in = reduction.input(step, x, dtype_of<T>());
  const Operand out = step.output(x.dtype(), reduction.result_sizes, dtype_of<T>());
  step.run([=, rows = reduction.rows, length = reduction.length](const Memory& m) {
    parallel_each(rows, length, [&](int64_t row) { m.get<T>(out)[row] = fold(m.get<T>(in) + row * length, length); });
  });
}

}  // namespace rush::ops
