#include "base/parallel.h"

#include <algorithm>

#include "base/context.h"
#include "base/integers.h"

namespace rush {
namespace {

// About 2 microseconds of streaming arithmetic, several times what a hand-over to a spinning thread takes.
constexpr int64_t kLeastCostPerTask = 16384;

// More tasks than threads, so that the others make up for a thread that starts late.
constexpr int64_t kTasksPerThread = 4;

}  // namespace

int thread_count() { return context().pool != nullptr ? context().pool->size() : 1; }

void parallel_tasks(int64_t count, Task task) {
  if (ThreadPool* pool = context().pool) return pool->run(count, task);
  for (int64_t index = 0; index < count; ++index) task(index, 0);
}

void parallel_for(int64_t count, int64_t cost, FunctionRef<void(int64_t, int64_t)> body) {
  if (count <= 0) return;
  const int64_t grain = ceil_div(kLeastCostPerTask, std::max<int64_t>(cost, 1));
  if (count < 2 * grain || thread_count() == 1) return body(0, count);
  const int64_t tasks = std::min(count / grain, thread_count() * kTasksPerThread);
  parallel_tasks(tasks, [&](int64_t task, int) { body(count * task / tasks, count * (task + 1) / tasks); });
}

}  // namespace rush
