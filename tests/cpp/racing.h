// For tests in which threads meet.
#pragma once

#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <functional>
#include <thread>

namespace rush {

/// Waits for the condition, and says whether it came true in time.
inline bool eventually(const std::function<bool()>& holds, std::chrono::milliseconds limit = std::chrono::seconds(30)) {
  const auto deadline = std::chrono::steady_clock::now() + limit;
  while (!holds()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
  return true;
}

/// A thread that repeats `work` until it is destroyed.
inline std::jthread repeating(std::function<void()> work) {
  return std::jthread([work = std::move(work)](const std::stop_token& stop) {
    while (!stop.stop_requested()) work();
  });
}

/// Whether `test` returns true in a forked child, and neither throws nor hangs.
inline bool holds_in_child(const std::function<bool()>& test) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(30);
    try {
      _exit(test() ? 0 : 1);
    } catch (...) {
      _exit(2);
    }
  }
  int status = -1;
  return waitpid(child, &status, 0) == child && status == 0;
}

}  // namespace rush
