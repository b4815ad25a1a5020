#include "base/memory.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <thread>

#include "base/sanitizers.h"

namespace rush {
namespace {

constexpr int64_t kMegabyte = 1 << 20;

TEST(Allocate, AHugeBlockIsUsedAgainWithItsPages) {
  if (kAddressesAreChecked) GTEST_SKIP() << "AddressSanitizer gets a new block each time";
  allocate(3 * kMegabyte).get()[kMegabyte] = std::byte{7};
  EXPECT_EQ(allocate(3 * kMegabyte).get()[kMegabyte], std::byte{7});
}

TEST(Allocate, NoTwoThreadsGetTheSameHugeBlock) {
  const auto work = [](std::byte mark) {
    for (int turn = 0; turn < 300; ++turn) {
      const int64_t size = (2 + turn / 7 % 2) * kMegabyte;
      const std::shared_ptr<std::byte> block = allocate(size);
      const std::array places = {block.get(), block.get() + size - 1};
      for (std::byte* place : places) *place = mark;
      std::this_thread::yield();
      ASSERT_TRUE(std::ranges::all_of(places, [&](const std::byte* place) { return *place == mark; }));
    }
  };
  std::thread other(work, std::byte{1});
  work(std::byte{2});
  other.join();
}

}  // namespace
}  // namespace rush
