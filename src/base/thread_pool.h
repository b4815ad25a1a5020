// The process's one pool of worker threads.
#pragma once

#include <cstdint>

#include "base/function_ref.h"

namespace rush {

/// One piece of a parallel job. `worker` is below the job's `threads`, and no two running pieces of a job share one.
using Task = FunctionRef<void(int64_t index, int worker)>;

/// Runs `task` for each index below `count`, and rethrows the first exception. At most `threads` take part: the caller,
/// and its fair share of the pool's workers, which compute in its floating-point mode. It never waits for a worker to
/// become free, and a job inside another stays on its thread.
void run_on_pool(int threads, int64_t count, Task task);

/// The size of a team for `requested` threads, where 0 asks for the default. Throws if there can be no such team.
int team_size(int requested);

}  // namespace rush
