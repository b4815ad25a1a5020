// The functions that `quantize` writes into a file to expand its weights. They are plain TorchScript, which PyTorch
// runs as it stands. Here each is replaced by one operator, so that products can tell where their weights come from.
#pragma once

#include <optional>
#include <string_view>

#include "program/ir/function.h"

namespace rush::scripting {

/// By its name in the file.
const ir::Function& intrinsic(std::string_view name);

/// The graph to run in place of that of a loaded function, if the function is one of them and hasn't been changed.
std::optional<ir::Graph> as_intrinsic(std::string_view qualified_name, const ir::Graph& graph);

}  // namespace rush::scripting
