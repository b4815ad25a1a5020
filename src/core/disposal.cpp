#include "core/disposal.h"

#include <utility>

#include "base/try_push_back.h"

namespace rush {

void dispose(std::vector<Value>& values) noexcept {
  constexpr int kDeepest = 32;
  thread_local int depth = 0;
  thread_local std::vector<std::vector<Value>>* deferred = nullptr;
  if (depth == kDeepest) {
    if (try_push_back(*deferred, std::move(values))) return;
    return values.clear();
  }
  std::vector<std::vector<Value>> backlog;
  if (depth++ == 0) deferred = &backlog;
  values.clear();
  while (!backlog.empty()) {
    const std::vector<Value> next = std::move(backlog.back());
    backlog.pop_back();
  }
  if (--depth == 0) deferred = nullptr;
}

}  // namespace rush
