// A caller leases a team for each job, and nearly always gets the one that it had last, with the workers still in their
// seats. The pool divides the cores among the teams that are in use, and seats idle workers where they are needed.
#include "base/thread_pool.h"

#include <pthread.h>

#include <algorithm>
#include <memory>
#include <thread>
#include <tuple>
#include <utility>

#include "base/check.h"
#include "base/team.h"
#include "base/waiting.h"

namespace rush {
namespace {

class Pool {
 public:
  /// It is never destroyed, so that exit can't hang on its threads.
  static Pool& get();
  /// A forked child has none of the workers, so it starts another pool.
  static void abandon();

  void run(int threads, int64_t count, Task task);

 private:
  using Clock = std::chrono::steady_clock;

  struct Listing {
    Listing(int seats, int cores) : team(seats, cores) {}

    Team team;
    std::atomic<Listing*> next = nullptr;
    int asked_for = 0;  // By the caller who last had the cores divided.
    // For the thread that divides them.
    uint64_t leases_seen = 0;
    Clock::time_point last_used;
    int demand = 0;
    int granted = 0;
  };

  struct alignas(kCacheLine) Worker {
    std::atomic<uint32_t> is_seated = 0;
    Team* team = nullptr;
    int seat = 0;
  };

  Listing& lease(int threads);
  int claim_share(Listing& listing, int threads);
  bool divide_cores(Clock::time_point now);
  void recruit(Team& team) noexcept;
  std::optional<int> find_worker();
  void serve(int id);

  static constinit inline std::atomic<Pool*> current_ = nullptr;
  static constinit inline thread_local Listing* last_leased_ = nullptr;

