#include "base/settings.h"

#include <atomic>
#include <cstdio>
#include <memory>
#include <utility>

#include "base/check.h"
#include "base/mutex.h"
#include "base/thread_pool.h"

namespace rush {
namespace {

using WarningHandler = std::function<void(std::string_view)>;

struct Settings {
  std::atomic<int> threads = 0;  // Until it is set or first needed.
  Mutex mutex;
  // Shared, so that the user's function is neither copied nor destroyed under the lock.
  std::shared_ptr<const WarningHandler> warning_handler;
};

Settings& settings() {
  return made_once([] { return Settings(); });
}

}  // namespace

void set_num_threads(int threads) {
  check(threads > 0, "the number of threads must be positive, but it is {}", threads);
  settings().threads = team_size(threads);
}

int get_num_threads() {
  std::atomic<int>& threads = settings().threads;
  if (int unset = 0; threads == unset) threads.compare_exchange_strong(unset, team_size(0));
  return threads;
}

SharedThreads::SharedThreads() {
  if (context().threads == 0) context().threads = get_num_threads();
}

void set_warning_handler(std::function<void(std::string_view)> handler) {
  auto shared = handler ? std::make_shared<const WarningHandler>(std::move(handler)) : nullptr;
  const std::lock_guard lock(settings().mutex);
  settings().warning_handler.swap(shared);
}

void warn(std::string_view message) {
  std::unique_lock lock(settings().mutex);
  const std::shared_ptr<const WarningHandler> handler = settings().warning_handler;
  lock.unlock();
  handler ? (*handler)(message) : fmt::print(stderr, "rushlight: warning: {}\n", message);
}

}  // namespace rush
