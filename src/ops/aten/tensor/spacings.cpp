// Vectors that sample a function at evenly spaced points: linspace, logspace and the windows.

#include <cmath>
#include <numbers>

#include "ops/aten/math/element_functions.h"
#include "ops/dispatch/compute.h"
#include "ops/dispatch/define.h"

namespace rush::ops {
namespace {

template <typename F>
Tensor tabulate(int64_t count, const F& function) {
  check(count >= 0, "the number of points must not be negative, but it is {}", count);
  using T = decltype(function(count));
  Tensor result = Tensor::empty({count}, dtype_of<T>());
  T* values = result.mutable_data<T>();
  for (int64_t i = 0; i < count; ++i) values[i] = function(i);
  return result;
}

/// Each half is counted from its own end, so that both ends are exact.
template <typename T>
T point_between(T start, T end, int64_t count, int64_t i) {
  if (count == 1) return start;
  const T step = (end - start) / static_cast<T>(count - 1);
  return i < count / 2 ? start + step * static_cast<T>(i) : end - step * static_cast<T>(count - 1 - i);
}

Value number_in(const Value& bound) {
  if (!bound.is_tensor()) return bound;
  check(bound.tensor().dim() == 0, "the start and the end must have no dimensions, but one is {}",
        bound.tensor().type());
  return call<Value>("aten::item", bound);
}

/// With a base, its powers at those points.
Tensor spaced(const Value& start, const Value& end, int64_t count, std::optional<double> base, TensorOptions options) {
  const bool complex = start.is_complex() || end.is_complex();
  const DType dtype = options.dtype.value_or(complex ? complex_dtype(default_dtype()) : default_dtype());
  check(!complex || is_complex(dtype), "a complex start or end needs a complex dtype, not {}", dtype);
  // The dtype and the order of rounding are PyTorch's, which shows where the points are then truncated.
  const DType computed = is_complex(dtype)                  ? DType::Complex128
                         : dtype == DType::Float32 && !base ? dtype
                                                            : DType::Float64;
  return Inexact::visit(computed, [&]<typename T>() {
    const T first = scalar_tensor(start, count == 1 ? computed : dtype).item<T>();
    const T last = scalar_tensor(end, dtype).item<T>();
    const auto value = [&](int64_t i) {
      const T point = point_between(first, last, count, i);
      return base ? static_cast<T>(std::pow(*base, point)) : point;
    };
    return tabulate(count, value).dense_copy(dtype);
  });
}

/// `shape` gives the window's height at a position from -1 to 1. A periodic window stops one point short of the end.
Tensor window(int64_t length, bool periodic, TensorOptions options, const std::function<double(double)>& shape) {
  const DType dtype = options.dtype.value_or(default_dtype());
  check(is_floating(dtype), "a window must be floating-point, not {}", dtype);
  const double span = periodic ? length : length - 1.0;
  return tabulate(length, [&](int64_t i) { return length == 1 ? 1 : shape(2 * i / span - 1); }).dense_copy(dtype);
}

double cos_pi(double x) { return std::cos(std::numbers::pi * x); }

Tensor hamming_window(int64_t length, bool periodic, double alpha, double beta, TensorOptions options) {
  return window(length, periodic, options, [=](double x) { return alpha + beta * cos_pi(x); });
}

Tensor kaiser_window(int64_t length, bool periodic, double beta, TensorOptions options) {
  return window(length, periodic, options,
                [beta, peak = bessel_i0(beta)](double x) { return bessel_i0(beta * std::sqrt(1 - x * x)) / peak; });
}

void define_window(Definitions& ops, std::string_view name, double (*shape)(double)) {
  ops.composite(fmt::format("aten::{}_window(int window_length, bool periodic=True, *, TensorOptions) -> Tensor", name),
                [shape](int64_t length, bool periodic, TensorOptions options) {
                  return window(length, periodic, options, shape);
                });
}

}  // namespace

void define_spacings(Definitions& ops) {
  ops.composite("aten::linspace(Tensor|Scalar start, Tensor|Scalar end, int steps, *, TensorOptions) -> Tensor",
                [](const Value& start, const Value& end, int64_t count, TensorOptions options) {
                  return spaced(number_in(start), number_in(end), count, {}, options);
                });
  ops.composite(
      "aten::logspace(Tensor|Scalar start, Tensor|Scalar end, int steps, float base=10.0, *, TensorOptions) -> Tensor",
      [](const Value& start, const Value& end, int64_t count, double base, TensorOptions options) {
        return spaced(number_in(start), number_in(end), count, base, options);
      });

  define_window(ops, "bartlett", [](double x) { return 1 - std::abs(x); });
  define_window(ops, "blackman", [](double x) { return 0.42 + 0.5 * cos_pi(x) + 0.08 * cos_pi(2 * x); });
  define_window(ops, "hann", [](double x) { return 0.5 + 0.5 * cos_pi(x); });
  ops.composite(
      "aten::hamming_window(int window_length, bool periodic=True, float alpha=0.54, float beta=0.46, *, "
      "TensorOptions) -> Tensor",
      hamming_window);
  ops.composite(
      "aten::kaiser_window(int window_length, bool periodic=True, float beta=12.0, *, TensorOptions) -> Tensor",
      kaiser_window);
}

}  // namespace rush::ops
