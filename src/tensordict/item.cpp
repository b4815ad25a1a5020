#include "tensordict/item.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "base/check.h"
#include "core/storage.h"
#include "ops/dispatch/observed.h"
#include "ops/dispatch/promotion.h"
#include "rushlight/ops/functions.h"

namespace rush::tensordict {
namespace {

Value nest(const std::vector<Value>& palette, const int64_t*& next, const Dims& sizes, int64_t dim) {
  if (dim == sizes.size()) return palette[*next++];
  std::vector<Value> items(sizes[dim]);
  for (Value& item : items) item = nest(palette, next, sizes, dim + 1);
  return List(std::move(items));
}

bool is_same_value(const Value& a, const Value& b) { return a.kind() == b.kind() && equal(a, b); }

/// Leaves are many and small, so the way through the operator table would cost more than the copying.
Tensor stack_plainly(const std::vector<Tensor>& parts, int64_t dim) {
  const Tensor& first = parts[0];
  const auto is_plain = [&](const Tensor& x) {
    return !ops::has_history(x) && x.dtype() == first.dtype() && x.sizes() == first.sizes() && x.is_contiguous();
  };
  if (ops::calls_are_observed() || is_quantized(first.dtype()) || first.numel() == 0 ||
      !std::ranges::all_of(parts, is_plain))
    return {};
  Dims sizes = first.sizes();
  const int64_t run = sizes.slice(dim).product() * size_of(first.dtype());
  sizes.insert(dim, parts.size());
  Tensor result = Tensor::empty(sizes, first.dtype());
  auto* to = static_cast<std::byte*>(result.mutable_bytes());
  for (int64_t at = 0; at < first.numel() * size_of(first.dtype()); at += run) {
    for (const Tensor& part : parts) to = std::copy_n(static_cast<const std::byte*>(part.bytes()) + at, run, to);
  }
  return result;
}

}  // namespace

Item Item::of(const Value& value, const Dims& batch) {
  if (value.is_tensor()) return Item(value.tensor());
  if (value.is_number()) return Item(full({}, value, ops::result_type({value, value})));
  if (value.is_dict()) return Item(TensorDict(value.dict(), batch));
  if (std::optional<TensorDict> child = TensorDict::held_by(value)) return Item(*std::move(child));
  return uniform(value, batch);
}

Item Item::uniform(const Value& value, const Dims& batch) {
  return Item(Tensor::from<int64_t>({0}).view_at(batch, Dims::filled(batch.size(), 0), 0),
              std::make_shared<const std::vector<Value>>(1, value));
}

Item Item::varied(std::vector<Value> values, const Dims& batch) {
  std::vector<int64_t> positions(values.size());
  std::iota(positions.begin(), positions.end(), 0);
  if (values.empty()) return uniform({}, batch);
  return Item(Tensor::from(positions, batch), std::make_shared<const std::vector<Value>>(std::move(values)));
}

bool Item::is_uniform() const {
  if (palette->size() == 1) return true;
  const std::vector<int64_t> positions = tensor.to_vector<int64_t>();
  return !positions.empty() && std::ranges::all_of(positions, [&](int64_t at) {
    return at == positions[0] || is_same_value((*palette)[at], (*palette)[positions[0]]);
  });
}

Value Item::value() const {
  if (!palette) return is_child() ? Value(child) : Value(tensor);
  if (palette->size() == 1) return palette->front();
  const std::vector<int64_t> positions = tensor.to_vector<int64_t>();
  const int64_t* next = positions.data();
  return nest(*palette, next, is_uniform() ? Dims() : tensor.sizes(), 0);
}

Joinable::Joinable(std::span<const Item> leaves) {
  std::vector<Value> values;
  for (const Item& leaf : leaves) {
    check(leaf.is_tensor() == leaves[0].is_tensor(), "it is a tensor in some of the dicts, but not in all");
    if (!leaf.palette ||
        (values.size() == 1 && leaf.palette->size() == 1 && is_same_value(values[0], leaf.palette->front()))) {
      tensors.push_back(leaf.tensor);
      continue;
    }
    tensors.push_back(leaf.tensor + values.size());
    values.insert(values.end(), leaf.palette->begin(), leaf.palette->end());
  }
  if (!values.empty()) palette = std::make_shared<const std::vector<Value>>(std::move(values));
}

Item stack_leaves(std::span<const Item> leaves, int64_t dim) {
  const Joinable parts(leaves);
  const Tensor quick = stack_plainly(parts.tensors, dim);
  return Item(quick.defined() ? quick : stack(parts.tensors, dim), parts.palette);
}

}  // namespace rush::tensordict
