#pragma once

#include <string>
#include <unordered_map>

#include "base/function_ref.h"
#include "program/ir/class.h"
#include "program/module/tree.h"

// What a class's code does with its submodules.

namespace rush::ir {

/// Visits the nodes of a block, and of the blocks in those.
void for_each_node(const Block& block, FunctionRef<void(const Node&)> visit);

/// The dotted path of each register of a method that holds `self`, or an attribute that lies below it.
std::unordered_map<Register, std::string> attribute_paths(const Graph& graph);

/// The attribute that a node reads, or calls the getter of. Empty if it does neither.
std::string_view attribute_read_by(const Node& node);

/// Whether `path` is `ancestor` or lies below it.
bool lies_within(std::string_view path, std::string_view ancestor);

void add_uses(const Class& cls, const std::string& path, nn::Uses& uses);

/// Whether a method has a convolution whose groups are a constant that doesn't divide `outputs`, as a trace may.
bool has_groups_that_exclude(const Class& cls, int64_t outputs);

/// Whether a method never asks for the mode, and has a dropout or a batch norm whose flag is the constant `training`.
bool has_mode_baked_in(const Class& cls, bool training);

}  // namespace rush::ir
