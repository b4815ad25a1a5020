#pragma once

#include <cstddef>
#include <vector>

#include "rushlight/base/standard.h"

namespace rush {

/// Like `operator new` and `operator delete`, but each thread keeps some of the small blocks that it gives back, and
/// takes those first. So a loop that does the same each time soon stops calling the system's allocator.
void* take_block(size_t bytes);
void give_back_block(void* block, size_t bytes) noexcept;

/// An allocator of such blocks.
template <typename T>
struct Recycling {
  using value_type = T;

  Recycling() = default;
  template <typename U>
  Recycling(const Recycling<U>& /*other*/) {}

  T* allocate(size_t count) { return static_cast<T*>(take_block(count * sizeof(T))); }
  void deallocate(T* block, size_t count) noexcept { give_back_block(static_cast<void*>(block), count * sizeof(T)); }
  friend bool operator==(Recycling /*a*/, Recycling /*b*/) { return true; }
};

template <typename T>
using RecycledVector = std::vector<T, Recycling<T>>;

}  // namespace rush
