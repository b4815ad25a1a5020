#pragma once

#include <span>

#include "program/ir/graph.h"

// `with torch.autocast(...)` as TorchScript has it. The manager's own code does nothing there. PyTorch's executor knows
// its class, and casts the operands of certain operators, which aren't quite those that eager PyTorch casts.

namespace rush::interpret {

bool is_autocast(const Value& manager);

/// Casts the tensors among an operator's inputs: to `reduced` for a product, and to float32 where precision matters.
void cast_operands(const ir::Node& node, std::span<Value> inputs, DType reduced);

}  // namespace rush::interpret
