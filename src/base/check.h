#pragma once

#include <fmt/format.h>

#include <cstdint>

#include "rushlight/base/error.h"

namespace rush {

/// Throws an `E` with a formatted message.
template <typename E = Error, typename... Args>
[[noreturn, gnu::cold]] void fail(fmt::format_string<const Args&...> message, const Args&... args) {
  throw E(fmt::format(message, args...));
}

/// Throws an `E` unless `holds`. The arguments are evaluated either way, so keep them cheap or use `fail`.
template <typename E = Error, typename... Args>
void check(bool holds, fmt::format_string<const Args&...> message, const Args&... args) {
  if (!holds) [[unlikely]] {
    fail<E>(message, args...);
  }
}

/// Arithmetic on sizes and offsets that come from a file or a caller: overflow throws.
inline int64_t checked_add(int64_t a, int64_t b) {
  int64_t sum = 0;
  check(!__builtin_add_overflow(a, b, &sum), "the size {} + {} overflows 64 bits", a, b);
  return sum;
}

inline int64_t checked_mul(int64_t a, int64_t b) {
  int64_t product = 0;
  check(!__builtin_mul_overflow(a, b, &product), "the size {} * {} overflows 64 bits", a, b);
  return product;
}

}  // namespace rush
