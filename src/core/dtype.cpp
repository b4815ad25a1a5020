#include "rushlight/core/dtype.h"

#include <bit>
#include <cmath>
#include <utility>

#include "base/check.h"

namespace rush {
namespace {

constexpr std::pair<DType, std::string_view> kNames[] = {
    {DType::UInt8, "uint8"},           {DType::Int8, "int8"},       {DType::Int16, "int16"},
    {DType::Int32, "int32"},           {DType::Int64, "int64"},     {DType::Float16, "float16"},
    {DType::Float32, "float32"},       {DType::Float64, "float64"}, {DType::Complex64, "complex64"},
    {DType::Complex128, "complex128"}, {DType::Bool, "bool"},       {DType::BFloat16, "bfloat16"},
    {DType::QInt8, "qint8"},           {DType::QUInt8, "quint8"},   {DType::QInt32, "qint32"},
};

/// `bits >> shift`, rounded to nearest even.
uint32_t round_off(uint32_t bits, int shift) { return (bits + (1U << (shift - 1)) - 1 + (bits >> shift & 1)) >> shift; }

constexpr uint32_t kExponentGap = (127 - 15) << 23;  // Between the biases of float32 and float16.

}  // namespace

Float16::Float16(float value) : bits(std::signbit(value) ? 0x8000 : 0) {
  const float magnitude = std::abs(value);
  if (std::isnan(value)) {
    bits |= 0x7e00;
  } else if (magnitude >= 65520.0F) {  // Halfway between the largest finite value and 2^16.
    bits |= 0x7c00;
  } else if (magnitude < 0x1p-14F) {  // Subnormals count in steps of 2^-24.
    bits |= static_cast<uint16_t>(std::nearbyint(magnitude * 0x1p24F));
  } else {
    bits |= round_off(std::bit_cast<uint32_t>(magnitude) - kExponentGap, 13);
  }
}

Float16::operator float() const {
  const uint32_t rest = bits & 0x7fff;
  const float magnitude = rest >= 0x7c00  ? std::bit_cast<float>(0x7f800000 | rest << 13)
                          : rest < 0x0400 ? static_cast<float>(rest) * 0x1p-24F
                                          : std::bit_cast<float>((rest << 13) + kExponentGap);
  return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}

BFloat16::BFloat16(float value) : bits(std::isnan(value) ? 0x7fc0 : round_off(std::bit_cast<uint32_t>(value), 16)) {}

BFloat16::operator float() const { return std::bit_cast<float>(uint32_t{bits} << 16); }

std::string_view name_of(DType dtype) {
  for (const auto& [candidate, name] : kNames) {
    if (candidate == dtype) return name;
  }
  return "unknown";
}

std::optional<DType> dtype_named(std::string_view name) {
  for (const auto& [dtype, candidate] : kNames) {
    if (candidate == name) return dtype;
  }
  return std::nullopt;
}

DType dtype_from_code(int64_t code) {
  for (const auto& [dtype, name] : kNames) {
    if (static_cast<int64_t>(dtype) == code) return dtype;
  }
  fail<UnsupportedError>("PyTorch's dtype number {} is unsupported", code);
}

}  // namespace rush
