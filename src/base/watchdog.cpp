#include "base/watchdog.h"

#include <pthread.h>
#include <sys/auxv.h>
#include <sys/resource.h>

#include <algorithm>
#include <cstdint>
#include <ctime>

#include "base/check.h"
#include "base/context.h"
#include "base/fork.h"

namespace rush {
namespace {

struct Stack {
  uintptr_t begin = 0;
  size_t size = 0;

  bool holds(const void* address) const { return reinterpret_cast<uintptr_t>(address) - begin < size; }
};

/// The stack that the process began with, which ends with the program's name. It is empty if its size is in doubt.
Stack first_stack() {
  constexpr rlim_t kAlwaysLeftFree = 64 << 20;
  rlimit limit{};
  if (getrlimit(RLIMIT_STACK, &limit) != 0 || limit.rlim_cur > kAlwaysLeftFree) return {};
  return {getauxval(AT_EXECFN) - limit.rlim_cur, limit.rlim_cur};
}

Stack own_stack() {
  // For the main thread, glibc reads the list of all mappings, which takes most of a millisecond.
  if (const Stack first = first_stack(); first.holds(__builtin_frame_address(0))) return first;
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return {};
  void* lowest = nullptr;
  size_t size = 0;
  pthread_attr_getstack(&attributes, &lowest, &size);
  pthread_attr_destroy(&attributes);
  return {reinterpret_cast<uintptr_t>(lowest), size};
}

/// The far end of the thread's stack, which is left for operators and for unwinding.
Stack stack_reserve() {
  constexpr size_t kMostReserved = 512 << 10;
  const Stack stack = own_stack();
  return {stack.begin, std::min(stack.size / 4, kMostReserved)};
}

/// It is up to some milliseconds behind, and takes a fifth as long to read as the exact clock.
std::chrono::nanoseconds coarse_time() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
}

}  // namespace

Watchdog::Watchdog(double timeout, const std::function<void()>& check_interrupt, Watchdog* outer)
    : timeout_(timeout), check_interrupt_(check_interrupt), outer_(outer) {
  if (timeout > 0) start_ = Clock::now();
}

void Watchdog::check() {
  if (has_verdict_.load(std::memory_order_acquire)) std::rethrow_exception(verdict_);
  if (outer_ != nullptr) outer_->check();
  if (timeout_ > 0) check_deadline();
  // The caller's code may fork or call a model, so it must not run under one of the library's locks.
  if (check_interrupt_ && std::this_thread::get_id() == caller_ && !are_forks_blocked()) ask_caller();
}

void Watchdog::check_deadline() const {
  const std::chrono::duration<double> spent = Clock::now() - start_;
  rush::check(spent.count() < timeout_, "the call ran past its timeout of {:g} s", timeout_);
}

void Watchdog::ask_caller() try {
  constexpr std::chrono::milliseconds kInterval{50};
  const std::chrono::nanoseconds now = coarse_time();
  if (!asked_at_) asked_at_ = now;
  if (now - *asked_at_ < kInterval) return;
  asked_at_ = now;
  const ContextScope scope;
  context() = {};  // The caller's code is no part of the call.
  check_interrupt_();
} catch (...) {
  verdict_ = std::current_exception();
  has_verdict_.store(true, std::memory_order_release);
  throw;
}

void checkpoint() {
  if (Watchdog* watchdog = context().watchdog) watchdog->check();
}

void checkpoint(int64_t cost) {
  constexpr int64_t kCostPerCheckpoint = 1 << 22;  // From a tenth of a millisecond to some tens.
  thread_local int64_t unchecked = 0;
  if (cost < kCostPerCheckpoint - unchecked) {
    unchecked += cost;
  } else {
    unchecked = 0;
    checkpoint();
  }
}

void check_stack() {
  constexpr unsigned kLevelsPerCheckpoint = 64;
  const thread_local Stack reserve = stack_reserve();
  thread_local unsigned levels = 0;
  check(!reserve.holds(__builtin_frame_address(0)),
        "a value holds itself, or values or calls are nested too deeply for the thread's stack");
  if (++levels % kLevelsPerCheckpoint == 0) checkpoint();
}

}  // namespace rush
