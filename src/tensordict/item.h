#pragma once

#include <memory>
#include <span>
#include <vector>

#include "rushlight/tensordict/tensordict.h"

namespace rush::tensordict {

/// The values of a leaf that isn't a tensor.
struct Palette {
  std::vector<Value> values;
  bool is_wrapped = false;  ///< They were given as a NonTensorData.
  bool is_listed = false;   ///< They were given one by one, and come back so even if they are equal.
};

/// What lies under one key: a child, or else a *leaf*.
///
/// A leaf that isn't a tensor may differ between the elements of the batch. So it is kept as a tensor of positions in a
/// palette of values, and whatever rearranges tensors rearranges it too.
struct Item {
  Item() = default;
  explicit Item(Tensor tensor, std::shared_ptr<const Palette> palette = nullptr)
      : tensor(std::move(tensor)), palette(std::move(palette)) {}
  explicit Item(TensorDict child) : child(std::move(child)) {}

  /// A dict becomes a child of that batch size, and a number a tensor with no dimensions.
  static Item of(const Value& value, const Dims& batch);
  /// One value for the whole batch, taken as it is.
  static Item uniform(const Value& value, const Dims& batch, bool is_wrapped = false);
  /// Values along the batch, from lists that are nested as deeply.
  static Item listed(const Value& lists, const Dims& batch, bool is_wrapped = false);

  bool exists() const { return is_child() || tensor.defined(); }
  bool is_child() const { return child.node() != nullptr; }
  bool is_tensor() const { return tensor.defined() && !palette; }
  bool is_uniform() const;
  /// Values that differ along the batch come as nested lists.
  Value value() const;
  /// Its value for the whole of another batch.
  Item spread(const Dims& batch) const { return uniform(value(), batch, palette->is_wrapped); }
  /// What lies at one position along a batch dimension.
  Item part(int64_t dim, int64_t position) const;

  Tensor tensor;
  std::shared_ptr<const Palette> palette;
  TensorDict child{static_cast<Node*>(nullptr)};
};

/// The tensors of some leaves, fit to be joined: if they aren't tensors, as positions in one palette.
struct Joinable {
  explicit Joinable(std::span<const Item> leaves);

  std::vector<Tensor> tensors;
  std::shared_ptr<const Palette> palette;
};

Item stack_leaves(std::span<const Item> leaves, int64_t dim);

}  // namespace rush::tensordict
