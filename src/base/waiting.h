// Sleeping until another thread changes a word. Unlike a condition variable, this leaves no state for a forked child to
// inherit, and waking takes no lock.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <optional>

namespace rush {

using Timeout = std::optional<std::chrono::nanoseconds>;

/// Sleeps if `word` holds `value`, until `wake_all` or the timeout. It may also return for no reason.
void sleep_while(const std::atomic<uint32_t>& word, uint32_t value, Timeout timeout = {});
void wake_all(const std::atomic<uint32_t>& word);

/// `sleep_while` for the user's threads, inside the wrapper of `set_wait_wrapper`.
void wait_while(const std::atomic<uint32_t>& word, uint32_t value, Timeout timeout = {});

/// The pace of a thread that waits for others to leave something. If it never held newcomers back it could starve, and
/// if it always did it could deadlock, since one who is inside may be waiting for a newcomer. So it does both in turn,
/// each time for longer.
class Turnstile {
 public:
  struct Phase {
    bool is_closed;
    std::chrono::nanoseconds left;
  };

  /// The first phase is a closed one, and starts with the first call.
  Phase phase();

 private:
  std::optional<std::chrono::steady_clock::time_point> start_;
};

}  // namespace rush
