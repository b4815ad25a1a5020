#include "compiler/cache/miss_counter.h"

namespace rush::compiler {
namespace {

// A flag or a sample rate takes a few values and deserves a plan for each. A counter takes more than this.
constexpr int kMissesUntilSourceIsDynamic = 8;
constexpr int kMissesUntilWeightIsDynamic = 4;
constexpr int kWastedPlansUntilShapeIsDynamic = 4;

}  // namespace

bool MissCounter::count(const Guards& guards, const interpret::Registers& registers, Found& found) {
  reshaped_.reset();
  if (!guards.is_current()) {
    for (const Guards::Watch& watch : guards.watches) {
      if (watch.weight == nullptr || *watch.counter == watch.version) continue;
      if (++weight_misses_[watch.weight] >= kMissesUntilWeightIsDynamic) policy_.dynamic_weights.insert(watch.weight);
    }
    return true;
  }
  const Read* cause = guards.fetch(registers, found);
  if (cause == nullptr || !cause->root) return false;
  const bool wants_tensor = cause->test == Read::Test::Input || cause->test == Read::Test::AnyInput;
  if (wants_tensor && found.back()->is_tensor()) {
    reshaped_ = cause->root;
    return false;
  }
  if (++source_misses_[*cause->root] >= kMissesUntilSourceIsDynamic) policy_.dynamic_sources.insert(*cause->root);
  return true;
}

void MissCounter::count_new_shape(bool wasted) {
  wasted_plans_ = reshaped_ && wasted ? wasted_plans_ + 1 : 0;
  if (wasted_plans_ >= kWastedPlansUntilShapeIsDynamic) policy_.dynamic_sources.insert(*reshaped_);
}

}  // namespace rush::compiler
