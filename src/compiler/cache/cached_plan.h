#pragma once

#include <atomic>

#include "compiler/cache/plan.h"

namespace rush::compiler {

/// This many runs in a row show that what kept changing has stopped.
constexpr int kSteadyRuns = 64;

/// A hash of the sizes of those instructions that gain much from being in a plan.
uint64_t hash_planned_work(const Dataflow& dataflow);

/// A plan, and what the cache has seen of its runs. Threads may miss each other's counts, which can only put off a
/// decision. A run that is like the last writes nothing here.
class CachedPlan {
 public:
  CachedPlan(Conversion conversion, const interpret::Site& start, const Target& target, Resources& resources,
             Progress* resizable)
      : planned_work(hash_planned_work(conversion.dataflow)),
        plan(std::move(conversion), start, target, resources, resizable) {}

  const uint64_t planned_work;
  const Plan plan;

  const Guards& guards() const { return plan.conversion().guards; }

  /// Notes a run for which the guards found these values. `now` only grows. True if a better plan may be had, because
  /// what this one isn't specialised for has stood still, at values that no conversion has been tried for.
  bool note_run(const Found& found, int64_t now);
  /// Says that no better plan is to be had for these values.
  void settle_for(const Found& found) { settled_ = guards().fingerprint(found); }

  bool was_reused() const { return runs_ > 1; }
  bool has_paid_off() const { return runs_ == kSteadyRuns; }
  int64_t last_used() const { return last_used_; }

 private:
  std::atomic<int64_t> last_used_ = 0;
  std::atomic<int> runs_ = 0;  // Up to `kSteadyRuns`.
  std::atomic<int> streak_ = 0;
  std::atomic<uint64_t> fingerprint_ = 0;  // That of the runs in the streak.
  std::atomic<uint64_t> settled_ = 0;
};

/// Where the guards of several plans hold, that of the highest rank runs: it covers most nodes, and then folds most.
int64_t rank_of(const Conversion& conversion);
/// How many weights and numbers it takes as inputs although it could build them in.
int64_t count_unfolded(const Guards& guards);

}  // namespace rush::compiler
