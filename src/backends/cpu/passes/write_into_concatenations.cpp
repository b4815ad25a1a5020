// Gives the parts of a `cat` the strides that they have in its result. The executable then has them lie there, and the
// `cat` finds nothing left to copy.
#include <algorithm>
#include <ranges>

#include "backends/cpu/passes/passes.h"
#include "compiler/passes/uses.h"
#include "core/layout.h"

namespace rush::cpu {
namespace {

bool is_cat(const Instruction& instruction) { return instruction.is("aten::cat"); }

/// Where the parts of a `cat` begin with all those of an earlier one, as in a densely connected network, takes that
/// one's result in their place.
void extend_earlier_concatenations(Dataflow& dataflow, const Buffers& pinned) {
  std::unordered_map<const Storage*, std::pair<const Instruction*, std::vector<Value>>> latest;  // By first part.
  for (Instruction& cat : dataflow.instructions) {
    if (!is_cat(cat)) continue;
    const std::vector<Value> parts = cat["tensors"].items();
    const auto& [earlier, its_parts] = latest[parts[0].tensor().storage().get()];
    const auto is_same = [](const Value& a, const Value& b) { return is_same_view(a.tensor(), b.tensor()); };
    if (earlier != nullptr && its_parts.size() < parts.size() &&
        std::equal(its_parts.begin(), its_parts.end(), parts.begin(), is_same) &&
        equal((*earlier)["dim"], cat["dim"]) && earlier->results[0].dtype() == cat.results[0].dtype() &&
        !pinned.contains(earlier->results[0].storage().get())) {
      std::vector<Value> fewer(parts.begin() + its_parts.size() - 1, parts.end());
      fewer[0] = earlier->results[0];
      cat["tensors"] = List(fewer);
    }
    latest[parts[0].tensor().storage().get()] = {&cat, parts};
  }
}

/// Whether its kernel writes pixels that have gaps between them.
bool can_leave_gaps(const Instruction& maker) {
  return is_cat(maker) ||
         (maker.is("rush::convolution") && maker["residual"].is_none() && maker.results[0].dtype() == DType::Float32);
}

bool can_read_gaps(const Instruction& reader, const Storage* buffer) {
  const auto is_in = [&](const Value& x) { return x.is_tensor() && x.tensor().storage().get() == buffer; };
  return is_cat(reader) || reader.is_elementwise ||
         (reader.is("rush::convolution") && !is_in(reader["residual"]) && !is_in(reader["weight"]));
}

}  // namespace

void write_into_concatenations(Dataflow& dataflow) {
  if (std::ranges::none_of(dataflow.instructions, is_cat)) return;
  Buffers settled = pinned_buffers(dataflow);
  const Buffers pinned = settled;
  extend_earlier_concatenations(dataflow, pinned);
  std::unordered_map<const Storage*, Instruction*> makers;
  std::unordered_map<const Storage*, std::vector<Instruction*>> readers;
  for (Instruction& instruction : dataflow.instructions) {
    for_each_tensor(instruction, [&](const Tensor& x) {
      const auto maker = makers.find(x.storage().get());
      if (maker == makers.end()) return;
      readers[maker->first].push_back(&instruction);
      if (!is_same_view(x, maker->second->results[0]) || !can_read_gaps(instruction, maker->first))
        settled.insert(maker->first);
    });
    if (can_leave_gaps(instruction)) makers[instruction.results[0].storage().get()] = &instruction;
  }

  std::vector<Tensor> replaced;  // Their buffers are keys, so they must not be freed yet.
  for (const Instruction& cat : std::views::reverse(dataflow.instructions)) {
    const Tensor& whole = cat.results[0];
    if (!is_cat(cat) || pinned.contains(whole.storage().get()) || whole.dim() < 3 || whole.stride(1) != 1 ||
        wrap_dim(cat["dim"].to_int(), whole.dim()) != 1)
      continue;
    for (const Value& item : std::vector(cat["tensors"].items())) {
      const Tensor& part = replaced.emplace_back(item.tensor());
      const Storage* buffer = part.storage().get();
      if (!makers.contains(buffer) || part.dtype() != whole.dtype() || part.dim() != whole.dim() || part.numel() == 0 ||
          !settled.insert(buffer).second)
        continue;
      const Tensor spread = new_buffer({part.dtype(), part.sizes(), whole.strides()});
      makers[buffer]->results[0] = spread;
      for (Instruction* reader : readers[buffer])
        replace_arguments(*reader, [&](const Tensor& x) { return x.storage().get() == buffer ? spread : x; });
    }
  }
}

}  // namespace rush::cpu
