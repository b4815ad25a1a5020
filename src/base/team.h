#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <chrono>
#include <cstdint>
#include <exception>
#include <optional>
#include <vector>

#include "base/cores.h"
#include "base/processor.h"
#include "base/thread_pool.h"

namespace rush {

/// Long enough to bridge the serial steps between two parallel layers, short enough to leave an idle host alone.
constexpr std::chrono::microseconds kSpinTime{300};

/// A set of numbers below `kMostThreads`, which any thread may add to and take from.
class AtomicSet {
 public:
  void add(int number) { words_[number / 64] |= uint64_t{1} << (number % 64); }

  /// Removes the lowest number, if that is below `limit`.
  std::optional<int> take_below(int limit) {
    for (int first = 0; first < limit; first += 64) {
      std::atomic<uint64_t>& word = words_[first / 64];
      for (uint64_t bits = word; bits != 0 && first + std::countr_zero(bits) < limit;) {
        if (word.compare_exchange_weak(bits, bits & (bits - 1))) return first + std::countr_zero(bits);
      }
    }
    return std::nullopt;
  }

 private:
  std::array<std::atomic<uint64_t>, kMostThreads / 64> words_{};
};

/// The threads that run one caller's jobs, one job after another. The caller has seat 0, and workers take the others.
///
/// Each seat gets its own range of a job's tasks, so from one layer to the next a thread tends to get the data that is
/// in its cache. A thread that is done steals from the far end of the other ranges. So a job waits only for tasks that
/// have begun, and never for a seat that is vacant or whose worker is late.
class Team {
 public:
  static constexpr int kTaskBits = 26;
  static constexpr int64_t kMostTasks = (int64_t{1} << kTaskBits) - 1;

  Team(int seats, int cores);
  int seats() const { return static_cast<int>(seats_.size()); }

  /// For the caller: deals a job's tasks out to the first `size` seats.
  void post(int size, int64_t count, Task task);
  /// Runs the seat's own tasks, then any others that haven't begun.
  void work(int seat);
  /// For the caller: spins for a while, and says whether every task has ended.
  bool await_end() const;
  /// For the caller, once every task has ended.
  void rethrow_failure();

  /// For a worker: spins until its seat has tasks. False if it should leave instead.
  bool await_tasks(int seat) const;
  bool has_unclaimed_tasks() const;

  /// Takes a vacant seat that the latest job has a use for.
  std::optional<int> take_seat();
  void vacate(int seat) { vacant_.add(seat); }

  /// Begins a caller's job, unless another's is running. `threads` is the most that it could use.
  bool try_lease(int threads);
  void end_lease() { leases_.store(leases() + 1, std::memory_order_release); }
  /// Advances when a lease begins and when it ends, so it is odd during one.
  uint64_t leases() const { return leases_.load(std::memory_order_relaxed); }
  int wanted() const { return wanted_.load(std::memory_order_relaxed); }

  /// How many threads the pool grants it. Workers in the seats beyond leave after their current task.
  int share() const { return share_.load(std::memory_order_relaxed); }
  void set_share(int share);

 private:
  struct alignas(8) Range {
    uint64_t begin : kTaskBits;
    uint64_t end : kTaskBits;
    uint64_t size : 64 - 2 * kTaskBits;  // The job's, so that a worker who is still on the last one can't join unasked.
  };

  /// All that a thread needs to start on a job comes to it in one cache line.
  struct alignas(kCacheLine) Seat {
    std::atomic<Range> unclaimed{};
    std::atomic<uint32_t> unfinished = 0;
    uint32_t float_mode = 0;
    std::optional<Task> task;
  };

  template <typename Predicate>
  bool spin_until(const Predicate& ready, std::chrono::microseconds time) const;
  bool has_tasks(int seat) const;
  void drain(Seat& from, int seat);

  // Every member reads these, and they seldom change.
  std::vector<Seat> seats_;
  int cores_;
  std::atomic<int> wanted_ = 0;
  std::atomic<int> share_ = 0;
  std::atomic<bool> has_failed_ = false;
  std::exception_ptr failure_;
  AtomicSet vacant_;

  alignas(kCacheLine) std::atomic<uint64_t> leases_ = 0;
};

}  // namespace rush
