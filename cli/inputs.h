#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "rushlight/core/signature.h"

namespace rush::cli {

/// One `--input` or `--random`.
struct Input {
  std::string name;  ///< A parameter, or a dotted path into one. Empty for an input that binds in order.
  std::string text;  ///< A file or a literal.
  std::optional<TensorType> random;
};

/// Reads `[NAME=]FILE_OR_LITERAL`.
Input parse_input(std::string_view text);
/// Reads `[NAME=]1x3x224x224[:DTYPE]`.
Input parse_random(std::string_view text);

/// The arguments that the inputs spell. Those with no name take, in order, the parameters that the others leave.
Arguments bind_inputs(const Signature& signature, std::span<const Input> inputs, uint64_t seed);

}  // namespace rush::cli
