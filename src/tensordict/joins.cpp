// Dicts that are larger than their sources.

#include <algorithm>

#include "base/check.h"
#include "core/format.h"
#include "core/layout.h"
#include "ops/dispatch/dispatch.h"
#include "rushlight/ops/functions.h"
#include "tensordict/alignment.h"
#include "tensordict/stacks.h"

namespace rush {
namespace {

using tensordict::Alignment;
using tensordict::Item;
using Dicts = std::vector<TensorDict>;

/// Joins the leaves under each path. Where a ragged stack is among the dicts, `join_lazily` joins them whole.
TensorDict joined(const Dicts& dicts, const Dims& batch, const Dims& origins,
                  FunctionRef<Item(std::span<const Item>)> join, FunctionRef<TensorDict(const Dicts&)> join_lazily) {
  if (std::ranges::any_of(dicts, [](const TensorDict& dict) { return is_ragged(*dict.node()); }))
    return join_lazily(dicts).clone();
  const Alignment all(dicts, Alignment::Keys::Same, Alignment::Ragged::Whole);
  const auto each = [&](size_t leaf) {
    const std::vector<Item> items = all.items(leaf);
    if (!std::ranges::all_of(items, &Item::is_child)) return join(items);
    Dicts children;
    for (const Item& item : items) children.push_back(item.child);
    return Item(join_lazily(children).clone());
  };
  const auto is_named_alike = [&](const TensorDict& dict) { return dict.names() == dicts[0].names(); };
  const Dims none = Dims::filled(batch.size(), -1);
  return all.rebuild(batch, each,
                     !traits_of(*dicts[0].node()) || std::ranges::all_of(dicts, is_named_alike) ? &origins : &none);
}

/// Stacks that are ragged in the same way stay one stack, of their stacked members.
TensorDict stack_ragged(const Dicts& stacks, int64_t dim) {
  const std::optional<int64_t> along = stacks[0].stack_dim();
  const auto is_alike = [&](const TensorDict& other) { return other.stack_dim() == along; };
  if (!along || !std::ranges::all_of(stacks, is_alike)) return lazy_stack(stacks, dim);
  Dicts members;
  for (int64_t i = 0; i < stacks[0].batch_size()[*along]; ++i) {
    Dicts parts;
    for (const TensorDict& each : stacks) {
      if (each.batch_size() != stacks[0].batch_size()) return lazy_stack(stacks, dim);
      parts.push_back(tensordict::member_at(each, *along, i));
    }
    const TensorDict lazy = lazy_stack(parts, dim > *along ? dim - 1 : dim);
    members.push_back(lazy.apply([](std::span<const Tensor> x) { return x[0]; }));
  }
  return lazy_stack(members, dim > *along ? *along : *along + 1);
}

}  // namespace

TensorDict stack(const std::vector<TensorDict>& dicts, int64_t dim) {
  check(!dicts.empty(), "there are no dicts to stack");
  Dims batch = dicts[0].batch_size();
  for (const TensorDict& dict : dicts)
    check(dict.batch_size() == batch, "the batch sizes {} and {} can't be stacked", batch, dict.batch_size());
  dim = wrap_dim(dim, batch.size() + 1);
  Dims origins = Dims::range(batch.size());
  origins.insert(dim, -1);
  batch.insert(dim, dicts.size());
  return joined(
      dicts, batch, origins, [&](std::span<const Item> items) { return stack_leaves(items, dim); },
      [&](const Dicts& wholes) { return stack_ragged(wholes, dim); });
}

TensorDict cat(const std::vector<TensorDict>& dicts, int64_t dim) {
  check(!dicts.empty() && dicts[0].batch_dims() > 0, "there must be dicts, with batch dimensions, to concatenate");
  dim = wrap_dim(dim, dicts[0].batch_dims());
  Dims batch = dicts[0].batch_size().with(dim, 0);
  for (const TensorDict& dict : dicts) {
    check(dict.batch_dims() == batch.size() && dict.batch_size().with(dim, 0) == batch.with(dim, 0),
          "the batch sizes {} and {} can't be joined along dimension {}", dicts[0].batch_size(), dict.batch_size(),
          dim);
    batch[dim] += dict.batch_size()[dim];
  }
  const auto join = [&](std::span<const Item> items) {
    const tensordict::Joinable parts(items);
    return Item(cat(parts.tensors, dim), parts.palette);
  };
  return joined(dicts, batch, Dims::range(batch.size()), join, [&](const Dicts& wholes) {
    Dicts members;
    for (const TensorDict& whole : wholes) {
      for (const TensorDict& member : whole.unbind(dim)) members.push_back(member);
    }
    return lazy_stack(members, dim);
  });
}

TensorDict pad(const TensorDict& dict, const Dims& amounts, double value) {
  check(amounts.size() % 2 == 0 && amounts.size() <= 2 * dict.batch_dims(),
        "the padding {} must have two amounts for each of the first dimensions of {}", amounts, dict.batch_size());
  Dims batch = dict.batch_size();
  for (int64_t i = 0; i < amounts.size(); ++i) batch[i / 2] = checked_add(batch[i / 2], amounts[i]);
  const Alignment all(dict);
  return all.rebuild(batch, [&](size_t leaf) {
    Item item = all.item(leaf);
    Dims last_first = Dims::filled(2 * item.tensor.dim() - amounts.size(), 0);
    for (int64_t i = amounts.size() - 2; i >= 0; i -= 2) last_first = last_first + amounts.slice(i, i + 2);
    if (item.palette && (item.palette->is_wrapped || !item.is_uniform())) {  // The padding holds None.
      const tensordict::Joinable both(std::vector{Item::uniform({}, {}), item});
      item = Item(both.tensors[1], both.palette);
    } else if (item.palette) {
      item = item.spread(item.tensor.sizes());
    }
    item.tensor = ops::call("aten::constant_pad_nd", item.tensor, last_first, item.palette ? 0 : value);
    return item;
  });
}

}  // namespace rush
