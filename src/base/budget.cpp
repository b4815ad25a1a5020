#include "base/budget.h"

#include <sys/sysinfo.h>

#include <algorithm>

#include "base/fork.h"

namespace rush {
namespace {

constexpr std::pair<std::string_view, Limit> kLimits[] = {
    {"inflated_bytes", &Limits::inflated_bytes}, {"nesting", &Limits::nesting},       {"values", &Limits::values},
    {"graph_size", &Limits::graph_size},         {"call_depth", &Limits::call_depth},
};

/// The system may promise more than this, and end the process when the promise is called in.
int64_t machine_memory() {
  return made_once([]() -> int64_t {
    struct sysinfo machine = {};
    return sysinfo(&machine) == 0 ? (machine.totalram + machine.totalswap) * machine.mem_unit : INT64_MAX / 2;
  });
}

}  // namespace

void Limits::set(std::string_view name, int64_t value) {
  std::string names;
  for (const auto& [candidate, limit] : kLimits) {
    if (candidate == name) return void(this->*limit = value);
    names.append(names.empty() ? "" : ", ").append(candidate);
  }
  fail("there is no limit '{}'. The limits are {}", name, names);
}

Budget::Budget(const Limits& limits, int64_t max_memory) : limits_(limits), max_memory_(max_memory) {
  for (const auto& [name, limit] : kLimits) {
    check(limits.*limit > 0, "the limit {} must be positive, but it is {}", name, limits.*limit);
  }
  check(max_memory >= 0, "max_memory must be a number of bytes, but it is {}", max_memory);
}

bool Budget::try_to_hold(int64_t more) {
  int64_t held = held_.load(std::memory_order_relaxed);
  while (more <= max_memory_ - held) {
    if (held_.compare_exchange_weak(held, held + more, std::memory_order_relaxed)) return true;
  }
  return false;
}

void Charge::resize(int64_t bytes) {
  Budget* budget = budget_ ? budget_.get() : context().budget;
  if (budget == nullptr || budget->max_memory_ == 0) {
    return check(bytes <= machine_memory(), "out of memory: {} bytes are needed, and the machine has {}", bytes,
                 machine_memory());
  }
  const int64_t more = bytes - (budget_ ? bytes_ : 0);
  while (!budget->try_to_hold(more)) {
    const std::shared_ptr<Reclaimable> cache = budget->cache_.lock();
    check(cache && more <= budget->max_memory_ && cache->reclaim(),
          "out of memory: the model holds {} bytes and needs {} more, past the limit max_memory={}",
          budget->held_.load(), more, budget->max_memory_);
  }
  if (!budget_) budget_ = budget->shared_from_this();
  bytes_ = bytes;
}

int64_t check_allocatable(int64_t count, int64_t item_size) {
  const Charge fits(checked_mul(std::max<int64_t>(count, 0), item_size));
  return count;
}

const Limits& limits() {
  static constexpr Limits kDefaults;
  const Budget* budget = context().budget;
  return budget != nullptr ? budget->limits_ : kDefaults;
}

std::string describe(Limit limit) {
  const auto* entry = std::ranges::find(kLimits, limit, [](const auto& named) { return named.second; });
  return fmt::format("the limit {}={}", entry->first, limits().*limit);
}

}  // namespace rush
