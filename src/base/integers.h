#pragma once

#include <cstdint>

namespace rush {

/// `a / b` rounded up, for `a >= 0` and `b > 0`.
constexpr int64_t ceil_div(int64_t a, int64_t b) { return a / b + (a % b != 0 ? 1 : 0); }

/// The least multiple of `step` that is at least `a`.
constexpr int64_t round_up(int64_t a, int64_t step) { return ceil_div(a, step) * step; }

/// Python's `//`. The caller rules out `b == 0`.
constexpr int64_t floor_div(int64_t a, int64_t b) {
  if (b == -1) return static_cast<int64_t>(0 - static_cast<uint64_t>(a));  // INT64_MIN / -1 would trap.
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

/// Python's `%`, whose result has the sign of `b`. The caller rules out `b == 0`.
constexpr int64_t floor_mod(int64_t a, int64_t b) {
  if (b == -1) return 0;
  const int64_t rest = a % b;
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

}  // namespace rush
