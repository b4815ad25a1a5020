#pragma once

#include <cstdint>

#include "base/function_ref.h"
#include "base/thread_pool.h"

namespace rush {

/// The most threads that may share a job in this context.
int thread_count();

/// Runs `task(index, worker)` for each index below `count` on the process's pool. `worker < thread_count()`.
/// The context's watchdog may stop it between two tasks, or at a checkpoint in one.
void parallel_tasks(int64_t count, Task task);

/// Covers `[0, count)` with calls of `body(begin, end)`. `cost` is a rough count of the values that one index
/// touches: work too small to repay a hand-over stays on the calling thread.
void parallel_for(int64_t count, int64_t cost, FunctionRef<void(int64_t begin, int64_t end)> body);

/// The same with a call of `body(index)` for each.
template <typename Body>
void parallel_each(int64_t count, int64_t cost, const Body& body) {
  parallel_for(count, cost, [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) body(index);
  });
}

}  // namespace rush
