// Grouped-query attention is often spelled `x[:, :, None].expand(...).reshape(...)`, which copies a whole cache of keys
// or values several times over for each token.

#include <algorithm>

#include "backends/cpu/passes/passes.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/uses.h"
#include "core/layout.h"

namespace rush::cpu {
namespace {

// The dimensions of the copy are [batch, head, repeat, row, column].
constexpr int64_t kRepeat = 2;

bool repeats_heads(const Instruction& instruction) {
  if (!instruction.is("rush::copy")) return false;
  const Tensor& x = instruction["self"].tensor();
  const Tensor& y = instruction.results[0];
  return x.dim() == 5 && x.size(kRepeat) > 1 && x.stride(kRepeat) == 0 && x.dtype() == y.dtype() &&
         x.sizes() == y.sizes() && y.numel() > 0 && y.is_contiguous();
}

/// A `[batch, head, row, column]` view, with its heads split into `groups`.
Tensor in_groups(const Tensor& x, int64_t groups) {
  const int64_t repeats = x.size(1) / groups;
  return {x.storage(),
          {x.dtype(), Dims{x.size(0), groups, repeats} + x.sizes().slice(2),
           Dims{x.stride(0), repeats * x.stride(1), x.stride(1)} + x.strides().slice(2)},
          x.offset()};
}

/// `[batch, head, repeat, row, column]` without the repeats.
Tensor each_head_once(const Tensor& x) {
  const auto without = [](const Dims& dims) { return dims.slice(0, kRepeat) + dims.slice(kRepeat + 1); };
  return {x.storage(), {x.dtype(), without(x.sizes()), without(x.strides())}, x.offset()};
}

class RepeatedHeads {
 public:
  explicit RepeatedHeads(const Dataflow& dataflow) : order_(dataflow) {
    for (const Instruction& instruction : dataflow.instructions) {
      if (repeats_heads(instruction)) copies_[instruction.results[0].storage().get()] = &instruction;
    }
  }

  /// If `x` is all of such a copy with its repeats as heads, perhaps transposed: the same matrices where they came
  /// from.
  std::optional<Tensor> source_of(const Tensor& x, const Instruction& reader) const {
    const auto found = copies_.find(x.storage().get());
    if (found == copies_.end() || !order_.can_move(*found->second, reader)) return std::nullopt;
    const Tensor& source = (*found->second)["self"].tensor();
    const Tensor& copy = found->second->results[0];
    if (x.dim() != 4 || x.dtype() != copy.dtype() || x.offset() != copy.offset() ||
        x.size(1) != copy.size(1) * copy.size(kRepeat))
      return std::nullopt;
    const TensorType grouped = in_groups(x, copy.size(1)).type();
    TensorType made = copy.type();
    TensorType read = source.type();
    for (int turn = 0; turn < 2; ++turn) {
      if (grouped.sizes == made.sizes && lies_as(grouped, made.strides))
        return Tensor(source.storage(), read, source.offset());
      for (Dims* dims : {&made.sizes, &made.strides, &read.sizes, &read.strides}) std::swap((*dims)[3], (*dims)[4]);
    }
    return std::nullopt;
  }

 private:
  UpdateOrder order_;
  std::unordered_map<const Storage*, const Instruction*> copies_;
};

bool share_in_attention(Instruction& attention, const RepeatedHeads& repeated) {
  const std::optional<Tensor> keys = repeated.source_of(attention["key"].tensor(), attention);
  const std::optional<Tensor> values = repeated.source_of(attention["value"].tensor(), attention);
  if (!keys || !values || keys->size(1) != values->size(1)) return false;
  attention["key"] = each_head_once(*keys);
  attention["value"] = each_head_once(*values);
  return true;
}

/// The product gets a further dimension, along which the right factor is broadcast. Its result lies as it did.
bool share_in_product(Instruction& product, const RepeatedHeads& repeated) {
  const Tensor left = product["self"].tensor();
  const Tensor right = product["other"].tensor();
  const std::optional<Tensor> source = repeated.source_of(right, product);
  if (!source || left.dim() != 4 || left.size(1) != right.size(1)) return false;
  product["self"] = in_groups(left, source->size(1));
  product["other"] = *source;
  product.results[0] = in_groups(product.results[0], source->size(1));
  return true;
}

}  // namespace

void share_heads(Dataflow& dataflow) {
  if (std::ranges::none_of(dataflow.instructions, repeats_heads)) return;
  const RepeatedHeads repeated(dataflow);
  bool has_changed = false;
  for (Instruction& instruction : dataflow.instructions) {
    if (instruction.is("rush::attention")) has_changed |= share_in_attention(instruction, repeated);
    if (instruction.is("rush::batched_matmul")) has_changed |= share_in_product(instruction, repeated);
  }
  if (has_changed) drop_dead_instructions(dataflow);
}

}  // namespace rush::cpu
