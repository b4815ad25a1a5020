#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace rush::scripting {

/// The operator that code calls by a dotted name, such as "aten::add" for `torch.add` and "aten::Int" for `int`. Where
/// an archive of this `version` meant something else by it, the operator is the one in `legacy::`.
std::optional<std::string> operator_called(std::string_view callee, int64_t version);

}  // namespace rush::scripting
