#pragma once

#include <string_view>

#include "rushlight/core/value.h"

// The layers that `optimize_for_mobile` packs for XNNPACK, which PyTorch calls op contexts. A file holds their plain
// weights and settings. Here each is a named tuple of those, with the name of PyTorch's class, so it is a constant like
// any other, and a plan does the packing.

namespace rush::io {

constexpr std::string_view kLinearContext = "__torch__.torch.classes.xnnpack.LinearOpContext";
constexpr std::string_view kConvolutionContext = "__torch__.torch.classes.xnnpack.Conv2dOpContext";
constexpr std::string_view kTransposedContext = "__torch__.torch.classes.xnnpack.TransposeConv2dOpContext";

bool is_op_context_class(std::string_view name);
bool is_op_context(const Value& value);

/// Checks and names the parts of a context. They are in the order of its pickle, which is also that of the arguments
/// of its `prepack` operator.
Value make_op_context(std::string_view class_name, std::span<const Value> parts);

}  // namespace rush::io
