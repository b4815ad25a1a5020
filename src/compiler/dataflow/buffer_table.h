#pragma once

#include <memory_resource>
#include <unordered_map>
#include <unordered_set>

#include "core/storage.h"

namespace rush::compiler {

/// A hash table that allocates from an arena of its own. Its entries then lie side by side, which saves a cache miss
/// for each instruction of a long dataflow.
template <typename Container>
class WithArena : private std::pmr::monotonic_buffer_resource, public Container {
 public:
  explicit WithArena(size_t expected = 0) : Container(expected, static_cast<std::pmr::memory_resource*>(this)) {}
};

template <typename T>
using BufferTable = WithArena<std::pmr::unordered_map<const Storage*, T>>;
using BufferSet = WithArena<std::pmr::unordered_set<const Storage*>>;

}  // namespace rush::compiler
