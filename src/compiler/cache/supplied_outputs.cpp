#include "compiler/cache/supplied_outputs.h"

#include <algorithm>

#include "base/check.h"
#include "base/watchdog.h"
#include "core/copy.h"
#include "core/format.h"
#include "core/overlap.h"
#include "core/storage.h"
#include "rushlight/ops/functions.h"

namespace rush::compiler {
namespace {

/// The part of the caller's container that stands for part `index` of the result's, or null.
const Value* counterpart(const Value& made, size_t index, const Value& supplied) {
  if (made.is_dict()) return supplied.is_dict() ? supplied.dict().find(made.dict().entries()[index].first) : nullptr;
  return made.is_sequence() && supplied.is_sequence() && index < supplied.items().size() ? &supplied.items()[index]
                                                                                         : nullptr;
}

bool can_stand_in(const Tensor& supplied, const Tensor& like, const Conversion& conversion,
                  const Workspace& workspace) {
  const Storage& storage = *supplied.storage();
  if (supplied.type() != like.type() || supplied.offset() != like.offset()) return false;
  if (storage.size() != like.storage()->size() || storage.size() != like.numel() * size_of(like.dtype())) return false;
  if (storage.is_weight() || supplied.variable()) return false;
  const auto is_read = [&](size_t read) { return overlap(workspace.found[read]->tensor(), supplied); };
  const auto is_taken = [&](const std::shared_ptr<Storage>& other) {
    return other && overlap(bytes_of(other), supplied);
  };
  return std::ranges::none_of(conversion.guards.inputs, is_read) && std::ranges::none_of(workspace.outputs, is_taken);
}

void adopt(const Conversion& conversion, const Reconstruction& how, const Value& supplied, const Accelerator* device,
           Workspace& workspace) {
  if (how.kind == Reconstruction::Kind::OutputView && supplied.is_tensor() && !workspace.outputs[how.index] &&
      supplied.tensor().storage()->device() == device &&
      can_stand_in(supplied.tensor(), how.like.tensor(), conversion, workspace)) {
    supplied.tensor().storage()->announce_write();
    supplied.tensor().storage()->overwrite_on(supplied.tensor().storage()->device());
    workspace.outputs[how.index] = supplied.tensor().storage();
  }
  const size_t step = how.like.is_dict() ? 2 : 1;
  for (size_t i = 0; i < how.parts.size() / step; ++i) {
    if (const Value* part = counterpart(how.like, i, supplied)) {
      adopt(conversion, conversion.effects.values[how.parts[i * step + step - 1]], *part, device, workspace);
    }
  }
}

using TensorPairs = RecycledVector<std::pair<Tensor, Tensor>>;

void pair_up(const Value& made, const Value& supplied, TensorPairs& pairs) {
  check_stack();
  const auto refuse = [&] { fail("the result has {} where the outputs have {}", describe(made), describe(supplied)); };
  if (made.is_tensor()) {
    const Tensor& x = made.tensor();
    if (!supplied.is_tensor() || supplied.tensor().dtype() != x.dtype() || supplied.tensor().sizes() != x.sizes())
      refuse();
    check<UnsupportedError>(!x.requires_grad() && !x.type().quantization,
                            "a result that is quantized or needs gradients can't be put in the caller's tensor");
    const auto start = [](const Tensor& t) { return t.storage()->address() + t.offset() * size_of(t.dtype()); };
    if (start(x) != start(supplied.tensor()) || x.strides() != supplied.tensor().strides()) {
      pairs.emplace_back(x, supplied.tensor());
    }
  } else if (made.is_dict() || made.is_sequence()) {
    if ((!supplied.is_dict() && !supplied.is_sequence()) || part_count(made) != part_count(supplied)) refuse();
    for (size_t i = 0; i < part_count(made); ++i) {
      const Value* part = counterpart(made, i, supplied);
      part != nullptr ? pair_up(part_of(made, i), *part, pairs) : refuse();
    }
  } else if (!made.is_none() || !supplied.is_none()) {
    refuse();
  }
}

}  // namespace

void adopt_outputs(const Conversion& conversion, ir::Register result, const Value& outputs, const Accelerator* device,
                   Workspace& workspace) {
  // What is assigned to an attribute lives on, and must not be the caller's to overwrite.
  if (!conversion.effects.assignments.empty()) return;
  for (const auto& [target, how] : conversion.effects.bindings) {
    if (target == result) adopt(conversion, conversion.effects.values[how], outputs, device, workspace);
  }
}

void deliver(const Value& result, const Value& outputs) {
  TensorPairs pairs;
  pair_up(result, outputs, pairs);
  // A result may be a view of an argument that is also among the outputs.
  for (auto& [from, to] : pairs) {
    const auto overwrites = [&from = from](const auto& pair) { return overlap(from, pair.second); };
    if (std::ranges::any_of(pairs, overwrites)) from = from.dense_copy(from.dtype());
  }
  for (const auto& [from, to] : pairs) {
    to.storage()->device() != nullptr ? copy_(to, from)
                                      : StridedCopy(to.type(), from.type()).overwrite(to.mutable_bytes(), from.bytes());
  }
}

}  // namespace rush::compiler
