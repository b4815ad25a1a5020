#include "base/fork.h"

#include <pthread.h>

#include <cstdint>

#include "base/waiting.h"

namespace rush {
namespace {

// The gate's low bits count the threads that block forks.
constexpr uint32_t kGateClosed = 1U << 31;  // No other may start to.
constexpr uint32_t kForkWaits = 1U << 30;   // A thread is about to fork.
constexpr uint32_t kBlockers = kForkWaits - 1;

constinit std::atomic<uint32_t> gate = 0;
constinit thread_local int fork_blocks = 0;

uint32_t own_blockers() { return fork_blocks > 0 ? 1 : 0; }

void before_fork() {
  for (uint32_t seen = 0; ((seen = gate.fetch_or(kForkWaits)) & kForkWaits) != 0;) wait_while(gate, seen);
  Turnstile turnstile;
  for (uint32_t seen = gate;; seen = gate) {
    const bool is_clear = (seen & kBlockers) == own_blockers();
    const Turnstile::Phase phase = turnstile.phase();
    const uint32_t next = is_clear || phase.is_closed ? seen | kGateClosed : seen & ~kGateClosed;
    if (!gate.compare_exchange_strong(seen, next)) continue;
    if (is_clear) return;
    if (next < seen) wake_all(gate);
    wait_while(gate, next, phase.left);
  }
}

void after_fork_in_parent() {
  gate &= kBlockers;
  wake_all(gate);
}

void after_fork_in_child() { gate = own_blockers(); }

[[gnu::constructor]] void watch_forks() { pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child); }

}  // namespace

void block_forks() {
  if (fork_blocks == 0) {
    for (uint32_t seen = gate;; seen = gate) {
      if ((seen & kGateClosed) != 0) {
        wait_while(gate, seen);
      } else if (gate.compare_exchange_weak(seen, seen + 1)) {
        break;
      }
    }
  }
  ++fork_blocks;
}

void allow_forks() {
  if (--fork_blocks == 0 && (gate.fetch_sub(1) & kForkWaits) != 0) wake_all(gate);
}

bool are_forks_blocked() { return fork_blocks > 0; }

}  // namespace rush
