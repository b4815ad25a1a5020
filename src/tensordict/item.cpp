#include "tensordict/item.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "base/budget.h"
#include "base/check.h"
#include "base/fork.h"
#include "core/storage.h"
#include "ops/dispatch/observed.h"
#include "ops/dispatch/promotion.h"
#include "rushlight/core/object.h"
#include "rushlight/ops/functions.h"

namespace rush::tensordict {
namespace {

class BoxedData final : public Object {
 public:
  explicit BoxedData(NonTensorData given) : given(std::move(given)) {}

  const std::string& class_name() const override {
    return made_once([] { return std::string("NonTensorData"); });
  }
  std::vector<std::string> attribute_names() const override { return {"data"}; }
  Value attr(std::string_view name) const override {
    check(name == "data", "a NonTensorData has no attribute '{}'", name);
    return given.data;
  }

  NonTensorData given;
};

/// The lengths of the first lists, down to that depth.
Dims lengths_of(Value lists, int64_t depth) {
  Dims lengths;
  while (lengths.size() < depth && lists.is_list()) {
    lengths.push_back(lists.items().size());
    lists = lists.items().empty() ? Value() : lists.items()[0];
  }
  return lengths;
}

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
  if (const auto* boxed = value.is_object() ? dynamic_cast<const BoxedData*>(value.object().get()) : nullptr) {
    const auto& [data, dims] = boxed->given;
    if (dims == 0) return uniform(data, batch, true);
    const Dims given = lengths_of(data, dims);
    return listed(data, given + batch.slice(std::min(given.size(), batch.size())), true);
  }
  const bool is_along_batch = !batch.empty() && value.is_list() && value.items().size() == batch[0];
  return is_along_batch ? listed(value, batch) : uniform(value, batch);
}

Item Item::uniform(const Value& value, const Dims& batch, bool is_wrapped) {
  return Item(Tensor::from<int64_t>({0}).view_at(batch, Dims::filled(batch.size(), 0), 0),
              std::make_shared<const Palette>(Palette{{value}, is_wrapped}));
}

Item Item::listed(const Value& lists, const Dims& batch, bool is_wrapped) {
  std::vector<Value> values = {lists};
  for (const int64_t size : batch) {
    for (const Value& row : std::exchange(values, {})) {
      // What is the same along the remaining dimensions may be given once.
      const bool is_row = row.is_list() && row.items().size() == size;
      if (!is_row) check_limit(&Limits::values, checked_add(values.size(), size), "it has too many values");
      is_row ? values.insert(values.end(), row.items().begin(), row.items().end())
             : values.insert(values.end(), size, row);
    }
  }
  std::vector<int64_t> positions(values.size());
  std::iota(positions.begin(), positions.end(), 0);
  if (values.empty()) values.emplace_back();
  return Item(Tensor::from(positions, batch),
              std::make_shared<const Palette>(Palette{std::move(values), is_wrapped, true}));
}

Item Item::part(int64_t dim, int64_t position) const {
  if (!is_child()) return Item(select(tensor, dim, position), palette);
  Indices indices(dim, Slice());
  indices.emplace_back(position);
  return Item(child.index(indices));
}

bool Item::is_uniform() const {
  if (palette->is_listed) return tensor.dim() == 0;
  if (palette->values.size() == 1) return true;
  const std::vector<int64_t> positions = tensor.to_vector<int64_t>();
  return !positions.empty() && std::ranges::all_of(positions, [&](int64_t at) {
    return at == positions[0] || is_same_value(palette->values[at], palette->values[positions[0]]);
  });
}

Value Item::value() const {
  if (!palette) return is_child() ? Value(child) : Value(tensor);
  if (palette->values.size() == 1 && !palette->is_listed) return palette->values[0];
  const std::vector<int64_t> positions = tensor.to_vector<int64_t>();
  const int64_t* next = positions.data();
  return nest(palette->values, next, is_uniform() ? Dims() : tensor.sizes(), 0);
}

Joinable::Joinable(std::span<const Item> leaves) {
  Palette joined;
  std::vector<Value>& values = joined.values;
  for (const Item& leaf : leaves) {
    check(!leaf.is_child(), "it is a dict in some of the dicts, but not in all");
    check(leaf.is_tensor() == leaves[0].is_tensor(), "it is a tensor in some of the dicts, but not in all");
    tensors.push_back(leaf.tensor);
    if (!leaf.palette) continue;
    const std::vector<Value>& own = leaf.palette->values;
    joined.is_wrapped = joined.is_wrapped || leaf.palette->is_wrapped;
    joined.is_listed = joined.is_listed || leaf.palette->is_listed;
    if (values.size() == 1 && own.size() == 1 && is_same_value(values[0], own[0])) continue;
    tensors.back() = leaf.tensor + values.size();
    values.insert(values.end(), own.begin(), own.end());
  }
  if (!values.empty()) palette = std::make_shared<const Palette>(std::move(joined));
}

Item stack_leaves(std::span<const Item> leaves, int64_t dim) {
  const Joinable parts(leaves);
  const Tensor quick = stack_plainly(parts.tensors, dim);
  return Item(quick.defined() ? quick : stack(parts.tensors, dim), parts.palette);
}

}  // namespace rush::tensordict

rush::NonTensorData::operator Value() const {
  return std::shared_ptr<Object>(std::make_shared<tensordict::BoxedData>(*this));
}
