#pragma once

#include <chrono>
#include <future>
#include <memory>
#include <span>
#include <string>

#include "distributed/channel.h"
#include "rushlight/core/tensor.h"

namespace rush::distributed {

/// A collective that has been started.
struct Work {
  std::string description;
  std::future<void> done;  ///< Has no state in a group of one.
};

/// Collectives on tensors. A `description` names the call in errors, and must be the same on every rank.
class ProcessGroup {
 public:
  /// What `init_process_group` made. Throws if there is none.
  static std::shared_ptr<const ProcessGroup> current();

  /// Without a channel, it is a group of one.
  ProcessGroup(Channel* channel, std::chrono::duration<double> timeout) : channel_(channel), timeout_(timeout) {}

  int rank() const { return channel_ != nullptr ? channel_->rank() : 0; }
  int world_size() const { return channel_ != nullptr ? channel_->world_size() : 1; }

  /// In place, on a contiguous tensor of a `reduced_dtype` that nothing else uses until the work is done.
  Work start_all_reduce(std::string description, const Tensor& values, ReduceOp op) const;
  /// Throws what the collective threw, or that it has timed out.
  void wait(Work work) const;

  void barrier(std::string description) const;
  /// Small tensors travel together. One that has the source's values already isn't written, so its plans stay.
  void broadcast(const std::string& description, std::span<const Tensor> tensors, int source) const;
  /// A matrix with each rank's elements in a row.
  Tensor all_gather(std::string description, const Tensor& tensor) const;
  void leave() const;

 private:
  Work start(std::string description, Channel::Job job) const;
  void broadcast_together(const std::string& description, std::span<const Tensor> tensors, int source) const;

  Channel* channel_;
  std::chrono::duration<double> timeout_;
};

/// The dtype in which one is reduced: float32, float64, their complex forms, or int64.
DType reduced_dtype(DType dtype);

/// Overwrites a tensor, wherever it lies and whether or not it requires gradients, with one on the CPU.
void overwrite(const Tensor& target, const Tensor& source);

}  // namespace rush::distributed
