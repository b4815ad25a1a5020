// Operations on the batch dimensions.

#include <algorithm>

#include "base/check.h"
#include "base/integers.h"
#include "core/format.h"
#include "core/layout.h"
#include "core/storage.h"
#include "ops/dispatch/dispatch.h"
#include "ops/dispatch/observed.h"
#include "ops/dispatch/subscript.h"
#include "rushlight/ops/functions.h"
#include "tensordict/alignment.h"
#include "tensordict/changes.h"
#include "tensordict/stacks.h"

namespace rush {
namespace {

using tensordict::Alignment;
using tensordict::Changes;
using tensordict::Item;
using tensordict::Node;

/// A tensor of the batch's shape. Running an operator on it checks the arguments, and gives the result's batch size.
Tensor stand_in(const TensorDict& dict) {
  check<UnsupportedError>(!dict.batch_size().contains(-1),
                          "the members of a stack of batch size {} differ in theirs. Index it first",
                          dict.batch_size());
  return {Storage::symbolic(dict.batch_size().product()), TensorType::contiguous(DType::UInt8, dict.batch_size())};
}

int64_t batch_dim(const TensorDict& dict, int64_t dim) {
  check<IndexingError>(dim >= -dict.batch_dims() && dim < dict.batch_dims(), "the batch size {} has no dimension {}",
                       dict.batch_size(), dim);
  return wrap_dim(dim, dict.batch_dims());
}

Alignment with_whole_stacks(const TensorDict& dict) { return Alignment(dict, Alignment::Ragged::Whole); }

using Move = FunctionRef<Tensor(const Tensor&)>;

/// Moves the elements of each leaf, whether it is a tensor or not. A ragged stack is moved by `move_stack`.
TensorDict rearranged(const Alignment& all, const Dims& batch, const Dims& origins, Move move,
                      FunctionRef<TensorDict(const TensorDict&)> move_stack) {
  if (is_ragged(*all.node(0).node())) return move_stack(all.node(0));
  const auto each = [&](size_t leaf) {
    Item item = all.item(leaf);
    item.is_child() ? void(item.child = move_stack(item.child)) : void(item.tensor = move(item.tensor));
    return item;
  };
  return all.rebuild(batch, each, &origins);
}

TensorDict rearranged(const TensorDict& dict, const Dims& batch, const Dims& origins, bool is_view, Move move) {
  TensorDict result = rearranged(with_whole_stacks(dict), batch, origins, move, [&](const TensorDict& stack) {
    const TensorDict views = tensordict::rearrange_members(stack, move);
    return is_view ? views : views.clone();
  });
  if (is_view) tensordict::inherit_backing(result, dict);
  return result;
}

/// For an operator that takes the result's sizes.
TensorDict resized(const TensorDict& dict, const Dims& sizes, Tensor (*resize)(const Tensor&, const Dims&),
                   bool is_view) {
  const Dims batch = resize(stand_in(dict), sizes).sizes();
  const bool keeps_dims = batch == dict.batch_size() || resize == rush::expand;
  const Dims origins = keeps_dims ? Dims::filled(batch.size() - dict.batch_dims(), -1) + Dims::range(dict.batch_dims())
                                  : Dims::filled(batch.size(), -1);
  return rearranged(dict, batch, origins, is_view,
                    [&](const Tensor& x) { return resize(x, batch + x.sizes().slice(dict.batch_dims())); });
}

/// `length` positions from `start` on or, with no length, that one without its dimension.
TensorDict piece(const Alignment& all, int64_t dim, int64_t start, std::optional<int64_t> length) {
  const TensorDict& whole = all.node(0);
  const auto cut_lazy = [&](const TensorDict& lazy) {
    Indices indices;
    for (int64_t d = 0; d < dim; ++d) indices.emplace_back(std::in_place_type<Slice>);
    length ? indices.emplace_back(Slice{start, start + *length}) : indices.emplace_back(start);
    return lazy.index(indices);
  };
  if (whole.node()->lazy) return cut_lazy(whole);
  const auto cut = [&](Dims sizes, int64_t value) {
    length ? void(sizes[dim] = value) : sizes.erase(dim);
    return sizes;
  };
  const auto cut_tensor = [&](const Tensor& x) {
    if (ops::calls_are_observed() || is_quantized(x.dtype()))
      return length ? narrow(x, dim, start, *length) : select(x, dim, start);
    const int64_t stride = x.strides()[dim];
    return x.view_at(cut(x.sizes(), length.value_or(0)), cut(x.strides(), stride), x.offset() + start * stride);
  };
  TensorDict result = rearranged(all, cut(whole.batch_size(), length.value_or(0)),
                                 cut(Dims::range(whole.batch_dims()), dim), cut_tensor, cut_lazy);
  tensordict::inherit_backing(result, whole);
  return result;
}

/// The size of a batch dimension that is to be split.
int64_t size_along(const TensorDict& dict, int64_t dim) {
  const int64_t size = dict.batch_size()[batch_dim(dict, dim)];
  check(size >= 0, "the members of the stack differ in the size of dimension {}", dim);
  return size;
}

}  // namespace

TensorDict TensorDict::index(const Indices& given) const {
  const Indices indices = ops::spell_out(given, batch_dims());
  const bool is_view = ops::selects_view(indices);
  if (node_->lazy && (is_view || is_ragged(*node_))) {
    TensorDict view = sub_view(indices);
    // A part of one member is what that member would give.
    const tensordict::Lazy* part = is_stack(*node_) && !is_stack(*view.node_) ? view.node_->lazy.get() : nullptr;
    const bool is_plain = part != nullptr && !part->bases[0].node_->lazy && ops::selects_view(*part->indices);
    return is_plain ? part->bases[0].index(*part->indices) : view;
  }
  const Dims batch = tensordict::indexed_batch(batch_size(), indices);
  if (const auto* position = indices.size() == 1 ? std::get_if<int64_t>(indices.data()) : nullptr) {
    return piece(with_whole_stacks(*this), 0, *position < 0 ? *position + batch_size()[0] : *position, std::nullopt);
  }
  TensorDict result = rearranged(
      with_whole_stacks(*this), batch, tensordict::origins_of(indices, batch_dims(), batch.size()),
      [&](const Tensor& x) { return rush::index(x, indices); },
      [&](const TensorDict& stack) { return is_view ? stack.index(indices) : stack.index(indices).clone(); });
  if (is_view) tensordict::inherit_backing(result, *this);
  return result;
}

void TensorDict::index_put_(const Indices& indices, const Value& value) const {
  const TensorDict place = sub_view(indices);
  Changes changes;
  if (std::optional<TensorDict> source = held_by(value)) {
    const int64_t missing = place.batch_dims() - source->batch_dims();
    if (!value.is_dict() && source->batch_size() != place.batch_size() && missing >= 0) {
      const bool is_suffix = std::ranges::equal(source->batch_size(), place.batch_size().slice(missing),
                                                [](int64_t a, int64_t b) { return a == b || a == 1; });
      check(is_suffix, "a TensorDict of batch size {} can't be written to a place of batch size {}",
            source->batch_size(), place.batch_size());
      if (source->batch_dims() > 0) source = source->expand(place.batch_size());
    }
    changes.merge(place, *source, Changes::Merge::WriteOrBind);
  } else {
    if (!value.is_number() && !value.is_tensor())
      fail("the elements of a TensorDict can't be set to {}", describe(value));
    const Item filler = value.is_float() ? Item(full({}, value, DType::Float64)) : Item::of(value, {});
    const Alignment all(place);
    all.for_each_leaf([&](size_t leaf) {
      const TensorDict& owner = all.node(all.site_of(leaf));
      if (has_tensor(*owner.node_, all.key(leaf))) changes.write(owner, all.key(leaf), filler);
    });
  }
  changes.commit();
}

TensorDict TensorDict::expand(const Dims& sizes) const { return resized(*this, sizes, rush::expand, true); }
TensorDict TensorDict::view(const Dims& sizes) const { return resized(*this, sizes, rush::view, true); }
TensorDict TensorDict::reshape(const Dims& sizes) const { return resized(*this, sizes, rush::reshape, false); }

TensorDict TensorDict::permute(const Dims& dims) const {
  const Dims batch = rush::permute(stand_in(*this), dims).sizes();
  Dims order;
  for (const int64_t dim : dims) order.push_back(batch_dim(*this, dim));
  return rearranged(*this, batch, order, /*is_view=*/true, [&](const Tensor& x) {
    return rush::permute(x, order + Dims::range(x.dim()).slice(order.size()));
  });
}

TensorDict TensorDict::squeeze(std::optional<int64_t> dim) const {
  Indices indices;
  for (int64_t d = 0; d < batch_dims(); ++d) {
    batch_size()[d] == 1 && (!dim || d == batch_dim(*this, *dim)) ? indices.emplace_back(int64_t{0})
                                                                  : indices.emplace_back(Slice());
  }
  if (dim) batch_dim(*this, *dim);
  return index(indices);
}

TensorDict TensorDict::unsqueeze(int64_t dim) const {
  Indices indices(wrap_dim(dim, batch_dims() + 1), Slice{0});
  indices.emplace_back(NewAxis());
  return index(indices);
}

std::vector<TensorDict> TensorDict::split_with_sizes(const Dims& sizes, int64_t dim) const {
  dim = batch_dim(*this, dim);
  int64_t total = 0;
  for (const int64_t size : sizes) total = size < 0 || total < 0 ? -1 : checked_add(total, size);
  check(total == batch_size()[dim], "the sizes {} don't split a dimension of size {}", sizes, batch_size()[dim]);
  const Alignment all = with_whole_stacks(*this);
  std::vector<TensorDict> pieces;
  int64_t start = 0;
  for (const int64_t size : sizes) pieces.push_back(piece(all, dim, std::exchange(start, start + size), size));
  return pieces;
}

std::vector<TensorDict> TensorDict::split(int64_t size, int64_t dim) const {
  check(size > 0, "the size of a split must be positive, but it is {}", size);
  const int64_t total = size_along(*this, dim);
  Dims sizes = Dims::filled(total / size, size);
  if (total % size != 0 || total == 0) sizes.push_back(total % size);
  return split_with_sizes(sizes, dim);
}

std::vector<TensorDict> TensorDict::chunk(int64_t chunks, int64_t dim) const {
  check(chunks > 0, "the number of chunks must be positive, but it is {}", chunks);
  const int64_t total = size_along(*this, dim);
  return total == 0 ? split_with_sizes(Dims::filled(chunks, 0), dim) : split(ceil_div(total, chunks), dim);
}

std::vector<TensorDict> TensorDict::unbind(int64_t dim) const {
  dim = batch_dim(*this, dim);
  const Alignment all = with_whole_stacks(*this);
  std::vector<TensorDict> pieces;
  pieces.reserve(size_along(*this, dim));
  for (int64_t i = 0; i < batch_size()[dim]; ++i) pieces.push_back(piece(all, dim, i, std::nullopt));
  return pieces;
}

TensorDict TensorDict::gather(int64_t dim, const Tensor& index) const {
  dim = batch_dim(*this, dim);
  check(index.dim() == batch_dims(), "the index {} must have as many dimensions as the batch size {}", index.sizes(),
        batch_size());
  // Away from `dim`, a size of 1 broadcasts.
  Dims batch = index.sizes();
  for (int64_t d = 0; d < batch.size(); ++d) {
    if (d != dim && batch[d] == 1) batch[d] = batch_size()[d];
  }
  return rearranged(*this, batch, Dims::range(batch.size()), /*is_view=*/false, [&](const Tensor& x) {
    const Dims features = x.sizes().slice(batch.size());
    return rush::gather(
        x, dim, rush::expand(rush::reshape(index, index.sizes() + Dims::filled(features.size(), 1)), batch + features));
  });
}

TensorDict TensorDict::masked_select(const Tensor& mask) const {
  check(mask.dtype() == DType::Bool, "the mask must be a bool tensor, but it is {}", mask.type());
  Tensor trimmed = mask;
  while (trimmed.dim() > batch_dims() && trimmed.size(-1) == 1) trimmed = rush::squeeze(trimmed, -1);
  return index({trimmed});
}

const TensorDict& TensorDict::masked_fill_(const Tensor& mask, const Value& number) const {
  check(mask.dtype() == DType::Bool, "the mask must be a bool tensor, but it is {}", mask.type());
  index_put_({mask.dim() <= batch_dims() ? rush::expand(mask, batch_size().slice(0, mask.dim())) : mask}, number);
  return *this;
}

}  // namespace rush
