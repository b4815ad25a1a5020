// Operations on the values of the tensors.

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/check.h"
#include "core/format.h"
#include "core/layout.h"
#include "ops/dispatch/dispatch.h"
#include "ops/dispatch/observed.h"
#include "ops/dispatch/promotion.h"
#include "rushlight/ops/call.h"
#include "rushlight/ops/functions.h"
#include "tensordict/alignment.h"
#include "tensordict/changes.h"
#include "tensordict/stacks.h"

namespace rush {
namespace {

using tensordict::Alignment;
using tensordict::Item;

using Items = std::span<const Item>;

/// Undefined for an operand that has no such entry.
const Tensor& tensor_of(const Item& item) {
  check(!item.palette, "it is a tensor in some of the operands, but not in all");
  return item.tensor;
}

std::vector<Tensor> tensors_of(Items items) {
  std::vector<Tensor> tensors(items.size());
  std::ranges::transform(items, tensors.begin(), tensor_of);
  return tensors;
}

/// Calls a function once for each distinct tuple of tensors, so that what is one tensor stays one.
class OncePerTuple {
 public:
  /// It may be called once for each leaf of `all`.
  OncePerTuple(const TensorDict::Function& function, const Alignment& all)
      : function_(function), slots_(std::bit_ceil(2 * all.leaf_count() + 1)) {
    calls_.reserve(all.leaf_count() * (all.operand_count() + 1));
  }

  Tensor operator()(Items items) {
    constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
    uint64_t hash = 0;
    for (const Item& item : items) hash = (hash + std::bit_cast<uintptr_t>(tensor_of(item).identity())) * kGoldenRatio;
    const auto is_same = [](const Item& item, const Tensor& x) { return item.tensor.identity() == x.identity(); };
    const size_t mask = slots_.size() - 1;
    size_t slot = (hash >> 32) & mask;
    for (; slots_[slot] != nullptr; slot = (slot + 1) & mask) {
      if (std::equal(items.begin(), items.end(), slots_[slot], is_same)) return slots_[slot][items.size()];
    }
    const size_t start = calls_.size();
    for (const Item& item : items) calls_.push_back(item.tensor);
    slots_[slot] = &calls_[start];
    return calls_.emplace_back(function_({slots_[slot], items.size()}));
  }

 private:
  const TensorDict::Function& function_;
  std::vector<const Tensor*> slots_;  // An open hash table of where the calls start.
  std::vector<Tensor> calls_;         // The arguments of each, which stay alive, and then its result. It never moves.
};

Alignment align(const TensorDict& first, std::span<const TensorDict> others,
                Alignment::Keys rule = Alignment::Keys::Same, bool by_member = false) {
  const auto ragged = by_member ? Alignment::Ragged::AllByMember : Alignment::Ragged::ByMember;
  if (others.empty()) return Alignment({&first, 1}, rule, ragged);
  std::vector<TensorDict> operands = {first};
  operands.insert(operands.end(), others.begin(), others.end());
  return Alignment(operands, rule, ragged);
}

using Compute = FunctionRef<Tensor(size_t leaf, Items)>;

TensorDict computed(const Alignment& all, const Dims& batch, Compute compute, const Dims* origins = nullptr) {
  const Dims& before = all.node(0).batch_size();
  const bool is_resized = batch != before;
  std::vector<Item> items(all.operand_count());
  size_t site = SIZE_MAX;
  Dims own;  // That site's new batch size.
  const auto each = [&](size_t leaf) {
    if (std::exchange(site, all.site_of(leaf)) != all.site_of(leaf)) {
      const Dims& old = all.node(site).batch_size();
      own = !is_resized ? old : old.size() == before.size() ? batch : batch + old.slice(before.size());
    }
    for (size_t operand = 0; operand < items.size(); ++operand) items[operand] = all.item(leaf, operand);
    if (items[0].palette) return is_resized ? items[0].spread(own) : items[0];
    Item result(compute(leaf, items));
    if (result.exists()) require_batch(result, own);
    return result;
  };
  return all.rebuild(batch, each, origins);
}

void write_computed(const Alignment& all, Compute compute) {
  tensordict::Changes changes;
  all.for_each_leaf([&](size_t leaf) {
    const std::vector<Item> items = all.items(leaf);
    if (!items[0].is_tensor()) return;
    const Item result(compute(leaf, items));
    // What gives its argument back has written it, unless that was a lazy node's copy.
    const TensorDict& owner = all.node(all.site_of(leaf));
    if (result.exists() && (owner.node()->lazy || result.tensor.identity() != items[0].tensor.identity()))
      changes.write(owner, all.key(leaf), result);
  });
  changes.commit();
}

TensorDict map_tensors(const TensorDict& dict, FunctionRef<Tensor(const Tensor&)> function) {
  const Alignment all(dict);
  return all.rebuild(dict.batch_size(), [&](size_t leaf) {
    Item item = all.item(leaf);
    if (item.is_tensor()) item.tensor = function(item.tensor);
    return item;
  });
}

/// Leaves are many and small, so the way through the operator table would cost more than the copying.
Tensor copy_of(const Tensor& x) {
  if (ops::calls_are_observed() || ops::has_history(x) || !x.is_contiguous() || x.numel() == 0) return clone(x);
  Tensor copy = Tensor::empty(x.type());
  std::memcpy(copy.mutable_bytes(), x.bytes(), x.numel() * size_of(x.dtype()));
  return copy;
}

/// One operator between the leaves of a dict and a second operand.
struct Combination {
  Combination(const TensorDict& dict, std::string_view name, const Value& other, bool reversed) : self(dict) {
    if (std::optional<TensorDict> given = TensorDict::held_by(other)) {
      if (!other.is_dict() && given->batch_size() != self.batch_size() && given->batch_dims() > 0 &&
          self.batch_dims() > 0) {
        const Dims batch = broadcast_sizes(self.batch_size(), given->batch_size());
        if (batch != self.batch_size()) self = self.expand(batch);
        given = given->expand(batch);
      }
      others.push_back(*std::move(given));
    } else if (!other.is_number() && !other.is_tensor()) {
      fail("a TensorDict can't be combined with {}", describe(other));
    } else if (other.is_tensor() && other.tensor().dim() > 0 && self.batch_dims() > 0) {
      check<UnsupportedError>(
          std::ranges::none_of(tensordict::Node::reachable({self.node()}),
                               [](const auto* node) { return is_ragged(*node); }),
          "the members of a lazy stack differ, so it is combined with numbers and TensorDicts only");
      const Dims batch = broadcast_sizes(self.batch_size(), other.tensor().sizes());
      if (batch != self.batch_size()) self = self.expand(batch);
    }
    function = [name, other, reversed, batch = self.batch_size()](std::span<const Tensor> x) {
      Value operand = x.size() > 1 ? x[1] : other;
      if (x.size() == 1 && other.is_tensor() && other.tensor().dim() > 0 && !batch.empty()) {
        operand = reshape(expand(other.tensor(), batch), batch + Dims::filled(x[0].dim() - batch.size(), 1));
      }
      if (!reversed) return call_operator(name, Arguments::of(x[0], operand)).tensor();
      return call_operator(name, Arguments::of(ops::as_tensor(operand, ops::result_type({x[0], operand})), x[0]))
          .tensor();
    };
  }

