#pragma once

#include <optional>
#include <string_view>

namespace rush::scripting {

/// For an operator that PyTorch has only after some Python module has defined it, TorchScript that does the same with
/// the built-in ones. It is a `def` from after the function's name. In it, `$name` stands for the function that this
/// gives for "plain::name".
std::optional<std::string_view> plain_form(std::string_view operator_name);

}  // namespace rush::scripting
