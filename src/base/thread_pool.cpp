#include "base/thread_pool.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <tuple>
#include <utility>
#include <vector>

#include "base/check.h"

namespace rush {
namespace {

constexpr int kMostThreads = 1024;

// Long enough to bridge the serial steps between two parallel layers, short enough to leave an idle host alone.
constexpr std::chrono::microseconds kSpinTime{300};

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

/// Spins until `ready` holds or the spin time is over, and says which.
template <typename Predicate>
bool spin_until(const Predicate& ready) {
  if (ready()) return true;
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  do {
    for (int i = 0; i < 64; ++i) {
      if (ready()) return true;
      relax();
    }
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

/// How many forks lie between this process and the one that first asked.
int fork_depth() {
  static std::atomic<int> depth{0};
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { ++depth; });
  return depth.load(std::memory_order_relaxed);
}

}  // namespace

/// The worker threads and the job that they share.
class ThreadPool::Crew {
 public:
  static constexpr int64_t kMostTasks = UINT32_MAX;

  ~Crew() {
    {
      const std::lock_guard lock(mutex_);
      stopping_ = true;
    }
    wake_.notify_all();
    for (std::thread& thread : threads_) thread.join();
  }

  void hire(int size) {
    while (threads_.size() + 1 < size) threads_.emplace_back([this, worker = threads_.size() + 1] { serve(worker); });
  }

  bool inherited() const { return born_at_ != fork_depth(); }

  void run(int64_t count, const Task& task) {
    task_ = &task;
    unfinished_.store(count, std::memory_order_relaxed);
    unclaimed_.store({0, static_cast<uint32_t>(count)});
    if (sleepers_.load() > 0) {
      const std::lock_guard lock(mutex_);
      wake_.notify_all();
    }
    work(0);
    while (!spin_until([&] { return unfinished_.load(std::memory_order_acquire) == 0; })) std::this_thread::yield();
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  }

 private:
  struct alignas(8) Range {
    uint32_t begin;
    uint32_t end;
  };

  bool has_work() const {
    const Range range = unclaimed_.load();
    return range.begin != range.end;
  }

  // The caller claims from the front and the others from the back, so that from one layer to the next a thread
  // tends to get the part of the data that is in its own cache.
  void work(int worker) {
    for (Range range = unclaimed_.load(); range.begin != range.end;) {
      const Range rest = worker == 0 ? Range{range.begin + 1, range.end} : Range{range.begin, range.end - 1};
      if (!unclaimed_.compare_exchange_weak(range, rest)) continue;
      try {
        (*task_)(worker == 0 ? range.begin : rest.end, worker);
      } catch (...) {
        give_up(std::current_exception());
      }
      unfinished_.fetch_sub(1, std::memory_order_release);
      range = unclaimed_.load();
    }
  }

  /// Keeps the first failure, and drops the tasks that haven't begun.
  void give_up(std::exception_ptr failure) {
    const Range dropped = unclaimed_.exchange({});
    unfinished_.fetch_sub(dropped.end - dropped.begin);
    const std::lock_guard lock(mutex_);
    if (!failure_) failure_ = std::move(failure);
  }

  void serve(int worker) {
    const auto called = [&] { return has_work() || stopping_; };
    while (!stopping_) {
      work(worker);
      if (spin_until(called)) continue;
      std::unique_lock lock(mutex_);
      ++sleepers_;
      wake_.wait(lock, called);
      --sleepers_;
    }
  }

  alignas(64) std::atomic<Range> unclaimed_{};
  const Task* task_ = nullptr;
  std::atomic<int64_t> unfinished_{0};
  alignas(64) std::atomic<int> sleepers_{0};
  std::atomic<bool> stopping_{false};
  std::mutex mutex_;
  std::condition_variable wake_;
  std::exception_ptr failure_;
  std::vector<std::thread> threads_;
  int born_at_ = fork_depth();
};

ThreadPool::ThreadPool(int size) : size_(size) {
  check(size >= 1 && size <= kMostThreads, "the thread count must be from 1 to {}, but it is {}", kMostThreads, size);
}

ThreadPool::~ThreadPool() { abandon_inherited_crew(); }

// A forked child has none of the parent's threads, so it can neither use nor join them.
void ThreadPool::abandon_inherited_crew() {
  if (crew_ && crew_->inherited()) std::ignore = crew_.release();
}

void ThreadPool::run(int64_t count, Task task) {
  if (size_ == 1 || count <= 1 || count > Crew::kMostTasks || busy_.exchange(true, std::memory_order_acquire)) {
    for (int64_t index = 0; index < count; ++index) task(index, 0);
    return;
  }
  const auto release = [](std::atomic<bool>* busy) { busy->store(false, std::memory_order_release); };
  const std::unique_ptr<std::atomic<bool>, decltype(release)> turn(&busy_, release);
  abandon_inherited_crew();
  if (!crew_) crew_ = std::make_unique<Crew>();
  crew_->hire(size_);
  crew_->run(count, task);
}

int team_size(int requested) { return ThreadPool(requested == 0 ? available_cores() : requested).size(); }

int available_cores() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof(cores), &cores) == 0) return CPU_COUNT(&cores);
  return std::clamp<int>(std::thread::hardware_concurrency(), 1, kMostThreads);
}

}  // namespace rush
