#include "compiler/cache/cached_plan.h"

#include <algorithm>

namespace rush::compiler {

bool CachedPlan::note_run(const Found& found, int64_t now) {
  constexpr auto kRelaxed = std::memory_order_relaxed;
  if (last_used_.load(kRelaxed) != now) last_used_.store(now, kRelaxed);
  if (const int runs = runs_.load(kRelaxed); runs < kSteadyRuns) runs_.store(runs + 1, kRelaxed);

  // A failure may have come from a shortage of memory, so it is never settled.
  const bool has_failed = plan.conversion().has_failed();
  if (!has_failed && guards().unspecialised.empty()) return false;
  const uint64_t fingerprint = guards().fingerprint(found);
  if (!has_failed && (fingerprint == 0 || fingerprint == settled_.load(kRelaxed))) {
    if (streak_.load(kRelaxed) != 0) streak_.store(0, kRelaxed);
    return false;
  }
  const int streak = fingerprint == fingerprint_.load(kRelaxed) ? streak_.load(kRelaxed) + 1 : 1;
  fingerprint_.store(fingerprint, kRelaxed);
  streak_.store(streak % kSteadyRuns, kRelaxed);
  return streak == kSteadyRuns;
}

int64_t rank_of(const Conversion& conversion) {
  return (static_cast<int64_t>(conversion.end) << 32) - count_unfolded(conversion.guards);
}

int64_t count_unfolded(const Guards& guards) {
  return std::ranges::count_if(guards.unspecialised, [&](size_t read) {
    return guards.reads[read].test == Read::Test::AnyInput || guards.reads[read].test == Read::Test::Scalar;
  });
}

uint64_t hash_planned_work(const Dataflow& dataflow) {
  // Below this, fusing a loop saves less time than planning it takes.
  constexpr int64_t kFewestElementsWorthFusing = 1 << 14;
  uint64_t hash = 0;
  for (const Instruction& instruction : dataflow.instructions) {
    const Tensor& y = instruction.results[0];
    const bool has_weight = std::ranges::count(instruction.op->signature.parameters, "weight", &Parameter::name) > 0;
    bool packs_constant = false;
    for_each_tensor(instruction, [&](const Tensor& x) {
      packs_constant |= x.dim() >= 2 && x.storage()->is_weight() && !instruction.is_elementwise;
    });
    if (!has_weight && !packs_constant && (!instruction.is_elementwise || y.numel() < kFewestElementsWorthFusing))
      continue;
    for (const int64_t size : y.sizes()) hash = (hash + size) * 0x9e3779b97f4a7c15;
  }
  return hash;
}

}  // namespace rush::compiler
