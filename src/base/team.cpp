#include "base/team.h"

#include <algorithm>
#include <thread>
#include <utility>

namespace rush {
namespace {

/// A store takes the cache line from all its readers, even if it changes nothing.
void store_if_changed(std::atomic<int>& target, int value) {
  if (target.load(std::memory_order_relaxed) != value) target.store(value, std::memory_order_relaxed);
}

}  // namespace

/// Spins until `ready` holds or the time is over, and says which. A short wait never reads the clock.
template <typename Predicate>
bool Team::spin_until(const Predicate& ready, std::chrono::microseconds time) const {
  for (std::optional<std::chrono::steady_clock::time_point> deadline;;) {
    for (int i = 0; i < 64; ++i) {
      if (ready()) return true;
      relax();
    }
    if (wanted() > cores_) std::this_thread::yield();  // A member with work to do may be waiting for this core.
    const auto now = std::chrono::steady_clock::now();
    if (!deadline) deadline = now + time;
    if (now >= *deadline) return false;
  }
}

Team::Team(int seats, int cores) : seats_(seats), cores_(cores) {
  for (int seat = 1; seat < seats; ++seat) vacate(seat);
}

bool Team::try_lease(int threads) {
  uint64_t seen = leases();
  if (seen % 2 != 0 || !leases_.compare_exchange_strong(seen, seen + 1, std::memory_order_acquire)) return false;
  store_if_changed(wanted_, threads);
  return true;
}

void Team::set_share(int share) { store_if_changed(share_, share); }

std::optional<int> Team::take_seat() {
  const Range latest = seats_[0].unclaimed.load();
  return vacant_.take_below(std::min<int>(latest.size, share()));
}

void Team::post(int size, int64_t count, Task task) {
  const uint32_t mode = float_mode();
  const uint32_t each = static_cast<uint32_t>(count) / size;
  const uint32_t extra = static_cast<uint32_t>(count) % size;
  uint64_t begin = 0;
  for (int index = 0; index < size; ++index) {
    const uint32_t tasks = each + (index < extra ? 1 : 0);
    Seat& seat = seats_[index];
    seat.task = task;
    seat.float_mode = mode;
    seat.unfinished.store(tasks, std::memory_order_relaxed);
    seat.unclaimed.store({begin, begin + tasks, static_cast<uint64_t>(size)}, std::memory_order_release);
    begin += tasks;
  }
}

void Team::work(int seat) {
  const int size = seats_[seat].unclaimed.load(std::memory_order_relaxed).size;
  for (int other = seat; other < size; ++other) drain(seats_[other], seat);
  for (int other = 0; other < seat; ++other) drain(seats_[other], seat);
}

void Team::drain(Seat& from, int seat) {
  const bool is_own = &from == &seats_[seat];
  Range range = from.unclaimed.load(std::memory_order_relaxed);
  while (range.begin != range.end && seat < range.size && (seat == 0 || seat < share())) {
    Range rest = range;
    const int64_t index = is_own ? rest.begin++ : --rest.end;
    if (!from.unclaimed.compare_exchange_weak(range, rest, std::memory_order_acquire)) continue;
    if (seat != 0 && float_mode() != from.float_mode) set_float_mode(from.float_mode);
    try {
      if (!has_failed_.load(std::memory_order_relaxed)) (*from.task)(index, seat);
    } catch (...) {
      if (!has_failed_.exchange(true)) failure_ = std::current_exception();
    }
    from.unfinished.fetch_sub(1, std::memory_order_release);
    range = from.unclaimed.load(std::memory_order_relaxed);
  }
}

bool Team::await_end() const {
  int open = seats_[0].unclaimed.load(std::memory_order_relaxed).size;
  const auto has_ended = [&] {
    while (open > 0 && seats_[open - 1].unfinished.load(std::memory_order_acquire) == 0) --open;
    return open == 0;
  };
  return spin_until(has_ended, kSpinTime);
}

void Team::rethrow_failure() {
  if (!has_failed_.load(std::memory_order_relaxed)) return;
  has_failed_ = false;
  std::rethrow_exception(std::exchange(failure_, nullptr));
}

bool Team::has_tasks(int seat) const {
  const Range range = seats_[seat].unclaimed.load(std::memory_order_relaxed);
  return range.begin != range.end;
}

bool Team::has_unclaimed_tasks() const {
  for (int seat = 0; seat < seats(); ++seat) {
    if (has_tasks(seat)) return true;
  }
  return false;
}

bool Team::await_tasks(int seat) const {
  const auto is_dismissed = [&] { return seat >= std::min(share(), wanted()); };
  // A worker stays through a run of jobs that are too small to reach its seat, since waking it again costs more.
  for (uint64_t seen = 0; !spin_until([&] { return has_tasks(seat) || is_dismissed(); }, kSpinTime / 2);) {
    if (const uint64_t now = leases(); std::exchange(seen, now) == now) return false;
  }
  return !is_dismissed();
}

}  // namespace rush
