#pragma once

#include <sys/types.h>

#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <mutex>
#include <string>
#include <vector>

#include "distributed/transport.h"

namespace rush::distributed {

/// The thread that makes all calls of MPI, in the order that they were queued. MPI moves data only inside its calls,
/// so it takes a thread for gradients to travel while the backward pass goes on.
///
/// Before each collective, the ranks exchange its description. That turns what would hang or corrupt memory into an
/// error: ranks that disagree, and a rank that has left. It also lets an early rank sleep, where MPI would spin.
class Channel {
 public:
  using Job = std::function<void(Transport&)>;

  /// The process's one, which the first call opens. It ends MPI when the process exits with status 0.
  static Channel& get();

  int rank() const { return rank_; }
  int world_size() const { return world_size_; }

  /// Queues a job, which runs once every rank has queued one of the same description. It must own what it touches.
  std::future<void> submit(std::string description, Job job);
  /// Tells the other ranks that no more jobs will come, and waits until they have heard.
  void leave();
  /// Allows jobs again after `leave`.
  void rejoin();
  /// Gives up on the other ranks for good. Jobs then fail with that reason.
  void abandon(const std::string& reason);

  /// For a job: receives each rank's `bytes` in `all`, and sleeps while it waits.
  void all_gather(const void* own, int bytes, void* all);

 private:
  Channel();
  std::future<void> post(std::function<void()> task);
  void serve();
  void agree_on(const std::string& description);
  std::vector<std::string> exchange(const std::string& description);
  void require_not_abandoned();
  void finish(int exit_status);

  pid_t process_;
  std::once_flag opened_;
  int rank_ = 0;
  int world_size_ = 1;

  std::mutex mutex_;  // A forked child never takes it.
  std::condition_variable has_tasks_;
  std::deque<std::packaged_task<void()>> tasks_;
  std::string abandoned_because_;

  // Only the channel's thread uses these.
  Transport* transport_ = nullptr;
  int departed_ = -1;  // A rank that is known to have left.
  std::string own_description_;
  std::string all_descriptions_;
};

}  // namespace rush::distributed
