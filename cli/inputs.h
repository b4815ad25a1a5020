#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "rushlight/jit/script_module.h"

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
/// An image is preprocessed as the model's recipe says.
Arguments bind_inputs(const ScriptModule& model, const std::string& method, std::span<const Input> inputs,
                      uint64_t seed, const Limits& limits);

}  // namespace rush::cli
