#pragma once

#include <chrono>
#include <exception>
#include <functional>
#include <optional>

namespace rush {

/// Ends a call that runs too long or is cancelled.
class Watchdog {
 public:
  /// A `timeout` of 0 sets no limit. `outer` watches the call that this one is a part of, and may be null.
  Watchdog(double timeout, const std::function<void()>& check_interrupt, Watchdog* outer);

  bool is_needed() const { return timeout_ > 0 || check_interrupt_ || outer_ != nullptr; }
  /// Once it has thrown it always does, so that code which recovers from errors can't miss it.
  void check();

 private:
  using Clock = std::chrono::steady_clock;

  double timeout_;
  const std::function<void()>& check_interrupt_;
  Watchdog* outer_;
  std::optional<Clock::time_point> start_;  // Without a timeout, a short call never reads the clock.
  double asked_at_ = 0;
  std::exception_ptr verdict_;
};

/// Lets the context's watchdog end the call here. Whatever may loop for long calls it now and then.
void checkpoint();

/// Whatever recurses as deep as a model's values or code calls this on each level. It throws when the thread's stack is
/// nearly used up. It is a checkpoint too, since a walk over shared parts can take exponential time.
void descend();

}  // namespace rush
