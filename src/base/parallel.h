#pragma once

#include <cstdint>

#include "base/function_ref.h"
#include "base/thread_pool.h"

namespace rush {

/// The size of the context's thread pool.
int thread_count();

/// Runs `task(index, worker)` for each index below `count` on the context's pool. `worker < thread_count()`.
/// The context's watchdog may stop it between two tasks.
void parallel_tasks(int64_t count, Task task);

/// Covers `[0, count)` with calls of `body(begin, end)`. `cost` is a rough count of the values that one index
/// touches: work too small to repay a hand-over stays on the calling thread.
void parallel_for(int64_t count, int64_t cost, FunctionRef<void(int64_t begin, int64_t end)> body);

}  // namespace rush
