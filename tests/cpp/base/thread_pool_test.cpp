#include "base/thread_pool.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <limits>
#include <vector>

#include "base/check.h"
#include "base/context.h"
#include "base/cores.h"
#include "base/parallel.h"
#include "base/processor.h"
#include "expect_error.h"
#include "racing.h"

namespace rush {
namespace {

/// Whether each index ran once, and each `worker` was in range and had one task at a time.
bool runs_properly(int threads, int64_t count) {
  std::vector<int> visits(count);
  std::vector<std::atomic<bool>> is_busy(threads);
  std::atomic<bool> is_shared = false;
  run_on_pool(threads, count, [&](int64_t index, int worker) {
    if (is_busy.at(worker).exchange(true)) is_shared = true;
    ++visits.at(index);
    if (index % 16 == 0) std::this_thread::yield();
    is_busy[worker] = false;
  });
  return !is_shared && std::ranges::count(visits, 1) == count;
}

/// Runs `task` on `size` threads that are all inside one job at the same moment, or returns false.
bool gather(int threads, int size, const std::function<void(int worker)>& task = [](int) {}) {
  return eventually([&] {
    std::atomic<int> arrived = 0;
    std::atomic<bool> have_met = true;
    run_on_pool(threads, size, [&](int64_t, int worker) {
      ++arrived;
      if (!eventually([&] { return arrived == size || !have_met; }, std::chrono::milliseconds(300))) have_met = false;
      task(worker);
    });
    return have_met.load();
  });
}

TEST(ThreadPool, RunsEachIndexOnceAsTeamsGrowAndShrink) {
  for (int64_t count = 0; count < 150; ++count) {
    for (const int threads : {1, 64, 2, 70, 3}) ASSERT_TRUE(runs_properly(threads, count)) << threads << " " << count;
  }
}

TEST(ThreadPool, WakesAWholeTeamEvenAboveTheCores) {
  for (const int threads : {2, 64, 130, 64}) {
    EXPECT_TRUE(gather(threads, threads)) << threads;
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

TEST(ThreadPool, StartsEachThreadOnItsOwnRange) {
  EXPECT_TRUE(eventually([] {
    std::vector<int64_t> firsts(4, -1);
    std::atomic<int> arrived = 0;
    run_on_pool(4, 40, [&](int64_t index, int worker) {
      if (firsts[worker] >= 0) return;
      firsts[worker] = index;
      ++arrived;
      eventually([&] { return arrived == 4; }, std::chrono::milliseconds(300));
    });
    return firsts == std::vector<int64_t>{0, 10, 20, 30};
  }));
}

TEST(ThreadPool, TakesOverTheRangeOfASlowThread) {
  ASSERT_TRUE(gather(2, 2));
  std::atomic<int> done = 0;
  run_on_pool(2, 100, [&](int64_t index, int) {
    EXPECT_TRUE(index != 0 || eventually([&] { return done == 99; }));
    ++done;
  });
}

TEST(ThreadPool, RunsNestedJobsInline) {
  std::atomic<int> inline_tasks = 0;
  run_on_pool(4, 8, [&](int64_t, int) {
    const std::thread::id outer = std::this_thread::get_id();
    run_on_pool(4, 10, [&](int64_t, int) { inline_tasks += std::this_thread::get_id() == outer ? 1 : 0; });
  });
  EXPECT_EQ(inline_tasks, 80);
}

TEST(ThreadPool, ServesSeveralCallersAtOnce) {
  std::vector<std::jthread> callers;
  for (const int threads : {2, 3, 16, 64}) {
    callers.emplace_back([threads] {
      for (int job = 0; job < 100; ++job) ASSERT_TRUE(runs_properly(threads, 100));
    });
  }
}

TEST(ThreadPool, GivesANewcomerHalfOfTheWorkersOfALongJob) {
  const int threads = 2 * std::max(available_cores(), 4);
  std::atomic<int> running = 0;
  std::atomic<bool> is_over = false;
  const std::jthread first([&] {
    EXPECT_TRUE(gather(threads, threads));
    const auto task = [&](int64_t, int) {
      ++running;
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      --running;
      check(!is_over, "over");
    };
    EXPECT_THROW(run_on_pool(threads, 1'000'000, task), Error);
  });
  EXPECT_TRUE(eventually([&] { return running == threads; }));
  EXPECT_TRUE(gather(threads, threads / 2));
  run_on_pool(threads, 20 * threads, [&](int64_t, int worker) { EXPECT_LT(worker, threads / 2); });
  EXPECT_TRUE(eventually([&] { return running == threads / 2; }));
  is_over = true;
}

TEST(ThreadPool, GivesAllTheWorkersBackWhenARivalLeaves) {
  const int threads = 2 * available_cores();
  {
    const std::jthread rival = repeating([&] { runs_properly(threads, 50); });
    for (int job = 0; job < 100; ++job) runs_properly(threads, 50);
  }
  EXPECT_TRUE(gather(threads, threads));
}

TEST(ThreadPool, ComputesInTheCallersFloatingPointMode) {
#ifdef __x86_64__
  constexpr uint32_t kFlushToZero = 0x8040;
#else
  constexpr uint32_t kFlushToZero = 1 << 24;
#endif
  const uint32_t usual = float_mode();
  for (const bool flushes : {false, true, false}) {
    set_float_mode(flushes ? usual | kFlushToZero : usual);
    EXPECT_TRUE(gather(4, 4, [&](int) {
      const volatile float smallest = std::numeric_limits<float>::min();
      EXPECT_EQ(smallest / 2 == 0, flushes);
    }));
  }
}

TEST(ThreadPool, RethrowsAndStaysUsable) {
  for (const int threads : {2, 64}) {
    EXPECT_ERROR(run_on_pool(threads, 500, [](int64_t index, int) { check(index % 50 != 49, "no"); }), "no");
    EXPECT_TRUE(runs_properly(threads, 100));
  }
}

TEST(ThreadPool, HasWorkersInAChildThatWasForkedDuringJobs) {
  ASSERT_TRUE(gather(8, 8));  // This starts all the workers that the test needs.
  const std::jthread other = repeating([] { runs_properly(4, 100); });
  // The newest thread does the forking. Otherwise qemu numbers a thread of the child as one of the parent, and aborts.
  const std::jthread forker([] {
    for (int forks = 0; forks < 5; ++forks) {
      ASSERT_TRUE(runs_properly(4, 100));
      EXPECT_TRUE(holds_in_child([] { return runs_properly(4, 100) && gather(4, 4); }));
    }
  });
}

TEST(ThreadPool, RefusesAnImpossibleSize) {
  EXPECT_ERROR(team_size(-1), "from 1 to 1024");
  EXPECT_ERROR(team_size(1025), "from 1 to 1024");
}

TEST(ParallelFor, CoversTheRangeOnce) {
  const ContextScope scope;
  context().threads = 3;
  std::vector<int> visits(1001);
  parallel_for(visits.size(), 1000, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) ++visits[i];
  });
  EXPECT_THAT(visits, testing::Each(1));
}

}  // namespace
}  // namespace rush
