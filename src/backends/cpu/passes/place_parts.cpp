// Gives the parts of a `cat` or a padding the strides that they have in its result. The executable then has them lie
// there, so that only a padding's edges are left to fill.
#include <algorithm>
#include <ranges>

#include "backends/cpu/parts.h"
#include "backends/cpu/passes/passes.h"
#include "compiler/dataflow/buffer_table.h"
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

bool joins_channels(const Instruction& instruction) {
  const Tensor& whole = instruction.results[0];
  return is_cat(instruction) && whole.dim() >= 3 && whole.stride(1) == 1 &&
         wrap_dim(instruction["dim"].to_int(), whole.dim()) == 1;
}

/// Whether it reads the buffer where it lies if that gets its place in `whole`. A convolution's pixels may have gaps
/// between them, but its rows may not.
bool can_read_gaps(const Instruction& reader, const Storage* buffer, const Instruction& whole) {
  const auto is_in = [&](const Value& x) { return x.is_tensor() && x.tensor().storage().get() == buffer; };
  return has_parts(reader) || reader.is_elementwise ||
         (reader.is("rush::convolution") && joins_channels(whole) && !is_in(reader["residual"]) &&
          !is_in(reader["weight"]));
}

using Filter = FunctionRef<bool(const Instruction& maker, const Instruction& whole)>;

/// Gives a part the strides of its whole if `can_write` says so. What runs in bands must keep its rows dense.
void spread_parts(Dataflow& dataflow, Filter can_write) {
  const Buffers pinned = pinned_buffers(dataflow);
  BufferSet settled;
  BufferTable<Instruction*> makers;
  BufferTable<RecycledVector<Instruction*>> readers;
  const Instruction* end_of_bands = dataflow.instructions.data();
  for (Instruction& instruction : dataflow.instructions) {
    if (instruction.bands) end_of_bands = &instruction + instruction.bands->length;
    const bool is_in_bands = &instruction < end_of_bands;
    for_each_tensor(instruction, [&](const Tensor& x) {
      const auto maker = makers.find(x.storage().get());
      if (maker == makers.end()) return;
      readers[maker->first].push_back(&instruction);
      if (is_in_bands || !is_same_view(x, maker->second->results[0])) settled.insert(maker->first);
    });
    const Storage* result = instruction.results[0].storage().get();
    if (!is_in_bands && !pinned.contains(result)) makers[result] = &instruction;
  }

  std::vector<Tensor> replaced;  // Their buffers are keys, so they must not be freed yet.
  for (const Instruction& whole : std::views::reverse(dataflow.instructions)) {
    if (pinned.contains(whole.results[0].storage().get())) continue;
    for (const Part& part : parts_of(whole)) {
      const Storage* buffer = replaced.emplace_back(part.tensor).storage().get();
      const auto reads_gaps = [&](const Instruction* reader) { return can_read_gaps(*reader, buffer, whole); };
      if (!makers.contains(buffer) || settled.contains(buffer) || !can_write(*makers[buffer], whole) ||
          !std::ranges::all_of(readers[buffer], reads_gaps))
        continue;
      settled.insert(buffer);
      const Tensor spread = new_buffer({part.tensor.dtype(), part.tensor.sizes(), whole.results[0].strides()});
      Instruction& maker = *makers[buffer];
      maker.results[0] = spread;
      if (maker.is_fused_loop()) maker.body.back().results[0] = spread;
      for (Instruction* reader : readers[buffer])
        replace_arguments(*reader, [&](const Tensor& x) { return x.storage().get() == buffer ? spread : x; });
    }
  }
}

}  // namespace

void place_convolutions(Dataflow& dataflow) {
  if (std::ranges::none_of(dataflow.instructions, is_cat)) return;
  extend_earlier_concatenations(dataflow, pinned_buffers(dataflow));
  spread_parts(dataflow, [](const Instruction& maker, const Instruction& whole) {
    return joins_channels(whole) && (is_cat(maker) || (maker.is("rush::convolution") && maker["residual"].is_none() &&
                                                       maker.results[0].dtype() == DType::Float32));
  });
}

void place_loops(Dataflow& dataflow) {
  // A smaller part stays in the first-level cache, where copying it costs as little as writing it with gaps.
  constexpr int64_t kSmallestPart = 16 << 10;
  const auto is_worth_it = [](const Instruction& whole) {
    return whole.results[0].storage()->size() > kSmallestPart && has_parts(whole);
  };
  if (std::ranges::none_of(dataflow.instructions, is_worth_it)) return;
  spread_parts(dataflow, [](const Instruction& maker, const Instruction& whole) {
    const Tensor& part = maker.results[0];
    return maker.is_elementwise && part.storage()->size() >= kSmallestPart &&
           lies_as(part.type(), dense_strides(part.sizes(), memory_order(whole.results[0].type())));
  });
}

}  // namespace rush::cpu
