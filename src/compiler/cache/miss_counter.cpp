#include "compiler/cache/miss_counter.h"

#include <algorithm>

namespace rush::compiler {
namespace {

// A flag or a sample rate takes a few values and deserves a plan for each. A counter takes more than this.
constexpr int kMissesUntilSourceIsDynamic = 8;
constexpr int kMissesUntilWeightIsDynamic = 4;
constexpr int kWastedPlansUntilShapeIsDynamic = 4;

// The two conversions before such a decision show which nodes it concerns.
constexpr int kConversionsHashed = 2;

}  // namespace

MissCounter::Miss MissCounter::count(const Guards& guards, const interpret::Registers& registers, Found& found) {
  reshaped_.reset();
  policy_.hashes_nodes = false;
  if (!guards.is_current()) {
    for (const Guards::Watch& watch : guards.watches) {
      if (watch.weight == nullptr || *watch.counter == watch.version) continue;
      if (++weight_misses_[watch.weight] >= kMissesUntilWeightIsDynamic) policy_.dynamic_weights.insert(watch.weight);
    }
    return Miss::Value;
  }
  const Read* cause = guards.fetch(registers, found);
  if (cause == nullptr) return Miss::Other;
  if (cause->from == Read::From::Call) {
    const auto is_tensor = [&](const Read::Operand& operand) {
      return operand.read && found[*operand.read]->is_tensor();
    };
    if (std::ranges::none_of(cause->operands, is_tensor)) return Miss::Branch;
    if (++guarded_value_misses_ >= kMissesUntilSourceIsDynamic) policy_.guards_values = false;
    return Miss::Value;
  }
  if (!cause->root) return Miss::Other;
  if ((cause->test == Read::Test::Input || cause->test == Read::Test::AnyInput) && found.back()->is_tensor()) {
    reshaped_ = cause->root;
    policy_.hashes_nodes = wasted_plans_ + kConversionsHashed >= kWastedPlansUntilShapeIsDynamic;
    return Miss::Shape;
  }
  const int misses = ++source_misses_[*cause->root];
  policy_.hashes_nodes =
      misses < kMissesUntilSourceIsDynamic && misses + kConversionsHashed >= kMissesUntilSourceIsDynamic;
  if (misses >= kMissesUntilSourceIsDynamic) policy_.dynamic_sources.insert(*cause->root);
  return Miss::Value;
}

bool MissCounter::count_new_shape(bool wasted) {
  wasted_plans_ = reshaped_ && wasted ? wasted_plans_ + 1 : 0;
  if (wasted_plans_ < kWastedPlansUntilShapeIsDynamic) return false;
  policy_.dynamic_sources.insert(*reshaped_);
  return true;
}

void MissCounter::note(NodeHashes hashes) {
  if (!hashes.empty()) changed_.clear();
  for (const auto& [node, hash] : hashes) {
    if (const auto earlier = hashes_.find(node); earlier != hashes_.end() && earlier->second != hash)
      changed_.push_back(node);
  }
  hashes_ = std::move(hashes);
}

}  // namespace rush::compiler
