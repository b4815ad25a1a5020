#pragma once

#include <cstdint>
#include <cstring>

namespace rush {

constexpr int64_t kBlock = 16;

/// Sets `y[start + j] = element(start, j)` for the first `count` places, where `j < kBlock`. `element` may read its
/// place.
///
/// At -O2, compilers vectorise only a loop whose length they know and whose result overlaps nothing. So this one goes a
/// block at a time, through a local array.
template <typename T, typename Element>
[[gnu::always_inline]] inline void fill_in_blocks(T* y, int64_t count, const Element& element) {
  int64_t start = 0;
  for (; start + kBlock <= count; start += kBlock) {
    T block[kBlock];
    for (int64_t j = 0; j < kBlock; ++j) block[j] = element(start, j);
    std::memcpy(static_cast<void*>(y + start), block, sizeof(block));
  }
  for (int64_t j = 0; start + j < count; ++j) y[start + j] = element(start, j);
}

}  // namespace rush
