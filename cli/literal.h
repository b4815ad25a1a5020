#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "rushlight/core/type.h"

namespace rush::cli {

constexpr Type::Kind kNumberKinds[] = {Type::Kind::Bool, Type::Kind::Int, Type::Kind::Float, Type::Kind::Number};

inline bool takes(const Type& type, Type::Kind kind) { return find_kind(type, kind) != nullptr; }

/// The number, if that is all that the text holds.
std::optional<int64_t> parse_int(std::string_view text);
/// Removes an ending such as ":int64", if the text has one, and gives its dtype.
std::optional<DType> take_dtype_suffix(std::string_view& text);

/// A tensor of `sizes.product()` numbers, in the dtype that holds them all exactly.
Tensor tensor_of(std::span<const Value> numbers, const Dims& sizes);

/// The value of `type` that the text spells, if it spells one. Strings need no quotes, and containers are JSON.
/// A tensor is a number or nested lists, typed as `torch.tensor` would type them unless a dtype follows.
std::optional<Value> parse_literal(const std::string& text, const Type& type);

}  // namespace rush::cli
