#include "core/copy.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "base/context.h"
#include "base/watchdog.h"
#include "expect_error.h"

namespace rush {
namespace {

TEST(StridedCopy, StopsForATimeoutUnlessItOverwrites) {
  constexpr int64_t kSide = 4000;
  const TensorType target = TensorType::contiguous(DType::UInt8, {kSide, kSide});
  const std::vector<uint8_t> from(kSide * kSide, 1);
  const std::function<void()> never_interrupts;
  for (const Dims& strides : {Dims{kSide, 1}, Dims{1, kSide}, Dims{0, 0}}) {
    const StridedCopy copy(target, {target.dtype, target.sizes, strides});
    std::vector<uint8_t> to(from.size());
    Watchdog expired(1e-9, never_interrupts, nullptr);
    const ContextScope scope;
    context() = {.threads = 1, .watchdog = &expired};

    EXPECT_ERROR(copy(to.data(), from.data()), "timeout");
    EXPECT_LT(std::ranges::count(to, 1), std::ssize(to) / 2);
    copy.overwrite(to.data(), from.data());
    EXPECT_TRUE(to == from);
  }
}

}  // namespace
}  // namespace rush
