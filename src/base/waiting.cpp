#include "base/waiting.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <bit>
#include <climits>
#include <ctime>

#include "rushlight/base/settings.h"

namespace rush {
namespace {

constinit std::atomic<WaitWrapper> wait_wrapper = nullptr;

}  // namespace

void sleep_while(const std::atomic<uint32_t>& word, uint32_t value, Timeout timeout) {
  const int64_t nanoseconds = timeout ? timeout->count() : 0;
  const timespec span = {.tv_sec = nanoseconds / std::nano::den, .tv_nsec = nanoseconds % std::nano::den};
  syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, value, timeout ? &span : nullptr);
}

void wake_all(const std::atomic<uint32_t>& word) { syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, INT_MAX); }

void set_wait_wrapper(WaitWrapper wrapper) { wait_wrapper = wrapper; }

void wait_while(const std::atomic<uint32_t>& word, uint32_t value, Timeout timeout) {
  const auto wait = [&] { sleep_while(word, value, timeout); };
  const WaitWrapper wrapper = wait_wrapper;
  wrapper != nullptr ? wrapper(wait) : wait();
}

Turnstile::Phase Turnstile::phase() {
  constexpr std::chrono::milliseconds kFirstPhase{50};
  const auto now = std::chrono::steady_clock::now();
  if (!start_) start_ = now;
  const int number = std::bit_width<uint64_t>((now - *start_) / kFirstPhase);
  return {.is_closed = number % 2 == 0, .left = *start_ + kFirstPhase * (int64_t{1} << number) - now};
}

}  // namespace rush
