#pragma once

#include <cmath>
#include <complex>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "rushlight/libtorch/error.h"

// Element types, and single numbers.

namespace rush::libtorch {

/// 16-bit numbers. Arithmetic on them is done as floats.
struct Half {
  Half() = default;
  Half(float value);
  operator float() const;
  uint16_t x;
};
struct BFloat16 {
  BFloat16() = default;
  BFloat16(float value);
  operator float() const;
  uint16_t x;
};

// Each element type, with its name and its number.
// clang-format off
#define RUSH_TORCH_SCALAR_TYPES(X)                                                                                \
  X(uint8_t, Byte, 0) X(int8_t, Char, 1) X(int16_t, Short, 2) X(int, Int, 3) X(int64_t, Long, 4) X(Half, Half, 5) \
  X(float, Float, 6) X(double, Double, 7) X(std::complex<float>, ComplexFloat, 9)                                 \
  X(std::complex<double>, ComplexDouble, 10) X(bool, Bool, 11) X(BFloat16, BFloat16, 15)
// clang-format on

#define RUSH_TORCH_MEMBER(T, name, number) name = (number),
enum class ScalarType : int8_t {
  RUSH_TORCH_SCALAR_TYPES(RUSH_TORCH_MEMBER) QInt8 = 12,
  QUInt8,
  QInt32,
  Undefined = -1
};
#undef RUSH_TORCH_MEMBER
using Dtype = ScalarType;

template <typename T>
struct CppTypeToScalarType;

#define RUSH_TORCH_CONSTANT(T, name, number)              \
  inline constexpr ScalarType k##name = ScalarType::name; \
  template <>                                             \
  struct CppTypeToScalarType<T> : std::integral_constant<ScalarType, k##name> {};
RUSH_TORCH_SCALAR_TYPES(RUSH_TORCH_CONSTANT)
#undef RUSH_TORCH_CONSTANT

inline constexpr ScalarType kQInt8 = ScalarType::QInt8, kQUInt8 = ScalarType::QUInt8, kQInt32 = ScalarType::QInt32;
inline constexpr ScalarType kUInt8 = kByte, kInt8 = kChar, kInt16 = kShort, kInt32 = kInt, kInt64 = kLong;
inline constexpr ScalarType kU8 = kByte, kI8 = kChar, kI16 = kShort, kI32 = kInt, kI64 = kLong;
inline constexpr ScalarType kFloat16 = kHalf, kFloat32 = kFloat, kFloat64 = kDouble;
inline constexpr ScalarType kF16 = kHalf, kF32 = kFloat, kF64 = kDouble;

/// Such as "Float".
const char* toString(ScalarType type);
std::ostream& operator<<(std::ostream& out, ScalarType type);
size_t elementSize(ScalarType type);
constexpr bool isFloatingType(ScalarType type) { return (type >= kHalf && type <= kDouble) || type == kBFloat16; }
constexpr bool isComplexType(ScalarType type) { return type == kComplexFloat || type == kComplexDouble; }
constexpr bool isIntegralType(ScalarType type, bool includeBool) {
  return (type >= kByte && type <= kLong) || (includeBool && type == kBool);
}

/// libtorch's second way to name an element type, which `Tensor::dtype` returns.
class TypeMeta {
 public:
  constexpr TypeMeta() = default;
  static constexpr TypeMeta fromScalarType(ScalarType type) { return TypeMeta(type); }
  template <typename T>
  static constexpr TypeMeta Make() {
    return TypeMeta(CppTypeToScalarType<T>::value);
  }

  constexpr ScalarType toScalarType() const { return type_; }
  template <typename T>
  constexpr bool Match() const {
    return *this == Make<T>();
  }
  size_t itemsize() const { return elementSize(type_); }
  /// That of the C++ type, such as "float".
  std::string_view name() const;

