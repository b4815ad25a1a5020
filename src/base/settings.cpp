#include "base/settings.h"

#include <atomic>
#include <cstdio>
#include <map>
#include <mutex>

#include "base/check.h"
#include "base/thread_pool.h"

namespace rush {
namespace {

struct Settings {
  std::mutex mutex;
  std::atomic<int> threads = available_cores();
  std::map<int, ThreadPool> pools;
  std::function<void(std::string_view)> warning_handler;
};

/// Never destroyed, so that exit can't hang on the pools' threads.
Settings& settings() {
  static auto* const kSettings = new Settings();
  return *kSettings;
}

}  // namespace

void set_num_threads(int threads) {
  check(threads > 0, "the number of threads must be positive, but it is {}", threads);
  settings().threads = threads;
}

int get_num_threads() { return settings().threads; }

ThreadPool& shared_pool(int threads) {
  const std::lock_guard lock(settings().mutex);
  return settings().pools.try_emplace(threads, threads).first->second;
}

SharedThreads::SharedThreads() {
  if (context().threads == 0) context().threads = get_num_threads();
}

void set_warning_handler(std::function<void(std::string_view)> handler) {
  const std::lock_guard lock(settings().mutex);
  settings().warning_handler = std::move(handler);
}

void warn(std::string_view message) {
  std::unique_lock lock(settings().mutex);
  const std::function<void(std::string_view)> handler = settings().warning_handler;
  lock.unlock();
  handler ? handler(message) : fmt::print(stderr, "rushlight: warning: {}\n", message);
}

}  // namespace rush
