#include "distributed/channel.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <thread>
#include <utility>

#include "base/check.h"
#include "base/fork.h"
#include "distributed/launch.h"
#include "kernels/checksum.h"

namespace rush::distributed {
namespace {

constexpr size_t kDescriptionBytes = 160;
constexpr std::string_view kLeaving = "destroy_process_group";

/// A long one ends in a checksum of what was cut off.
std::string of_fixed_length(std::string description) {
  if (description.size() >= kDescriptionBytes) {
    description = fmt::format("{:.{}}... {:08x}", description, kDescriptionBytes - 16, kernels::crc32(description));
  }
  description.resize(kDescriptionBytes);
  return description;
}

}  // namespace

Channel& Channel::get() {
  Channel& channel = made_once([] { return Channel(); });
  std::call_once(channel.opened_, [&] {
    channel.post([&] { channel.transport_ = &open_transport(); }).get();
    channel.rank_ = channel.transport_->rank();
    channel.world_size_ = channel.transport_->world_size();
    on_exit([](int status, void* self) { static_cast<Channel*>(self)->finish(status); }, &channel);
  });
  return channel;
}

Channel::Channel() : process_(getpid()) {
  std::thread([this] { serve(); }).detach();
}

std::future<void> Channel::post(std::function<void()> task) {
  const std::lock_guard lock(mutex_);
  has_tasks_.notify_one();
  return tasks_.emplace_back(std::move(task)).get_future();
}

void Channel::serve() {
  while (true) {
    std::unique_lock lock(mutex_);
    has_tasks_.wait(lock, [&] { return !tasks_.empty(); });
    std::packaged_task<void()> task = std::move(tasks_.front());
    tasks_.pop_front();
    lock.unlock();
    task();
  }
}

std::future<void> Channel::submit(std::string description, Job job) {
  require_not_abandoned();
  return post([this, description = std::move(description), job = std::move(job)] {
    agree_on(description);
    job(*transport_);
  });
}

void Channel::agree_on(const std::string& description) {
  check(!transport_->has_ended(), "{} came after the program called MPI_Finalize", description);
  const std::vector<std::string> all = departed_ < 0 ? exchange(description) : std::vector<std::string>();
  check(departed_ < 0, "rank {} has left the job, but rank {} needs it for {}", departed_, rank_, description);
  for (int other = 0; other < world_size_; ++other) {
    check(all[other] == all[rank_], "the ranks are out of step: rank {} is at {}, but rank {} is at {}", rank_,
          all[rank_], other, all[other]);
  }
}

std::vector<std::string> Channel::exchange(const std::string& description) {
  require_not_abandoned();  // MPI may still hold the two strings.
  own_description_ = of_fixed_length(description);
  all_descriptions_.resize(world_size_ * kDescriptionBytes);
  all_gather(own_description_.data(), kDescriptionBytes, all_descriptions_.data());
  std::vector<std::string> all;
  for (int other = 0; other < world_size_; ++other) {
    if (all.emplace_back(&all_descriptions_[other * kDescriptionBytes]) == kLeaving) departed_ = other;
  }
  return all;
}

void Channel::all_gather(const void* own, int bytes, void* all) {
  using namespace std::chrono_literals;
  transport_->start_all_gather(own, bytes, all);
  // Ranks that are in step meet within microseconds. After that, naps add at most an eighth to the wait.
  for (const auto start = std::chrono::steady_clock::now(); !transport_->has_gathered();) {
    require_not_abandoned();
    const std::chrono::nanoseconds waited = std::chrono::steady_clock::now() - start;
    if (waited > 100us) std::this_thread::sleep_for(std::min<std::chrono::nanoseconds>(waited / 8, 2ms));
  }
}

void Channel::leave() {
  require_not_abandoned();
  post([this] {
    if (departed_ < 0 && !transport_->has_ended()) exchange(std::string(kLeaving));
  }).get();
}

void Channel::rejoin() {
  require_not_abandoned();
  post([this] { departed_ = -1; }).get();
}

void Channel::abandon(const std::string& reason) {
  const std::lock_guard lock(mutex_);
  if (abandoned_because_.empty()) abandoned_because_ = reason;
}

void Channel::require_not_abandoned() {
  check(getpid() == process_, "a process that was forked from rank {} can't take part in its group", rank_);
  const std::lock_guard lock(mutex_);
  check(abandoned_because_.empty(), "{}", abandoned_because_);
}

/// A rank that failed doesn't end MPI, which would wait for the others. Its launcher then stops them at once.
void Channel::finish(int exit_status) {
  if (getpid() != process_) return;
  try {
    if (exit_status != 0) abandon("the process is exiting");
    leave();
    post([this] { transport_->close(); }).get();
  } catch (const Error&) {
    post([] {}).wait_for(std::chrono::seconds(1));  // The thread should be outside MPI when that is unloaded.
  }
}

}  // namespace rush::distributed