  const int cores_ = available_cores();
  std::atomic<Listing*> teams_ = nullptr;  // Oldest first. None is ever removed.
  std::atomic<int> capacity_ = 1;          // The threads that may run at once, callers included.
  std::atomic<int> started_ = 0;
  std::atomic_flag is_dividing_;
  std::atomic<Clock::time_point> divided_at_{};
  AtomicSet idle_;
  std::array<std::unique_ptr<Worker>, kMostThreads> workers_;
};

constinit thread_local bool is_in_job = false;

[[gnu::constructor]] void abandon_pool_after_forks() { pthread_atfork(nullptr, nullptr, Pool::abandon); }

Pool& Pool::get() {
  Pool* pool = current_.load(std::memory_order_acquire);
  if (pool != nullptr) return *pool;
  auto made = std::make_unique<Pool>();
  return current_.compare_exchange_strong(pool, made.get()) ? *made.release() : *pool;
}

void Pool::abandon() {
  current_ = nullptr;
  last_leased_ = nullptr;
}

void Pool::run(int threads, int64_t count, Task task) {
  Listing& listing = lease(threads);
  Team& team = listing.team;
  const auto end = [](Team* leased) {
    is_in_job = false;
    leased->end_lease();
  };
  const std::unique_ptr<Team, decltype(end)> lease(&team, end);
  is_in_job = true;

  const int size = std::min<int64_t>(claim_share(listing, threads), count);
  if (size <= 1) {
    for (int64_t index = 0; index < count; ++index) task(index, 0);
    return;
  }
  team.post(size, count, task);
  recruit(team);
  team.work(0);
  while (!team.await_end()) {
    check(current_ == this, "the process was forked in the middle of this call, and lacks the threads that shared it");
    std::this_thread::yield();
  }
  team.rethrow_failure();
}

Pool::Listing& Pool::lease(int threads) {
  const auto try_lease = [&](Listing* listing) {
    return listing->team.seats() >= threads && listing->team.try_lease(threads);
  };
  if (last_leased_ != nullptr && last_leased_->team.share() > 0 && try_lease(last_leased_)) return *last_leased_;
  // Callers who take turns all end up with the first team, and so don't count as rivals.
  for (std::atomic<Listing*>* link = &teams_;; link = &link->load()->next) {
    if (*link == nullptr) {
      auto made = std::make_unique<Listing>(std::bit_ceil<unsigned>(std::max(threads, cores_)), cores_);
      if (Listing* none = nullptr; link->compare_exchange_strong(none, made.get())) std::ignore = made.release();
    }
    if (try_lease(*link)) return *(last_leased_ = *link);
  }
}

/// A caller who has all that it wants reads nothing that others write. One who hasn't asks again now and then.
int Pool::claim_share(Listing& listing, int threads) {
  const int share = listing.team.share();
  const bool is_news = share == 0 || listing.asked_for != threads;
  if (share >= threads && !is_news) return threads;
  const Clock::time_point now = Clock::now();
  if ((is_news || now - divided_at_.load() >= kSpinTime) && divide_cores(now)) listing.asked_for = threads;
  return std::min(listing.team.share(), threads);
}

/// Gives the teams in use equal shares, and what one doesn't want to the others. False if another thread is doing so.
bool Pool::divide_cores(Clock::time_point now) {
  if (is_dividing_.test_and_set(std::memory_order_acquire)) return false;
  const auto for_each_team = [&](const auto& visit) {
    for (Listing* listing = teams_; listing != nullptr; listing = listing->next) visit(*listing);
  };
  int capacity = cores_;
  int callers = 0;
  for_each_team([&](Listing& each) {
    const uint64_t leases = each.team.leases();
    if (std::exchange(each.leases_seen, leases) != leases || leases % 2 != 0) each.last_used = now;
    each.demand = now - each.last_used < kSpinTime ? each.team.wanted() : 0;
    each.granted = std::min(each.demand, 1);
    callers += each.granted;
    capacity = std::max(capacity, each.demand);  // Whoever asks for more threads than there are cores gets them.
  });
  for (int left = capacity - callers, before = 0; left > 0 && left != before;) {
    before = left;
    for_each_team([&](Listing& each) {
      if (left == 0 || each.granted == each.demand) return;
      ++each.granted;
      --left;
    });
  }
  capacity_ = capacity;
  for_each_team([&](Listing& each) {
    const bool has_grown = each.granted > each.team.share();
    each.team.set_share(each.granted);
    if (has_grown && each.team.has_unclaimed_tasks()) recruit(each.team);
  });
  divided_at_ = now;
  is_dividing_.clear(std::memory_order_release);
  return true;
}

/// Fills two seats at most. Each worker does the same on arriving, so a team of n wakes in log n steps.
void Pool::recruit(Team& team) noexcept {
  for (int recruits = 0; recruits < 2; ++recruits) {
    const std::optional<int> seat = team.take_seat();
    if (!seat) return;
    const std::optional<int> id = find_worker();
    if (!id) return team.vacate(*seat);
    Worker& worker = *workers_[*id];
    worker.team = &team;
    worker.seat = *seat;
    worker.is_seated.store(1, std::memory_order_release);
    wake_all(worker.is_seated);
  }
}

/// An idle worker, or a new one if there is room for it.
std::optional<int> Pool::find_worker() try {
  if (const std::optional<int> id = idle_.take_below(started_)) return id;
  for (int id = started_; id + 1 < capacity_;) {
    if (!started_.compare_exchange_weak(id, id + 1)) continue;
    workers_[id] = std::make_unique<Worker>();
    std::thread(&Pool::serve, this, id).detach();
    return id;
  }
  return std::nullopt;
} catch (const std::exception&) {
  return std::nullopt;  // The system grants no more threads, so those that there are do the work.
}

void Pool::serve(int id) {
  pthread_setname_np(pthread_self(), "rushlight");
  is_in_job = true;
  for (Worker& self = *workers_[id];;) {
    while (self.is_seated.load(std::memory_order_acquire) == 0) sleep_while(self.is_seated, 0);
    Team& team = *self.team;
    recruit(team);
    do team.work(self.seat);
    while (team.await_tasks(self.seat));
    team.vacate(self.seat);
    self.is_seated = 0;
    idle_.add(id);
    // A job that began while this worker was leaving may have found none.
    for (Listing* listing = teams_; listing != nullptr; listing = listing->next) {
      if (listing->team.has_unclaimed_tasks()) recruit(listing->team);
    }
  }
}

}  // namespace

void run_on_pool(int threads, int64_t count, Task task) {
  if (threads <= 1 || count <= 1 || is_in_job) {
    for (int64_t index = 0; index < count; ++index) task(index, 0);
  } else if (count <= Team::kMostTasks) {
    Pool::get().run(threads, count, task);
  } else {
    for (int64_t first = 0; first < count; first += Team::kMostTasks) {
      run_on_pool(threads, std::min(count - first, Team::kMostTasks),
                  [&](int64_t index, int worker) { task(first + index, worker); });
    }
  }
}

int team_size(int requested) {
  check(requested >= 0 && requested <= kMostThreads, "the thread count must be from 1 to {}, but it is {}",
        kMostThreads, requested);
  return requested == 0 ? default_threads() : requested;
}

}  // namespace rush
