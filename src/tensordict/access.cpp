#include "tensordict/access.h"

#include <algorithm>

#include "base/check.h"
#include "core/format.h"
#include "core/layout.h"
#include "core/storage.h"
#include "ops/dispatch/subscript.h"
#include "tensordict/stacks.h"

namespace rush::tensordict {

TensorDict view_with(const TensorDict& base, std::shared_ptr<const Indices> indices) {
  if (std::optional<TensorDict> view = is_stack(*base.node()) ? view_of_members(base, *indices) : std::nullopt)
    return *std::move(view);
  Dims batch = indexed_batch(base.batch_size(), *indices);
  return Node::make_lazy(std::move(batch), {{base}, 0, std::move(indices)});
}

std::shared_ptr<const KeyTable> keys_of(const Node& node) {
  if (!node.lazy) return node.present_keys();
  std::shared_ptr<const KeyTable> common = keys_of(*node.lazy->bases[0].node());
  for (const TensorDict& base : std::span(node.lazy->bases).subspan(1)) {
    const std::shared_ptr<const KeyTable> own = keys_of(*base.node());
    if (own == common || own->names() == common->names()) continue;
    const auto kept = std::make_shared<KeyTable>();
    for (const std::string& name : common->names()) {
      if (own->find(name)) kept->add(name);
    }
    common = kept;
  }
  return common;
}

bool has_key(const Node& node, const std::string& key) {
  if (!node.lazy) return node.find(key) != nullptr;
  return std::ranges::all_of(node.lazy->bases, [&](const TensorDict& base) { return has_key(*base.node(), key); });
}

TensorDict child_of(const Node& node, const std::string& key) {
  if (!node.lazy) {
    const Item* item = node.find(key);
    return item != nullptr ? item->child : Item().child;
  }
  std::vector<TensorDict> children;
  for (const TensorDict& base : node.lazy->bases) {
    if (children.emplace_back(child_of(*base.node(), key)).node() == nullptr) return children.back();
  }
  return node.lazy->indices ? view_with(children[0], node.lazy->indices) : restacked(node, children, node.lazy->dim);
}

Item item_of(const Node& node, const std::string& key) {
  if (!node.lazy) {
    const Item* item = node.find(key);
    return item != nullptr ? *item : Item();
  }
  if (TensorDict child = child_of(node, key); child.node() != nullptr) return Item(std::move(child));
  std::vector<Item> parts;
  for (const TensorDict& base : node.lazy->bases) {
    if (!parts.emplace_back(item_of(*base.node(), key)).exists()) return {};
  }
  if (node.lazy->indices) return Item(index(parts[0].tensor, *node.lazy->indices), parts[0].palette);
  check(std::ranges::none_of(parts, &Item::is_child), "'{}' is a dict in some members of the stack, but not in all",
        key);
  for (const Item& part : parts) {
    if (part.tensor.sizes() == parts[0].tensor.sizes()) continue;
    fail("'{}' has the shapes {} and {} in the members of the stack. Index the stack first", key,
         parts[0].tensor.sizes(), part.tensor.sizes());
  }
  return stack_leaves(parts, node.lazy->dim);
}

bool has_tensor(const Node& node, const std::string& key) {
  if (node.lazy) return has_tensor(*node.lazy->bases[0].node(), key);
  const Item* item = node.find(key);
  return item != nullptr && item->is_tensor();
}

void append_identity(const Node& node, std::string& identity) {
  const auto append = [&](auto word) { identity.append(reinterpret_cast<const char*>(&word), sizeof(word)); };
  if (!node.lazy) return append(reinterpret_cast<uintptr_t>(&node));
  append(node.lazy->bases.size());  // No address is this small.
  append(node.lazy->indices ? reinterpret_cast<intptr_t>(node.lazy->indices.get()) : node.lazy->dim);
  for (const TensorDict& base : node.lazy->bases) append_identity(*base.node(), identity);
}

Dims indexed_batch(const Dims& batch, const Indices& indices) {
  return index(Tensor(Storage::allocate(1), {DType::UInt8, batch, Dims::filled(batch.size(), 0)}), indices).sizes();
}

bool all_bases(const Node& node, bool (*test)(const Node&)) {
  if (!node.lazy) return test(node);
  return std::ranges::all_of(node.lazy->bases, [&](const TensorDict& base) { return all_bases(*base.node(), test); });
}

void refuse_key(const Node& node, const NestedKey& path) {
  const std::string there = join(keys_of(node)->names(), [](const std::string& name) { return repr(name); });
  fail<MissingKeyError>("the TensorDict has no key {}. The keys {} [{}]", to_string(path),
                        path.parts.size() > 1 ? "there are" : "are", there);
}

}  // namespace rush::tensordict

namespace rush {

TensorDict TensorDict::sub_view(const Indices& indices) const {
  return tensordict::view_with(*this, std::make_shared<const Indices>(ops::spell_out(indices, batch_dims())));
}

}  // namespace rush
