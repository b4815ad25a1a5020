#include "base/parallel.h"

#include <algorithm>

#include "base/context.h"
#include "base/integers.h"
#include "base/watchdog.h"

namespace rush {
namespace {

// About 2 microseconds of streaming arithmetic, several times what a hand-over to a spinning thread takes.
constexpr int64_t kLeastCostPerTask = 16384;

// More tasks than threads, so that the others make up for a thread that starts late.
constexpr int64_t kTasksPerThread = 4;
// Some tens of milliseconds, after which a watchdog should have its turn.
constexpr int64_t kMostCostPerTask = int64_t{1} << 26;

}  // namespace

int thread_count() { return std::max(context().threads, 1); }

void parallel_tasks(int64_t count, Task task) {
  const auto watched = [&, watchdog = context().watchdog](int64_t index, int worker) {
    const ContextScope scope;
    context().watchdog = watchdog;
    if (index > 0) checkpoint();
    task(index, worker);
  };
  run_on_pool(thread_count(), count, watched);
}

void parallel_for(int64_t count, int64_t cost, FunctionRef<void(int64_t, int64_t)> body) {
  if (count <= 0) return;
  cost = std::max<int64_t>(cost, 1);
  const int64_t grain = ceil_div(kLeastCostPerTask, cost);
  if (count < 2 * grain) return body(0, count);
  const int64_t shares = thread_count() == 1 ? 1 : std::min(count / grain, thread_count() * kTasksPerThread);
  const int64_t tasks = std::max(shares, count / ceil_div(kMostCostPerTask, cost));
  if (tasks == 1) return body(0, count);
  const auto start = [&](int64_t task) { return count / tasks * task + std::min(task, count % tasks); };
  parallel_tasks(tasks, [&](int64_t task, int) { body(start(task), start(task + 1)); });
}

}  // namespace rush