  TensorDict self;
  std::vector<TensorDict> others;
  TensorDict::Function function;
};

Tensor equal_values(const std::vector<Item>& items) {
  const tensordict::Joinable both(items);
  const Dims sizes = broadcast_sizes(both.tensors[0].sizes(), both.tensors[1].sizes());
  const std::vector<int64_t> a = expand(both.tensors[0], sizes).to_vector<int64_t>();
  const std::vector<int64_t> b = expand(both.tensors[1], sizes).to_vector<int64_t>();
  std::vector<bool> same(a.size());
  for (size_t i = 0; i < a.size(); ++i) same[i] = equal(both.palette->values[a[i]], both.palette->values[b[i]]);
  return Tensor::from(same, sizes);
}

bool every_tensor(const TensorDict& dict, FunctionRef<bool(const Tensor&)> test) {
  const Alignment all(dict);
  for (size_t leaf = 0; leaf < all.leaf_count(); ++leaf) {
    if (const Item item = all.item(leaf); item.is_tensor() && !test(item.tensor)) return false;
  }
  return true;
}

}  // namespace

TensorDict TensorDict::apply(const Function& function, std::span<const TensorDict> others,
                             const std::optional<Dims>& batch_size) const {
  const Alignment all = align(*this, others);
  OncePerTuple once(function, all);
  return computed(all, batch_size ? *batch_size : node_->batch, [&](size_t, Items items) { return once(items); });
}

const TensorDict& TensorDict::apply_(const Function& function, std::span<const TensorDict> others) const {
  const Alignment all = align(*this, others);
  OncePerTuple once(function, all);
  write_computed(all, [&](size_t, Items items) { return once(items); });
  return *this;
}

TensorDict TensorDict::named_apply(const NamedFunction& function, std::span<const TensorDict> others,
                                   const ApplyOptions& options) const {
  const Alignment all = align(*this, others, Alignment::Keys::Lenient, options.by_member);
  const Dims* batch = nullptr;
  const Function unnamed = [&](std::span<const Tensor> tensors) { return function({}, *batch, tensors); };
  OncePerTuple once(unnamed, all);
  const auto compute = [&](size_t leaf, Items items) {
    batch = &all.node(all.site_of(leaf)).batch_size();
    return options.once_per_tensor ? once(items) : function(all.path(leaf), *batch, tensors_of(items));
  };
  if (!options.in_place) return computed(all, options.batch_size.value_or(node_->batch), compute);
  write_computed(all, compute);
  return *this;
}

TensorDict TensorDict::combine(std::string_view name, const Value& other, bool reversed) const {
  const Combination how(*this, name, other, reversed);
  if (name != "aten::eq" && name != "aten::ne") return how.self.apply(how.function, how.others);
  const Alignment all = align(how.self, how.others);
  OncePerTuple once(how.function, all);
  return all.rebuild(how.self.batch_size(), [&](size_t leaf) {
    std::vector<Item> items = all.items(leaf);
    if (items[0].is_tensor()) return Item(once(items));
    if (items.size() == 1) return items[0];
    return Item(name == "aten::eq" ? equal_values(items) : ~equal_values(items));
  });
}

const TensorDict& TensorDict::combine_(std::string_view name, const Value& other) const {
  const Combination how(*this, name, other, false);
  check(how.self.batch_size() == batch_size(), "the result's batch size {} isn't {}", how.self.batch_size(),
        batch_size());
  const auto checked = [&](std::span<const Tensor> x) {
    Tensor result = how.function(x);
    check(ops::can_cast(result.dtype(), x[0].dtype()), "the result is {}, but the tensor is {}", result.dtype(),
          x[0].dtype());
    return result;
  };
  return apply_(checked, how.others);
}

TensorDict TensorDict::clone(bool recurse) const {
  if (is_stack(*node_)) {
    std::vector<TensorDict> members = node_->lazy->bases;
    for (TensorDict& member : members) member = member.clone(recurse);
    return restacked(*node_, members, node_->lazy->dim);
  }
  return recurse ? to_tensordict() : map_tensors(*this, [](const Tensor& x) { return x; });
}

TensorDict TensorDict::to_tensordict() const { return map_tensors(*this, copy_of); }
TensorDict TensorDict::contiguous() const { return map_tensors(*this, rush::contiguous); }

bool TensorDict::is_contiguous() const {
  return std::ranges::none_of(tensordict::Node::reachable({node_}),
                              [](const auto* node) { return node->lazy != nullptr; }) &&
         every_tensor(*this, [](const Tensor& x) { return x.is_contiguous(); });
}

TensorDict TensorDict::to(DType dtype) const {
  return map_tensors(*this, [&](const Tensor& x) { return rush::to(x, dtype); });
}

const TensorDict& TensorDict::zero_() const {
  index_put_({}, false);
  return *this;
}

const TensorDict& TensorDict::fill_(const NestedKey& key, const Value& number) const {
  return set_(key, number.is_float() ? Value(full({}, number, DType::Float64)) : number);
}

bool TensorDict::all() const {
  return every_tensor(*this, [](const Tensor& x) { return ops::call("aten::all", x).item<bool>(); });
}

bool TensorDict::any() const {
  return !every_tensor(*this, [](const Tensor& x) { return !ops::call("aten::any", x).item<bool>(); });
}

TensorDict TensorDict::reduce(std::string_view name, std::optional<int64_t> dim, bool keepdim) const {
  const auto each = [&](std::span<const Tensor> x) {
    if (!dim) return call_operator(name, Arguments::of(x[0])).tensor();
    return call_operator(name, Arguments::of(x[0], kw("dim", wrap_dim(*dim, batch_dims())), kw("keepdim", keepdim)))
        .tensor();
  };
  return reduce_with(each, dim ? std::optional(Dims{*dim}) : std::nullopt, keepdim);
}

TensorDict TensorDict::reduce_with(const Function& function, const std::optional<Dims>& dims, bool keepdim) const {
  if (!dims) {
    const TensorDict flat = map_tensors(*this, [](const Tensor& x) { return x; });
    for (tensordict::Node* node : tensordict::Node::reachable({flat.node_})) {
      check<UnsupportedError>(!node->lazy, "the members of a lazy stack differ, so its entries can't be reduced whole");
      node->batch = {};
      if (node->traits) node->own_traits().names.clear();
      for (Item& item : node->items) {
        if (item.palette) item = item.spread({});
      }
    }
    return flat.apply(function);
  }
  for (const int64_t dim : *dims)
    check<IndexingError>(dim >= -batch_dims() && dim < batch_dims(), "the batch size {} has no dimension {}",
                         batch_size(), dim);
  Dims batch;
  Dims origins;
  for (int64_t dim = 0; dim < batch_dims(); ++dim) {
    const bool is_reduced = dims->contains(dim) || dims->contains(dim - batch_dims());
    if (is_reduced && !keepdim) continue;
    batch.push_back(is_reduced ? 1 : batch_size()[dim]);
    origins.push_back(dim);
  }
  const Alignment all(*this);
  OncePerTuple once(function, all);
  return computed(all, batch, [&](size_t, Items items) { return once(items); }, &origins);
}

}  // namespace rush
