#pragma once

#include <complex>
#include <cstdint>

#include "core/visit_dtype.h"
#include "ops/dispatch/promotion.h"

namespace rush::ops {

using Complex = std::complex<double>;

/// The C++ types in which a kernel is instantiated. Each dtype is computed in its `compute_dtype`.
template <typename... Ts>
struct Types {
  /// Calls `visitor.operator()<T>()` with the type that computes `dtype`, and throws if that isn't listed.
  template <typename Visitor>
  static auto visit(DType dtype, const Visitor& visitor) {
    const DType computed = compute_dtype(dtype);
    check<UnsupportedError>(((computed == dtype_of<Ts>()) || ...), "{} tensors are unsupported", dtype);
    return visit_among<Ts...>(computed, visitor);
  }
};

/// Whether it is an integer or bool.
constexpr bool is_integral(DType dtype) { return is_integer(dtype) || dtype == DType::Bool; }

using Integers = Types<int64_t>;
using Floats = Types<float, double>;
using Reals = Types<float, double, int64_t>;
using Inexact = Types<float, double, Complex>;
using Numbers = Types<float, double, int64_t, Complex>;

/// Calls `visitor.operator()<T>()` with some type as wide as `dtype`, for kernels that only move elements.
template <typename Visitor>
auto visit_width(DType dtype, const Visitor& visitor) {
  constexpr DType kByWidth[] = {DType::UInt8, DType::Int16, DType::Int32, DType::Int64, DType::Complex128};
  return visit_among<uint8_t, int16_t, int32_t, int64_t, Complex>(kByWidth[__builtin_ctzll(size_of(dtype))], visitor);
}

}  // namespace rush::ops
