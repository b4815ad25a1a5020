#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "base/check.h"
#include "base/context.h"
#include "rushlight/base/limits.h"

namespace rush {

/// Holds memory that it could do without, as a cache does.
class Reclaimable {
 public:
  /// Lets go of some, and says whether there was any to let go of.
  virtual bool reclaim() = 0;

 protected:
  ~Reclaimable() = default;
};

/// The limits of one model or one reading of a file, and the memory that it holds.
class Budget : public std::enable_shared_from_this<Budget> {
 public:
  /// Memory is counted only if `max_memory` isn't 0, and then the budget must belong to a `shared_ptr`.
  explicit Budget(const Limits& limits, int64_t max_memory = 0);

  /// Names what gives way when a charge doesn't fit. Call it before anything is charged.
  void reclaim_from(std::weak_ptr<Reclaimable> cache) { cache_ = std::move(cache); }

 private:
  friend class Charge;
  friend const Limits& limits();

  bool try_to_hold(int64_t more);

  Limits limits_;
  std::weak_ptr<Reclaimable> cache_;
  int64_t max_memory_;
  std::atomic<int64_t> held_{0};
};

/// Counts some bytes against the budget of the context in which it was made, for as long as it lives. It throws if they
/// don't fit, or if the machine has fewer.
class Charge {
 public:
  Charge() = default;
  explicit Charge(int64_t bytes) { resize(bytes); }
  Charge(Charge&& other) noexcept : budget_(std::move(other.budget_)), bytes_(other.bytes_) {}
  Charge& operator=(Charge other) noexcept {
    std::swap(budget_, other.budget_);
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~Charge() {
    if (budget_) budget_->held_.fetch_sub(bytes_, std::memory_order_relaxed);
  }

  void resize(int64_t bytes);

 private:
  std::shared_ptr<Budget> budget_;
  int64_t bytes_ = 0;
};

/// Gives `count` back if that many items of that size would fit now. Call it before making a table or a list whose
/// length comes from an argument, which may be large although no tensor is.
int64_t check_allocatable(int64_t count, int64_t item_size = 1);

/// Puts a scope under other limits.
class LimitScope {
 public:
  explicit LimitScope(const Limits& limits) : budget_(limits) { context().budget = &budget_; }

 private:
  Budget budget_;
  ContextScope scope_;
};

/// Those of the context's budget, or the defaults.
const Limits& limits();

using Limit = int64_t Limits::*;

/// Such as "the limit nesting=256".
std::string describe(Limit limit);

/// Throws an `E` that starts with `problem` and names the limit, if `amount` is more than that allows.
template <typename E = FileError>
void check_limit(Limit limit, int64_t amount, std::string_view problem) {
  if (amount > limits().*limit) fail<E>("{}, past {}", problem, describe(limit));
}

}  // namespace rush
