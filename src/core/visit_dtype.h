#pragma once

#include "base/check.h"
#include "core/format.h"
#include "rushlight/core/dtype.h"

namespace rush {

/// Calls `visitor.operator()<T>()` with the one of the listed types that is `dtype`'s, and throws if none is.
template <typename First, typename... Rest, typename Visitor>
auto visit_among(DType dtype, const Visitor& visitor) {
  if constexpr (sizeof...(Rest) > 0) {
    if (dtype != dtype_of<First>()) return visit_among<Rest...>(dtype, visitor);
  } else {
    check<UnsupportedError>(dtype == dtype_of<First>(), "{} tensors are unsupported", dtype);
  }
  return visitor.template operator()<First>();
}

/// The same over all dtypes. It makes twelve copies of the visitor, so arithmetic uses a shorter list.
template <typename Visitor>
auto visit_dtype(DType dtype, const Visitor& visitor) {
  return visit_among<float, int64_t, bool, double, int32_t, uint8_t, int8_t, int16_t, Float16, BFloat16,
                     std::complex<float>, std::complex<double>>(dtype, visitor);
}

}  // namespace rush
