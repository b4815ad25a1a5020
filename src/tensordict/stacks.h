#pragma once

#include <optional>
#include <span>

#include "base/function_ref.h"
#include "tensordict/access.h"

// Lazy stacks. One is *ragged* if its members differ in their keys, or in the shapes or types of their entries. It then
// has no dense form, so an operation goes to each member, or moves whole members.

namespace rush::tensordict {

inline bool is_stack(const Node& node) { return node.lazy && !node.lazy->indices; }
/// Looks at the entries of the members, but not below them.
bool is_ragged(const Node& node);

/// A lazy stack of other members, whose dimension has the same name.
TensorDict restacked(const Node& stack, const std::vector<TensorDict>& members, int64_t dim);

/// A view of what a dict has at one position along a batch dimension. Of a stack along it, that is the member.
TensorDict member_at(const TensorDict& dict, int64_t dim, int64_t position);

/// The elements at spelled-out indices, as views of the members. Nothing if a sub-view of the whole serves better.
std::optional<TensorDict> view_of_members(const TensorDict& stack, const Indices& indices);

/// Views of the members, arranged as a function arranges the elements of a tensor of the batch's shape.
TensorDict rearrange_members(const TensorDict& stack, FunctionRef<Tensor(const Tensor&)> function);

}  // namespace rush::tensordict
