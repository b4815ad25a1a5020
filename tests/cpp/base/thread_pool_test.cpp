#include "base/thread_pool.h"

#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <numeric>
#include <thread>
#include <vector>

#include "base/check.h"
#include "base/context.h"
#include "base/parallel.h"

namespace rush {
namespace {

int64_t sum_of_indices(ThreadPool& pool, int64_t count) {
  std::vector<int64_t> sums(pool.size());
  pool.run(count, [&](int64_t index, int worker) { sums.at(worker) += index; });
  return std::accumulate(sums.begin(), sums.end(), int64_t{0});
}

TEST(ThreadPool, RunsEachIndexOnce) {
  ThreadPool pool(3);
  for (int64_t count = 0; count < 300; ++count) EXPECT_EQ(sum_of_indices(pool, count), count * (count - 1) / 2);
}

TEST(ThreadPool, RunsNestedJobsInline) {
  ThreadPool pool(2);
  std::atomic<int64_t> total = 0;
  pool.run(8, [&](int64_t, int) { total += sum_of_indices(pool, 10); });
  EXPECT_EQ(total, 8 * 45);
}

TEST(ThreadPool, ServesSeveralCallersAtOnce) {
  ThreadPool pool(2);
  const auto call = [&] {
    for (int i = 0; i < 500; ++i) ASSERT_EQ(sum_of_indices(pool, 100), 4950);
  };
  const std::jthread first(call);
  const std::jthread second(call);
}

TEST(ThreadPool, RethrowsAndStaysUsable) {
  ThreadPool pool(2);
  EXPECT_THROW(pool.run(50, [](int64_t index, int) { check(index != 49, "no"); }), Error);
  EXPECT_EQ(sum_of_indices(pool, 100), 4950);
}

TEST(ThreadPool, WorksAfterFork) {
  auto pool = std::make_unique<ThreadPool>(2);
  ASSERT_EQ(sum_of_indices(*pool, 100), 4950);
  const pid_t child = fork();
  if (child == 0) {
    const bool right = sum_of_indices(*pool, 100) == 4950;
    pool.reset();
    _exit(right ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST(ThreadPool, RefusesAnImpossibleSize) { EXPECT_THROW(ThreadPool(0), Error); }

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
