#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <exception>
#include <functional>
#include <optional>
#include <thread>

namespace rush {

/// Ends a call that runs too long or is cancelled.
class Watchdog {
 public:
  /// A `timeout` of 0 sets no limit. `outer` watches the call that this one is a part of, and may be null.
  Watchdog(double timeout, const std::function<void()>& check_interrupt, Watchdog* outer);

  bool is_needed() const { return timeout_ > 0 || check_interrupt_ || outer_ != nullptr; }
  /// Once it has thrown it always does, so that code which recovers from errors can't miss it. The threads that help
  /// with the call may ask too, but `check_interrupt` runs only on the one that made it.
  void check();

 private:
  using Clock = std::chrono::steady_clock;

  void check_deadline() const;
  void ask_caller();

  std::thread::id caller_ = std::this_thread::get_id();
  double timeout_;
  const std::function<void()>& check_interrupt_;
  Watchdog* outer_;
  Clock::time_point start_;  // Only with a timeout, so that a short call never reads the clock.
  std::optional<std::chrono::nanoseconds> asked_at_;
  std::exception_ptr verdict_;
  std::atomic<bool> has_verdict_ = false;
};

/// Lets the context's watchdog end the call here. Whatever may loop for long calls it now and then.
void checkpoint();
/// For a loop whose turns may be too short to read the clock on each. `cost` counts the arithmetic of this turn, and
/// the watchdog is asked when enough of it has added up.
void checkpoint(int64_t cost);

/// Whatever recurses as deep as a model's values or code calls this on each level. It throws when the thread's stack is
/// nearly used up. It is a checkpoint too, since a walk over shared parts can take exponential time.
void check_stack();

}  // namespace rush
