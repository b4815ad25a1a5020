#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace rush {

/// A cache line, and the widest vector.
constexpr int64_t kAlignment = 64;

/// Uninitialised bytes aligned to `kAlignment`, never null. Throws an Error when the memory isn't to be had.
std::shared_ptr<std::byte> allocate(int64_t size);

}  // namespace rush
