#include "base/fork.h"

#include <gtest/gtest.h>

#include "base/mutex.h"
#include "base/thread_pool.h"
#include "racing.h"

namespace rush {
namespace {

void dawdle() { std::this_thread::sleep_for(std::chrono::milliseconds(1)); }

TEST(Fork, LeavesNestedLocksFreeAndTheirDataWhole) {
  SharedMutex outer;
  Mutex inner;
  int64_t first = 0;
  int64_t second = 0;
  const auto write = [&] {
    const std::lock_guard outer_lock(outer);
    ++first;
    dawdle();
    const std::lock_guard inner_lock(inner);
    ++second;
  };
  const auto read = [&] {
    const std::shared_lock lock(outer);
    dawdle();
  };
  const std::jthread threads[] = {repeating(write), repeating(write), repeating(read)};
  for (int forks = 0; forks < 20; ++forks) {
    EXPECT_TRUE(holds_in_child([&] {
      write();
      return first == second;
    }));
  }
}

TEST(Fork, WaitsForALockWhoseHolderNeedsAThreadThatLocksToo) {
  Mutex outer;
  Mutex inner;
  std::atomic<bool> is_held = false;
  int steps = 0;
  const std::jthread holder([&] {
    const std::lock_guard lock(outer);
    is_held = true;
    run_on_pool(4, 40, [&](int64_t, int) {
      dawdle();
      const std::lock_guard inner_lock(inner);
      ++steps;
    });
  });
  ASSERT_TRUE(eventually([&] { return is_held.load(); }));
  EXPECT_TRUE(holds_in_child([&] { return steps == 40; }));
}

TEST(Fork, MayHappenOnSeveralThreadsAtOnce) {
  Mutex mutex;
  const auto lock = [&] {
    const std::lock_guard held(mutex);
    dawdle();
    return true;
  };
  const auto fork_often = [&] {
    for (int forks = 0; forks < 10; ++forks) EXPECT_TRUE(holds_in_child(lock));
  };
  const std::jthread threads[] = {repeating(lock), std::jthread(fork_often), std::jthread(fork_often)};
  fork_often();
}

TEST(Fork, DoesntWaitForItsOwnThread) {
  const NoFork no_fork;
  EXPECT_TRUE(holds_in_child(are_forks_blocked));
}

TEST(Fork, WaitsForAValueThatIsBeingMade) {
  static std::atomic<int> makings = 0;
  const auto value = [] {
    return made_once([] {
      ++makings;
      std::this_thread::sleep_for(std::chrono::milliseconds(30));
      return 7;
    });
  };
  const std::jthread maker(value);
  ASSERT_TRUE(eventually([] { return makings > 0; }));
  EXPECT_TRUE(holds_in_child([&] { return value() == 7 && makings == 1; }));
}

}  // namespace
}  // namespace rush
