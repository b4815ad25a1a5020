#pragma once

#include <cstdint>

#include "ops/dispatch/arguments.h"

namespace rush::ops {

/// A stretch of the process's one stream of random numbers. Each number is a function of its position alone
/// (SplitMix64), so threads need no lock, and a seed gives the same tensors however the work is divided.
class Draws {
 public:
  /// Takes the next `count` numbers of the stream.
  explicit Draws(int64_t count);

  /// Restarts the stream. Until then, it starts at an unpredictable place.
  static void seed(int64_t seed);

  /// The position of the first of them in the stream.
  uint64_t first() const { return first_; }
  uint64_t bits(int64_t i) const { return scramble(first_ + i); }
  /// A multiple of `2^-digits` in `[0, 1)`.
  double unit(int64_t i, int digits = 53) const {
    return static_cast<double>(static_cast<int64_t>(bits(i) >> (64 - digits) << (53 - digits))) * 0x1p-53;
  }
  /// A whole number in `[0, bound)`.
  uint64_t below(int64_t i, uint64_t bound) const { return (static_cast<__uint128_t>(bits(i)) * bound) >> 64; }

 private:
  static uint64_t scramble(uint64_t position) {
    uint64_t z = position * 0x9e3779b97f4a7c15;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
  }

  uint64_t first_;
};

/// How many binary digits a real dtype's numbers have, leaving out the sign.
constexpr int digits_of(DType dtype) {
  switch (dtype) {
    case DType::Bool:
      return 1;
    case DType::UInt8:
    case DType::BFloat16:
      return 8;
    case DType::Float16:
      return 11;
    case DType::Float32:
      return 24;
    case DType::Float64:
      return 53;
    default:
      return 8 * size_of(dtype) - 1;
  }
}

/// The least positive number that a floating dtype holds with all its digits.
constexpr double least_normal(DType dtype) {
  return dtype == DType::Float64 ? 0x1p-1022 : dtype == DType::Float16 ? 0x1p-14 : 0x1p-126;
}

/// The C++ type of a `Generator?` parameter, which must be None.
struct DefaultGenerator {};

template <>
struct Unbox<DefaultGenerator> {
  static DefaultGenerator from(const Value* v);
};

}  // namespace rush::ops
