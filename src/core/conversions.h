#pragma once

#include <optional>

#include "rushlight/core/type.h"

// The conversions that are made without being asked for, between types that aren't containers.

namespace rush {

/// How freely a value is converted. Each level allows all that those before it do.
enum class Leniency : uint8_t {
  Store,     ///< Where it is stored, returned or passed to a function: a number widens, and a string names a device.
  Dispatch,  ///< Where the operator table binds it: an int also serves as a bool.
  Operator,  ///< Where Python code passes it to an operator: a tensor also serves as the number that it holds.
};

/// The cost of making one container of another, or a list of a number, beyond that of converting the items.
inline constexpr int kContainerCost = 1;

/// How far a value of one kind is from another kind, or nothing if it can't be converted. The overload whose
/// conversions cost the least in sum is the one that is called.
constexpr std::optional<int> conversion_cost(Type::Kind from, Type::Kind to, Leniency leniency) {
  using enum Type::Kind;
  constexpr int kWidening = 2;
  constexpr int kNarrowing = 4;
  if (from == String && to == Device) return 1;
  if (to < Bool || to > Number) return std::nullopt;
  if (from == Number) return to == Bool ? std::nullopt : std::optional(kWidening);
  if (from >= Bool && from < to)
    return to == Number ? kWidening : kWidening + static_cast<int>(to) - static_cast<int>(from) - 1;
  if (from == Int && to == Bool && leniency >= Leniency::Dispatch) return kNarrowing;
  if (from == Tensor && leniency >= Leniency::Operator) return kNarrowing;
  return std::nullopt;
}

/// The kind of a value's type, or Any for a container or an object.
inline Type::Kind plain_kind(const Value& value) {
  using enum Type::Kind;
  static constexpr Type::Kind kKinds[] = {None, Bool, Int, Float, Complex, String, Device, Tensor};
  return value.kind() <= Value::Kind::Tensor ? kKinds[static_cast<int>(value.kind())] : Any;
}

/// Makes a conversion of a number or a string that `conversion_cost` allows.
inline Value convert_plain(const Value& value, Type::Kind to) {
  switch (to) {
    case Type::Kind::Bool:
      return value.to_int() != 0;
    case Type::Kind::Int:
      return value.to_int();
    case Type::Kind::Float:
      return value.to_float();
    case Type::Kind::Complex:
      return value.to_complex();
    default:
      return Device{value.string()};
  }
}

}  // namespace rush
