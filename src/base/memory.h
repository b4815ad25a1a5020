#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include "rushlight/base/recycling.h"

namespace rush {

/// A cache line, and the widest vector.
constexpr int64_t kAlignment = 64;

/// Weights and arenas are streamed through on every call, and pages of this size spare that most of its TLB misses.
constexpr int64_t kHugePage = int64_t{2} << 20;

/// Larger blocks go straight back to the system's allocator.
constexpr size_t kLargestRecycled = 128 << 10;

/// Uninitialised bytes aligned to `kAlignment`, never null, and charged to the context's budget. Throws an Error when
/// the memory isn't to be had.
std::shared_ptr<std::byte> allocate(int64_t size);

/// `std::make_shared` in a recycled block.
template <typename T, typename... Args>
std::shared_ptr<T> make_recycled(Args&&... args) {
  return std::allocate_shared<T>(Recycling<T>(), std::forward<Args>(args)...);
}

}  // namespace rush
