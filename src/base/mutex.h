// The library's locks. A fork waits until no other thread holds one, so a child finds each free and its data whole.
// They may be nested, and held around parallel jobs, but not around the user's code, which may wait for anything.
#pragma once

#include <mutex>
#include <shared_mutex>

#include "base/fork.h"

namespace rush {

template <typename Standard>
class ForkSafeMutex {
 public:
  void lock() {
    block_forks();
    mutex_.lock();
  }
  void unlock() {
    mutex_.unlock();
    allow_forks();
  }

  void lock_shared() {
    block_forks();
    mutex_.lock_shared();
  }
  void unlock_shared() {
    mutex_.unlock_shared();
    allow_forks();
  }

 private:
  Standard mutex_;
};

using Mutex = ForkSafeMutex<std::mutex>;
using RecursiveMutex = ForkSafeMutex<std::recursive_mutex>;
using SharedMutex = ForkSafeMutex<std::shared_mutex>;

}  // namespace rush
