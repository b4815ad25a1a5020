#include "rushlight/distributed/collectives.h"

#include <algorithm>
#include <utility>

#include "base/check.h"
#include "base/mutex.h"
#include "core/format.h"
#include "distributed/launch.h"
#include "distributed/process_group.h"
#include "rushlight/ops/functions.h"

namespace rush::distributed {
namespace {

/// Replaces the process's group if one is given, and returns the one that it had.
std::shared_ptr<const ProcessGroup> default_group(std::optional<std::shared_ptr<const ProcessGroup>> next = {}) {
  static constinit Mutex mutex;
  auto& group = made_once([] { return std::shared_ptr<const ProcessGroup>(); });
  const std::lock_guard lock(mutex);
  return next ? std::exchange(group, *next) : group;
}

const char* name_of(ReduceOp op) {
  constexpr const char* kNames[] = {"sum", "average", "product", "minimum", "maximum"};
  check(static_cast<size_t>(op) < std::size(kNames), "{} is no ReduceOp", static_cast<int>(op));
  return kNames[static_cast<size_t>(op)];
}

void require_defined(const Tensor& tensor, const char* call) {
  check(tensor.defined(), "{} needs a tensor, but got an undefined one", call);
}

}  // namespace

std::shared_ptr<const ProcessGroup> ProcessGroup::current() {
  std::shared_ptr<const ProcessGroup> group = default_group();
  check(group != nullptr, "there is no process group. Call init_process_group first");
  return group;
}

void init_process_group(std::chrono::duration<double> timeout) {
  check(!is_initialized(), "init_process_group has been called already");
  check(timeout.count() > 0, "the timeout must be positive, but is {} s", timeout.count());
  Channel* channel = has_peers() ? &Channel::get() : nullptr;
  if (channel != nullptr) channel->rejoin();
  constexpr std::chrono::duration<double> kForever = std::chrono::years(10);  // Much more would overflow the clock.
  default_group(std::make_shared<ProcessGroup>(channel, std::min(timeout, kForever)));
}

void destroy_process_group() {
  const std::shared_ptr<const ProcessGroup> group = ProcessGroup::current();
  default_group(nullptr);
  group->leave();
}

bool is_initialized() { return default_group() != nullptr; }
int get_rank() { return ProcessGroup::current()->rank(); }
int get_world_size() { return ProcessGroup::current()->world_size(); }

void barrier() { ProcessGroup::current()->barrier("barrier"); }

void all_reduce(const Tensor& tensor, ReduceOp op) {
  require_defined(tensor, "all_reduce");
  const std::shared_ptr<const ProcessGroup> group = ProcessGroup::current();
  const DType dtype = reduced_dtype(tensor.dtype());
  const bool is_defined_for_dtype =
      op == ReduceOp::Sum || (op == ReduceOp::Avg ? dtype != DType::Int64 : !is_complex(dtype));
  check(is_defined_for_dtype, "all_reduce can't take the {} of {} tensors", name_of(op), tensor.dtype());
  // After a timeout MPI may still write, so it never gets the caller's memory.
  const Tensor values = tensor.dense_copy(dtype);
  group->wait(
      group->start_all_reduce(fmt::format("all_reduce to the {} of {}", name_of(op), tensor.type()), values, op));
  overwrite(tensor, values);
}

void broadcast(const Tensor& tensor, int source) {
  require_defined(tensor, "broadcast");
  ProcessGroup::current()->broadcast("broadcast", {&tensor, 1}, source);
}

std::vector<Tensor> all_gather(const Tensor& tensor) {
  require_defined(tensor, "all_gather");
  const Tensor all = ProcessGroup::current()->all_gather(fmt::format("all_gather of {}", tensor.type()), tensor);
  std::vector<Tensor> parts(all.size(0));
  for (size_t rank = 0; rank < parts.size(); ++rank) parts[rank] = view(select(all, 0, rank), tensor.sizes());
  return parts;
}

}  // namespace rush::distributed
