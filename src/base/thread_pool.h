#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "base/function_ref.h"

namespace rush {

/// One piece of a parallel job. `worker` is below the pool's size, and no two running pieces of a job share one.
using Task = FunctionRef<void(int64_t index, int worker)>;

/// Threads that spin briefly between jobs and then sleep. They start with the first job, and again after a fork.
class ThreadPool {
 public:
  /// `size` counts the calling thread, which takes part in every job.
  explicit ThreadPool(int size);
  ~ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  int size() const { return size_; }

  /// Runs `task` for each index below `count` and rethrows the first exception. When the pool is busy, with another
  /// caller's job or an enclosing one, the caller does all the work itself instead of waiting.
  void run(int64_t count, Task task);

 private:
  class Crew;

  void abandon_inherited_crew();

  int size_;
  std::atomic<bool> busy_{false};
  std::unique_ptr<Crew> crew_;
};

/// The size of a team for `requested` threads, where 0 asks for the default. Throws if there can be no such team.
int team_size(int requested);

/// The number of cores that this process may run on.
int available_cores();

}  // namespace rush