  friend constexpr bool operator==(TypeMeta a, TypeMeta b) { return a.type_ == b.type_; }
  friend constexpr bool operator==(TypeMeta a, ScalarType b) { return a.type_ == b; }
  friend constexpr bool operator==(ScalarType a, TypeMeta b) { return a == b.type_; }
  friend constexpr bool operator!=(TypeMeta a, TypeMeta b) { return a.type_ != b.type_; }
  friend constexpr bool operator!=(TypeMeta a, ScalarType b) { return a.type_ != b; }
  friend constexpr bool operator!=(ScalarType a, TypeMeta b) { return a != b.type_; }
  friend std::ostream& operator<<(std::ostream& out, TypeMeta type) { return out << type.name(); }

 private:
  constexpr explicit TypeMeta(ScalarType type) : type_(type) {}

  ScalarType type_ = ScalarType::Undefined;
};

constexpr ScalarType typeMetaToScalarType(TypeMeta type) { return type.toScalarType(); }
constexpr TypeMeta scalarTypeToTypeMeta(ScalarType type) { return TypeMeta::fromScalarType(type); }

/// A bool, an integer, a real or a complex number.
class Scalar {
 public:
  Scalar() = default;
  template <typename T, std::enable_if_t<std::is_integral_v<T> || std::is_enum_v<T>, int> = 0,
            typename = std::enable_if_t<std::is_convertible_v<T, int64_t>>>
  Scalar(T integer) : type_(std::is_same_v<T, bool> ? kBool : kLong), integer_(static_cast<int64_t>(integer)) {}
  Scalar(double real) : type_(kDouble), number_(real) {}
  Scalar(Half real) : Scalar(static_cast<float>(real)) {}
  Scalar(BFloat16 real) : Scalar(static_cast<float>(real)) {}
  template <typename T>
  Scalar(std::complex<T> number) : type_(kComplexDouble), number_(number) {}

  ScalarType type() const { return type_; }
  bool isBoolean() const { return type_ == kBool; }
  bool isIntegral(bool includeBool = false) const { return isIntegralType(type_, includeBool); }
  bool isFloatingPoint() const { return type_ == kDouble; }
  bool isComplex() const { return type_ == kComplexDouble; }

  /// Throws if `T` can't hold the number.
  template <typename T>
  T to() const {
    const std::complex<double> number = isIntegral(true) ? static_cast<double>(integer_) : number_;
    if constexpr (std::is_same_v<T, bool>) {
      return number != 0.0;
    } else if constexpr (std::is_same_v<T, std::complex<float>> || std::is_same_v<T, std::complex<double>>) {
      return T(number);
    } else {
      if (number.imag() != 0 || !fits<T>(number.real()))
        throw std::runtime_error(str("the value ", *this, " cannot be converted to that type without overflow"));
      return isIntegral(true) ? static_cast<T>(integer_) : static_cast<T>(number.real());
    }
  }
#define RUSH_TORCH_CONVERSION(T, name, number) \
  T to##name() const { return to<T>(); }
  RUSH_TORCH_SCALAR_TYPES(RUSH_TORCH_CONVERSION)
#undef RUSH_TORCH_CONVERSION

  Scalar operator-() const {
    return isIntegral(true) ? Scalar(-integer_) : isComplex() ? Scalar(-number_) : Scalar(-number_.real());
  }
  friend std::ostream& operator<<(std::ostream& out, const Scalar& scalar);

 private:
  template <typename T>
  static bool fits(double real) {
    using Limits = std::numeric_limits<T>;
    if constexpr (std::is_integral_v<T>) {
      // A negative integer wraps round in an unsigned type.
      const auto most = static_cast<double>(Limits::max());
      return real >= (Limits::is_signed ? static_cast<double>(Limits::min()) : -most) && real <= most;
    } else {
      return !std::isfinite(real) || std::isfinite(static_cast<double>(static_cast<T>(real)));
    }
  }

  ScalarType type_ = kLong;
  int64_t integer_ = 0;
  std::complex<double> number_;
};

}  // namespace rush::libtorch
