#pragma once

#include <complex>
#include <cstdint>
#include <optional>
#include <string_view>

#include "rushlight/base/standard.h"

namespace rush {

/// Element types. The numbers are PyTorch's, which is how model code names them.
enum class DType : uint8_t {
  UInt8 = 0,
  Int8 = 1,
  Int16 = 2,
  Int32 = 3,
  Int64 = 4,
  Float16 = 5,
  Float32 = 6,
  Float64 = 7,
  Complex64 = 9,
  Complex128 = 10,
  Bool = 11,
  QInt8 = 12,
  QUInt8 = 13,
  QInt32 = 14,
  BFloat16 = 15,
};

/// An IEEE half-precision number, for storage. Conversion rounds to nearest even.
struct Float16 {
  Float16() = default;
  explicit Float16(float value);
  explicit operator float() const;
  uint16_t bits;
};

/// The upper half of a float32, for storage. Conversion rounds to nearest even.
struct BFloat16 {
  BFloat16() = default;
  explicit BFloat16(float value);
  explicit operator float() const;
  uint16_t bits;
};

/// PyTorch's name for the dtype, such as "float32".
std::string_view name_of(DType dtype);
/// The dtype with that name, if there is one.
std::optional<DType> dtype_named(std::string_view name);
/// The dtype with PyTorch's number `code`. Throws for one that isn't supported.
DType dtype_from_code(int64_t code);

/// Bytes per element.
constexpr int64_t size_of(DType dtype) {
  constexpr int64_t kSizes[] = {1, 1, 2, 4, 8, 2, 4, 8, 0, 8, 16, 1, 1, 1, 4, 2};
  return kSizes[static_cast<int>(dtype)];
}

/// The kinds of dtype. Bool is of none of them.
constexpr bool is_integer(DType dtype) { return dtype <= DType::Int64; }
constexpr bool is_half(DType dtype) { return dtype == DType::Float16 || dtype == DType::BFloat16; }
constexpr bool is_floating(DType dtype) { return is_half(dtype) || dtype == DType::Float32 || dtype == DType::Float64; }
constexpr bool is_complex(DType dtype) { return dtype == DType::Complex64 || dtype == DType::Complex128; }
constexpr bool is_quantized(DType dtype) { return dtype >= DType::QInt8 && dtype <= DType::QInt32; }

/// The dtype whose elements are the C++ type `T`.
template <typename T>
constexpr DType dtype_of() {
  if constexpr (std::is_same_v<T, bool>)
    return DType::Bool;
  else if constexpr (std::is_same_v<T, uint8_t>)
    return DType::UInt8;
  else if constexpr (std::is_same_v<T, int8_t>)
    return DType::Int8;
  else if constexpr (std::is_same_v<T, int16_t>)
    return DType::Int16;
  else if constexpr (std::is_same_v<T, int32_t>)
    return DType::Int32;
  else if constexpr (std::is_same_v<T, int64_t>)
    return DType::Int64;
  else if constexpr (std::is_same_v<T, Float16>)
    return DType::Float16;
  else if constexpr (std::is_same_v<T, BFloat16>)
    return DType::BFloat16;
  else if constexpr (std::is_same_v<T, float>)
    return DType::Float32;
  else if constexpr (std::is_same_v<T, double>)
    return DType::Float64;
  else if constexpr (std::is_same_v<T, std::complex<float>>)
    return DType::Complex64;
  else {
    static_assert(std::is_same_v<T, std::complex<double>>, "no dtype has elements of this type");
    return DType::Complex128;
  }
}

}  // namespace rush
