// What makes it safe to fork while other threads use the library.
#pragma once

#include <atomic>
#include <type_traits>

namespace rush {

/// From the first call to the matching second, a fork on another thread waits. The pairs may nest.
void block_forks();
void allow_forks();
bool are_forks_blocked();

/// A scope that a forked child never finds half done. It must end without help from the thread that forks.
class NoFork {
 public:
  NoFork() { block_forks(); }
  ~NoFork() { allow_forks(); }
  NoFork(const NoFork&) = delete;
  NoFork& operator=(const NoFork&) = delete;
};

/// What the lambda `make` returned on the first call, which is never destroyed. Use it in place of a function's static
/// variable: a child that is forked while another thread initialises one of those waits for that thread forever.
template <typename Make>
auto& made_once(const Make& make) {
  using T = std::invoke_result_t<Make>;
  static constinit std::atomic<T*> made = nullptr;
  if (T* known = made.load(std::memory_order_acquire)) return *known;
  const NoFork no_fork;
  static T* const kMade = new T(make());
  made.store(kMade, std::memory_order_release);
  return *kMade;
}

}  // namespace rush
