#include <algorithm>
#include <bit>

#include "compiler/dataflow/buffer_table.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/uses.h"
#include "core/storage.h"

namespace rush::passes {
namespace {

template <typename T>
void append(std::string& key, const T& plain) {
  key.append(reinterpret_cast<const char*>(&plain), sizeof(plain));
}

/// Appends bytes that are equal only for arguments that a primitive can't tell apart.
void append_argument(std::string& key, const Value& value) {
  append(key, value.kind());
  if (value.is_tensor()) {
    const Tensor& x = value.tensor();
    append(key, x.dtype());
    append(key, x.dim());
    for (const int64_t size : x.sizes()) append(key, size);
    for (const int64_t stride : x.strides()) append(key, stride);
    // Numbers are wrapped in a new tensor at each use, so those go by value.
    if (convert::is_constant(x) && x.dim() == 0) {
      key.append("=").append(static_cast<const char*>(x.bytes()), size_of(x.dtype()));
    } else {
      append(key += "@", std::bit_cast<uintptr_t>(x.storage().get()));
      append(key, x.offset());
    }
  } else if (value.is_sequence()) {
    append(key, value.items().size());
    for (const Value& item : value.items()) append_argument(key, item);
  } else if (value.is_int()) {
    append(key, value.to_int());
  } else if (value.is_number()) {
    append(key, value.to_complex());
  } else if (!value.is_none()) {
    key += repr(value);
  }
}

}  // namespace

void merge_duplicates(Dataflow& dataflow) {
  const std::unordered_set<const Storage*> escaping = escaping_buffers(dataflow);
  convert::WithArena<std::pmr::unordered_map<std::pmr::string, const Instruction*>> first_of(
      dataflow.instructions.size());
  std::string key;
  std::unordered_map<const Storage*, std::shared_ptr<Storage>> replacement;
  const auto replace = [&](const Tensor& x) {
    const auto found = replacement.find(x.storage().get());
    return found == replacement.end() ? x : Tensor(found->second, x.type(), x.offset());
  };
  const auto escapes = [&](const Tensor& x) { return escaping.contains(x.storage().get()); };

  for (Instruction& instruction : dataflow.instructions) {
    look_ahead(dataflow, instruction);
    key.clear();
    append(key, std::bit_cast<uintptr_t>(instruction.op));
    for (Value& arg : instruction.args) {
      if (!replacement.empty()) arg = map_tensors(arg, replace);
      append_argument(key, arg);
    }
    if (instruction.op->kind == ops::Operator::Kind::Random) continue;
    const auto [first, is_new] = first_of.emplace(key, &instruction);
    if (is_new || std::any_of(instruction.results.begin(), instruction.results.end(), escapes)) continue;
    for (size_t i = 0; i < instruction.results.size(); ++i) {
      replacement[instruction.results[i].storage().get()] = first->second->results[i].storage();
    }
    instruction.op = nullptr;
  }
  sweep(dataflow);
}

}  // namespace rush::passes
