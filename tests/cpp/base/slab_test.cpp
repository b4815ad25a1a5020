#include "base/slab.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <vector>

#include "base/memory.h"

namespace rush {
namespace {

TEST(Slab, BlocksKeepTheirBytesWhenTheirNeighboursGo) {
  constexpr int64_t kSize = 300'001;  // So that neighbours share pages.
  std::vector<std::shared_ptr<std::byte>> blocks;
  {
    Slab slab(40 * kSize);  // The last blocks don't fit.
    for (int i = 1; i <= 45; ++i) {
      std::byte* block = blocks.emplace_back(slab.take(kSize)).get();
      ASSERT_EQ(reinterpret_cast<uintptr_t>(block) % kAlignment, 0);
      std::fill_n(block, kSize, std::byte(i));
    }
  }
  for (size_t i = 1; i < blocks.size(); i += 2) blocks[i].reset();
  for (size_t i = 0; i < blocks.size(); i += 2)
    EXPECT_EQ(std::count(blocks[i].get(), blocks[i].get() + kSize, std::byte(i + 1)), kSize);
}

}  // namespace
}  // namespace rush
