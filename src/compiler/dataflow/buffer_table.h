#pragma once

#include <memory_resource>
#include <unordered_map>
#include <unordered_set>

#include "core/storage.h"

namespace rush::convert {

/// A container with an arena of its own. A table with an entry for each instruction then lies in one place, where its
/// nodes would otherwise be strewn over the heap, each costing a miss of the caches in a long dataflow.
template <typename Container>
class WithArena : private std::pmr::monotonic_buffer_resource, public Container {
 public:
  explicit WithArena(size_t expected = 0) : Container(expected, static_cast<std::pmr::memory_resource*>(this)) {}
};

template <typename T>
using BufferTable = WithArena<std::pmr::unordered_map<const Storage*, T>>;
using BufferSet = WithArena<std::pmr::unordered_set<const Storage*>>;

}  // namespace rush::convert
