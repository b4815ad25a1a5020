#pragma once

#include <new>
#include <utility>
#include <vector>

namespace rush {

/// Appends the item, or returns false and leaves it where it is if there is no memory for that. Destructors, which
/// must not throw, use it to put off the destruction of nested things.
template <typename T>
bool try_push_back(std::vector<T>& items, T&& item) noexcept {
  try {
    items.push_back(std::forward<T>(item));
    return true;
  } catch (const std::bad_alloc&) {
    return false;
  }
}

}  // namespace rush
