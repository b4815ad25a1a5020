#include "tensordict/stacks.h"

#include <algorithm>

#include "base/check.h"
#include "core/format.h"
#include "core/layout.h"
#include "ops/dispatch/dispatch.h"
#include "ops/dispatch/subscript.h"
#include "rushlight/ops/functions.h"

namespace rush::tensordict {
namespace {

/// What the members of a stack must agree in, under a key, for it to have a dense form.
struct Form {
  Form(const Node& member, const std::string& key) {
    const Node* node = &member;
    while (node->lazy) node = node->lazy->bases[0].node();
    const Item* item = node->find(key);
    if (item == nullptr) return;
    exists = true;
    is_child = item->is_child();
    if (item->is_tensor()) dtype = item->tensor.dtype();
    features = (is_child ? item->child.batch_size() : item->tensor.sizes()).slice(node->batch.size());
  }

  bool operator==(const Form&) const = default;

  bool exists = false;
  bool is_child = false;
  std::optional<DType> dtype;
  Dims features;
};

Tensor positions_in(const Dims& sizes) { return reshape(ops::call("aten::arange", sizes.product()), sizes); }

bool is_same(const Tensor& a, const Tensor& b) { return ops::call("aten::all", eq(a, b)).item<bool>(); }

bool takes_all(const Index& index) {
  const auto* slice = std::get_if<Slice>(&index);
  return slice != nullptr && slice->start.value_or(0) == 0 && !slice->stop && slice->step == 1;
}

/// The elements of a stack at some coordinates, which are given for each of its dimensions by tensors of one shape.
TensorDict pick(const Node& stack, std::vector<Tensor> coordinates) {
  const Tensor members = coordinates[stack.lazy->dim];
  for (int64_t dim = 0; dim < members.dim(); ++dim) {
    if (is_same(members, narrow(members, dim, 0, 1))) continue;
    std::vector<TensorDict> parts;
    for (int64_t i = 0; i < members.size(dim); ++i) {
      std::vector<Tensor> own = coordinates;
      for (Tensor& along : own) along = select(along, dim, i);
      parts.push_back(pick(stack, std::move(own)));
    }
    return lazy_stack(parts, dim);
  }
  const TensorDict& member = stack.lazy->bases[members.to_vector<int64_t>()[0]];
  coordinates.erase(coordinates.begin() + stack.lazy->dim);
  if (!coordinates.empty()) return member.sub_view(Indices(coordinates.begin(), coordinates.end()));
  TensorDict repeated = member;
  for (int64_t dim = members.dim(); dim-- > 0;) repeated = lazy_stack(std::vector(members.size(dim), repeated), 0);
  return repeated;
}

}  // namespace

bool is_ragged(const Node& node) {
  if (!is_stack(node)) return false;
  const Node& first = *node.lazy->bases[0].node();
  const std::shared_ptr<const KeyTable> keys = keys_of(first);
  for (const TensorDict& base : node.lazy->bases) {
    const Node& member = *base.node();
    if (member.batch != first.batch || is_ragged(member) || keys_of(member)->names().size() != keys->names().size())
      return true;
    for (const std::string& key : keys->names()) {
      if (Form(member, key) != Form(first, key)) return true;
    }
  }
  return false;
}

TensorDict restacked(const Node& stack, const std::vector<TensorDict>& members, int64_t dim) {
  TensorDict result = lazy_stack(members, dim);
  if (is_stack(stack)) result.node()->traits = stack.traits;
  return result;
}

TensorDict member_at(const TensorDict& dict, int64_t dim, int64_t position) {
  if (dict.stack_dim() == dim) return dict.node()->lazy->bases[position];
  Indices indices(dim, Slice());
  indices.emplace_back(position);
  return dict.sub_view(indices);
}

std::optional<TensorDict> view_of_members(const TensorDict& stack, const Indices& indices) {
  const Node& node = *stack.node();
  // The index along the stack picks members, and the others apply to each.
  Index along = Slice();
  const auto rest = std::make_shared<Indices>();
  int64_t taken = 0;
  int64_t result_dim = node.lazy->dim;
  bool is_separable = true;
  for (const Index& index : indices) {
    const int64_t count = ops::dims_taken(index);
    const auto* tensor = std::get_if<Tensor>(&index);
    const bool is_along = taken == node.lazy->dim && count == 1;
    is_separable = is_separable && (tensor == nullptr || (is_along && tensor->dim() == 1));
    is_along ? void(along = index) : rest->push_back(index);
    if (!is_along && taken <= node.lazy->dim) result_dim += std::holds_alternative<int64_t>(index) ? -1 : 1 - count;
    taken += count;
  }
  const Tensor picked = is_separable ? index(positions_in({node.batch[node.lazy->dim]}), {along}) : Tensor();
  if (!is_separable || picked.numel() == 0) {
    if (!is_ragged(node)) return std::nullopt;
    return rearrange_members(stack, [&](const Tensor& x) { return index(x, indices); });
  }
  std::vector<TensorDict> members;
  for (const int64_t position : picked.to_vector<int64_t>()) {
    const TensorDict& member = node.lazy->bases[position];
    members.push_back(std::ranges::all_of(*rest, takes_all) ? member : view_with(member, rest));
  }
  return picked.dim() == 0 ? members[0] : restacked(node, members, result_dim);
}

TensorDict rearrange_members(const TensorDict& stack, FunctionRef<Tensor(const Tensor&)> function) {
  const Dims& batch = stack.batch_size();
  check<UnsupportedError>(!batch.contains(-1),
                          "the members of a stack of batch size {} differ in theirs. Index it first", batch);
  std::vector<Tensor> coordinates;
  for (int64_t dim = 0; dim < batch.size(); ++dim) {
    const Tensor along = positions_in(Dims::filled(batch.size(), 1).with(dim, batch[dim]));
    coordinates.push_back(function(contiguous(expand(along, batch))));
  }
  return coordinates[0].numel() == 0 ? TensorDict(coordinates[0].sizes()) : pick(*stack.node(), coordinates);
}

}  // namespace rush::tensordict

