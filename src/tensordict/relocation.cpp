#include "tensordict/relocation.h"

#include <map>
#include <set>

#include "base/check.h"
#include "base/integers.h"
#include "base/mapped_file.h"
#include "base/memory.h"
#include "core/storage.h"
#include "formats/elements.h"
#include "rushlight/ops/functions.h"
#include "tensordict/alignment.h"

namespace rush {
namespace tensordict {

Tensor exposed(const Tensor& x) {
  x.storage()->expose();
  return x;
}

void take_tensors(const TensorDict& dict, const TensorDict& copy) {
  std::vector<std::pair<Node*, const Node*>> pending = {{dict.node(), copy.node()}};
  std::set<const Node*> seen;
  std::map<const void*, std::pair<Tensor, Tensor>> moved;
  while (!pending.empty()) {
    const auto [own, other] = pending.back();
    pending.pop_back();
    if (!seen.insert(own).second) continue;
    for (size_t i = 0; own->lazy && i < own->lazy->bases.size(); ++i)
      pending.emplace_back(own->lazy->bases[i].node(), other->lazy->bases[i].node());
    if (other->traits) own->own_traits().folder = other->traits->folder;
    for (size_t i = 0; i < own->items.size(); ++i) {
      Item& item = own->items[i];
      const Item* saved = other->find(own->keys->names()[i]);
      if (item.is_child()) pending.emplace_back(item.child.node(), saved->child.node());
      if (item.is_tensor())
        item.tensor = moved.try_emplace(item.tensor.identity(), item.tensor, saved->tensor).first->second.second;
    }
  }
}

void share_tensors(const TensorDict& dict) {
  std::map<const void*, std::pair<int64_t, std::vector<Tensor*>>> places;  // Each tensor's offset, and who holds it.
  int64_t size = 0;
  for (Node* node : Node::reachable({dict.node()})) {
    for (Item& item : node->items) {
      if (!item.is_tensor() || node->backing == Backing::Shared || node->backing == Backing::Files) continue;
      check(!item.tensor.requires_grad() && !is_quantized(item.tensor.dtype()),
            "a tensor that is quantized or requires gradients can't be shared");
      auto& [offset, holders] = places[item.tensor.identity()];
      if (holders.empty())
        offset = std::exchange(size, size + round_up(item.tensor.numel() * size_of(item.tensor.dtype()), kAlignment));
      holders.push_back(&item.tensor);
    }
  }
  const Bytes memory = map_shared_memory(size);
  for (const auto& [identity, place] : places) {
    const Tensor old = *place.second[0];
    const Tensor moved = io::tensor_over(memory.slice(place.first, old.numel() * size_of(old.dtype()), "a tensor"),
                                         old.dtype(), old.sizes());
    copy_(exposed(moved), old);
    for (Tensor* holder : place.second) *holder = moved;
  }
}

}  // namespace tensordict

const TensorDict& TensorDict::share_memory_() const {
  for (const tensordict::Node* node : tensordict::Node::reachable({node_})) {
    check(node->backing != tensordict::Backing::Files,
          "the TensorDict is mapped from files, which processes share already");
  }
  tensordict::share_tensors(*this);
  tensordict::set_backing(*this, tensordict::Backing::Shared);
  return *this;
}

}  // namespace rush
