#include "tensordict/changes.h"

#include <algorithm>
#include <map>
#include <unordered_set>

#include "base/check.h"
#include "base/context.h"
#include "core/format.h"
#include "core/layout.h"
#include "core/storage.h"
#include "ops/autograd/views.h"
#include "ops/dispatch/dispatch.h"
#include "ops/dispatch/subscript.h"
#include "rushlight/jit/devices.h"
#include "rushlight/ops/functions.h"
#include "tensordict/alignment.h"
#include "tensordict/stacks.h"

namespace rush::tensordict {
namespace {

bool starts_with(const Dims& sizes, const Dims& prefix) {
  return sizes.size() >= prefix.size() &&
         std::equal(prefix.begin(), prefix.end(), sizes.begin(), [](int64_t a, int64_t b) { return a == b || a < 0; });
}

bool leads_to(std::vector<Node*> starts, const Node* goal) {
  return std::ranges::count(Node::reachable(std::move(starts)), goal) > 0;
}

void require_finite(const TensorDict& parent, const TensorDict& child) {
  const auto is_lazy = [](const Node* node) { return node->lazy != nullptr; };
  const Node::Route route = parent.node()->route_from(child.node());
  bool is_finite = std::ranges::none_of(route.chain, is_lazy);
  if (route.kind == Node::Route::Kind::Unknown) {
    std::vector<Node*> lazy = Node::reachable({child.node()});
    std::erase_if(lazy, std::not_fn(is_lazy));
    is_finite = !leads_to(lazy, parent.node());
  }
  check(is_finite, "it would close a cycle through a lazy stack or a sub-view, which has no finite form");
}

/// A child with fewer batch dimensions than its parent is replaced by a copy that has them all.
Item fitted(Item item, const TensorDict& parent) {
  const Dims& batch = parent.batch_size();
  if (item.is_child()) require_finite(parent, item.child);
  if (item.is_child() && item.child.batch_dims() < batch.size() && starts_with(batch, item.child.batch_size())) {
    check(!leads_to({item.child.node()}, parent.node()),
          "it would close a cycle between dicts of the batch sizes {} and {}", batch, item.child.batch_size());
    item.child = item.child.clone(/*recurse=*/false);
    item.child.set_batch_size(batch);
  }
  require_batch(item, batch);
  const Traits* traits = parent.node()->traits.get();
  if (traits == nullptr || traits->device.empty()) return item;
  if (item.is_tensor()) item.tensor = to(item.tensor, Device{traits->device});
  if (item.is_child() && item.child.device() != traits->device) {
    // On the CPU it stays the same dict, unless it has a device of its own.
    if (traits->device != "cpu" || !item.child.device().empty()) item.child = item.child.clone(/*recurse=*/false);
    item.child.set_device(traits->device);
  }
  return item;
}

Tensor broadcast_to(const Tensor& value, const Dims& sizes) {
  Tensor trimmed = value;
  while (trimmed.dim() > sizes.size() && trimmed.size(0) == 1) trimmed = squeeze(trimmed, 0);
  const auto fits = [](int64_t from, int64_t to) { return from == to || from == 1; };
  check(trimmed.dim() <= sizes.size() &&
            std::ranges::equal(trimmed.sizes(), sizes.slice(sizes.size() - trimmed.dim()), fits),
        "a value of shape {} can't be written to a place of shape {}", value.sizes(), sizes);
  return trimmed.sizes() == sizes ? trimmed : expand(trimmed, sizes);
}

/// A leaf of that batch size with `part` at the indices, and zeros or None elsewhere.
Item embedded(const Item& part, int64_t part_dims, const Dims& batch, const Indices& indices) {
  const Dims sizes = batch + part.tensor.sizes().slice(part_dims);
  if (part.is_tensor()) {
    const Item whole(zeros(sizes, part.tensor.dtype()));
    index_put_(whole.tensor, indices, part.tensor);
    return whole;
  }
  const Joinable both(std::vector{Item::uniform({}, sizes), part});
  const Item whole(both.tensors[0].dense_copy(DType::Int64), both.palette);
  index_put_(whole.tensor, indices, both.tensors[1]);
  return whole;
}

void require_writable(const Tensor& target) {
  check(target.storage()->access() != Storage::Access::ReadOnly, "the tensor is read-only");
  check(!is_expanded(target.type()), "several elements of the {} tensor share one place. Clone it first",
        target.type());
  if (context().grad_enabled) autograd::check_writable(target);
}

}  // namespace

void require_batch(const Item& item, const Dims& batch) {
  const Dims& sizes = item.is_child() ? item.child.batch_size() : item.tensor.sizes();
  check(starts_with(sizes, batch), "its {} {} doesn't start with the batch size {}",
        item.is_child() ? "batch size" : "shape", sizes, batch);
}

void Changes::bind(const TensorDict& dict, const std::string& key, Item item) {
  const Node& node = *dict.node();
  item = fitted(std::move(item), dict);
  if (!node.lazy) {
    check(!node.locked, "the TensorDict is locked. Write in place, as set_ does, or call unlock_");
    bindings_.push_back({dict, key, std::move(item)});
  } else if (node.lazy->indices) {
    bind_in_view(dict, key, item);
  } else {
    for (size_t i = 0; i < node.lazy->bases.size(); ++i) bind(node.lazy->bases[i], key, item.part(node.lazy->dim, i));
  }
}

void Changes::bind_in_view(const TensorDict& view, const std::string& key, const Item& item) {
  const Lazy& lazy = *view.node()->lazy;
  if (has_key(*view.node(), key)) {
    const TensorDict child = child_of(*view.node(), key);
    return child.node() != nullptr && item.is_child() ? merge(child, item.child, Merge::WriteOrBind)
                                                      : write(view, key, item);
  }
  std::string place = key;
  append_identity(*lazy.bases[0].node(), place);
  check(embedded_.try_emplace(std::move(place), 0).second, "the key is new, and would be made in two different ways");
  const Dims& batch = lazy.bases[0].batch_size();
  if (!item.is_child()) return bind(lazy.bases[0], key, embedded(item, view.batch_dims(), batch, *lazy.indices));
  const Alignment all(item.child);
  const TensorDict whole = all.rebuild(batch + item.child.batch_size().slice(view.batch_dims()), [&](size_t leaf) {
    return embedded(all.item(leaf), view.batch_dims(), batch, *lazy.indices);
  });
  bind(lazy.bases[0], key, Item(whole));
}

void Changes::remove(const TensorDict& dict, const std::string& key) {
  if (const Lazy* lazy = dict.node()->lazy.get()) {
    for (const TensorDict& base : lazy->bases) remove(base, key);
    return;
  }
  check(!dict.node()->locked, "the TensorDict is locked. Call unlock_ first");
  bindings_.push_back({dict, key, {}});
}

void Changes::write(const TensorDict& dict, const std::string& key, const Item& given) {
  const Node& node = *dict.node();
  if (is_stack(node) && given.is_tensor() && given.tensor.dim() == 0) {
    for (const TensorDict& member : node.lazy->bases) write(member, key, given);
    return;
  }
  const Item current = item_of(node, key);
  check(!current.is_child() && !given.is_child(), "a dict and a leaf can't be written over each other");
  check(current.is_tensor() == given.is_tensor(),
        "a tensor and a value of another kind can't be written over each other");
  const Item value(broadcast_to(given.tensor, current.tensor.sizes()), given.palette);
  if (node.lazy && node.lazy->indices) return write_in_view(*node.lazy, key, current, value);
  if (node.lazy) {
    for (size_t i = 0; i < node.lazy->bases.size(); ++i) write(node.lazy->bases[i], key, value.part(node.lazy->dim, i));
  } else if (value.palette) {
    check(node.backing == Backing::Heap || node.backing == Backing::Block || equal(current.value(), value.value()),
          "an entry that isn't a tensor can't be changed in shared or mapped memory");
    bindings_.push_back({dict, key, value});
  } else {
    require_writable(current.tensor);
    writes_.push_back({current.tensor, value.tensor, nullptr, key});
  }
}

void Changes::write_in_view(const Lazy& view, const std::string& key, const Item& current, const Item& value) {
  const TensorDict& base = view.bases[0];
  const Item whole = item_of(*base.node(), key);
  if (!base.node()->lazy && whole.is_tensor()) {
    require_writable(whole.tensor);
    const bool is_view = ops::selects_view(*view.indices);
    return writes_.push_back(
        {is_view ? current.tensor : whole.tensor, value.tensor, is_view ? nullptr : view.indices, key});
  }
  const Joinable both(std::vector{whole, value});
  const Item changed(clone(both.tensors[0]), both.palette);
  index_put_(changed.tensor, *view.indices, both.tensors[1]);
  write(base, key, changed);
}

void Changes::merge(const TensorDict& dict, const TensorDict& source, Merge how) {
  const Alignment both(std::vector{source, dict}, Alignment::Keys::OfFirst);
  both.for_each_leaf([&](size_t leaf) {
    const TensorDict& target = both.node(both.site_of(leaf), 1);
    const std::string& key = both.key(leaf);
    const bool exists = has_key(*target.node(), key);
    check<MissingKeyError>(exists || how != Merge::Write, "there is no such key to write to");
    Item item = both.item(leaf);
    if (item.palette && item.is_uniform()) {
      // A source that was a plain dict had no batch for a list to go along.
      const bool is_list =
          item.tensor.dim() == 0 && source.batch_dims() == 0 && !item.palette->is_wrapped && item.value().is_list();
      item = is_list ? Item::of(item.value(), target.batch_size()) : item.spread(target.batch_size());
    }
    exists&& how != Merge::Bind ? write(target, key, item) : bind(target, key, std::move(item));
  });
}

void Changes::drop_repeated_writes() {
  std::multimap<std::pair<const Storage*, int64_t>, Write> kept;
  std::erase_if(writes_, [&](const Write& next) {
    const std::pair place(next.target.storage().get(), next.target.offset());
    for (auto [at, end] = kept.equal_range(place); at != end; ++at) {
      const Write& earlier = at->second;
      if (earlier.target.type() != next.target.type() || earlier.indices != next.indices) continue;
      const DType dtype = next.target.dtype();
      const Tensor a = to(earlier.value, dtype);
      const Tensor b = to(next.value, dtype);
      check(earlier.value.identity() == next.value.identity() ||
                ops::call("aten::all", eq(a, b) | (ne(a, a) & ne(b, b))).item<bool>(),
            "'{}' and '{}' are one tensor, and would be given different values", earlier.key, next.key);
      return true;
    }
    kept.emplace(place, next);
    return false;
  });
}

/// Whichever of the two has no names for the dimensions that they share takes the other's.
void Changes::share_names(const TensorDict& parent, const TensorDict& child) {
  const std::vector<std::string> none(parent.batch_dims());
  const std::vector<std::string> own = parent.names();
  std::vector<std::string> other = child.names();
  const std::vector<std::string> shared(other.begin(), other.begin() + own.size());
  if (shared == own || (child.node()->lazy && !is_stack(*child.node()))) return;
  if (own == none) return parent.set_names(shared);
  std::ranges::copy(own, other.begin());
  child.set_names(other);
}

void Changes::commit() {
  for (const auto& [dict, key, item] : bindings_) {
    if (item.is_child() && (dict.node()->traits || traits_of(*item.child.node()))) share_names(dict, item.child);
  }
  drop_repeated_writes();
  // A value may be another write's target.
  std::unordered_set<const Storage*> targets;
  for (const Write& write : writes_) targets.insert(write.target.storage().get());
  for (Write& write : writes_) {
    if (targets.contains(write.value.storage().get())) write.value = clone(write.value);
  }
  for (const Write& write : writes_) {
    write.indices ? index_put_(write.target, *write.indices, write.value) : copy_(write.target, write.value);
  }
  for (auto& [dict, key, item] : bindings_) {
    if (item.exists()) {
      dict.node()->put(key, std::move(item));
    } else if (dict.node()->find(key) != nullptr) {
      dict.node()->remove(key);
    }
  }
}

}  // namespace rush::tensordict