namespace rush {

TensorDict lazy_stack(const std::vector<TensorDict>& dicts, int64_t dim) {
  check(!dicts.empty(), "there are no dicts to stack");
  Dims batch = dicts[0].batch_size();
  for (const TensorDict& dict : dicts) {
    check(dict.batch_dims() == batch.size(), "the batch sizes {} and {} can't be stacked", dicts[0].batch_size(),
          dict.batch_size());
    for (int64_t d = 0; d < batch.size(); ++d) {
      if (dict.batch_size()[d] != batch[d]) batch[d] = -1;
    }
  }
  dim = wrap_dim(dim, batch.size() + 1);
  batch.insert(dim, dicts.size());
  return tensordict::Node::make_lazy(std::move(batch), {dicts, dim});
}

std::vector<TensorDict> TensorDict::tensordicts() const {
  return is_stack(*node_) ? node_->lazy->bases : std::vector<TensorDict>();
}

std::optional<int64_t> TensorDict::stack_dim() const {
  return is_stack(*node_) ? std::optional(node_->lazy->dim) : std::nullopt;
}

void TensorDict::insert(int64_t position, const TensorDict& member) const {
  check(is_stack(*node_), "only a lazy stack has members");
  check(!is_locked(), "the TensorDict is locked. Call unlock_ first");
  check(node_->parents == 0 && member.node_ != node_, "the stack is part of another dict, so its batch size is fixed");
  std::vector<TensorDict> members = tensordicts();
  members.insert(members.begin() + wrap_dim(position, members.size() + 1), member);
  node_->batch = lazy_stack(members, node_->lazy->dim).batch_size();
  node_->set_lazy({members, node_->lazy->dim});
}

}  // namespace rush
