#include "compiler/cache/plan_cache.h"

#include <algorithm>
#include <utility>

#include "base/check.h"
#include "compiler/passes/passes.h"
#include "program/module/tree.h"
#include "rushlight/autograd/autograd.h"

namespace rush::runtime {
namespace {

constexpr size_t kMostPlansPerShelf = 64;

// A flag or a sample rate takes a few values and deserves a plan for each. A counter takes more than this.
constexpr int kMissesUntilRestless = 8;

}  // namespace

std::shared_ptr<const Plan> PlanCache::find(const Start& start, Workspace& workspace) {
  if (const int64_t now = plans_made_; std::exchange(workspace.plans_made, now) != now) workspace.familiar.clear();
  std::vector<std::shared_ptr<const Plan>>& familiar = workspace.familiar[start.key()];
  for (const std::shared_ptr<const Plan>& plan : familiar) {
    if (plan->conversion().guards.hold(start.registers, workspace.found)) return plan;
  }
  std::shared_ptr<const Plan> plan = find_on_shelf(start.key(), start.registers, workspace.found);
  if (plan) familiar.push_back(plan);
  return plan;
}

std::shared_ptr<const Plan> PlanCache::make(const Start& start, Workspace& workspace) {
  const auto& [block, begin, registers, site] = start;
  const PlanKey key = start.key();
  convert::Found& found = workspace.found;
  workspace.familiar.clear();
  const std::set<convert::Source> restless = learn_from_miss(key, registers, found);
  convert::Conversion conversion =
      convert::Converter::convert(operators_, {block, begin, registers, site, restless, home_});
  const NoGrad no_grad;  // The passes compute with weights.
  passes::optimise(conversion.dataflow);
  auto plan = std::make_shared<const Plan>(std::move(conversion), weights_);
  check(plan->conversion().guards.fetch(registers, found) == nullptr,
        "another thread changed the model during this call");
  if (!plan->conversion().failed) keep(key, plan);
  return plan;
}

std::shared_ptr<const Plan> PlanCache::find_on_shelf(const PlanKey& key, const interpret::Registers& registers,
                                                     convert::Found& found) {
  const std::shared_lock lock(mutex_);
  const auto shelf = shelves_.find(key);
  if (shelf == shelves_.end()) return nullptr;
  for (Entry& entry : shelf->second.entries) {
    if (!entry.plan->conversion().guards.hold(registers, found)) continue;
    entry.last_used.store(plans_made_.load(std::memory_order_relaxed), std::memory_order_relaxed);
    return entry.plan;
  }
  return nullptr;
}

std::set<convert::Source> PlanCache::learn_from_miss(const PlanKey& key, const interpret::Registers& registers,
                                                     convert::Found& found) {
  const std::lock_guard lock(mutex_);
  Shelf& shelf = shelves_[key];
  if (!shelf.entries.empty() && shelf.entries.front().plan->conversion().guards.is_current()) {
    // A new tensor shape is planned again however often it comes.
    const convert::Read* cause = shelf.entries.front().plan->conversion().guards.fetch(registers, found);
    if (cause != nullptr && cause->root && cause->test != convert::Read::Test::Input &&
        ++shelf.misses[*cause->root] >= kMissesUntilRestless) {
      shelf.restless.insert(*cause->root);
    }
  }
  return shelf.restless;
}

void PlanCache::keep(const PlanKey& key, const std::shared_ptr<const Plan>& plan) {
  const std::lock_guard lock(mutex_);
  // Outdated plans go only now, so that the new one could take over their packed weights.
  const auto is_outdated = [](const Entry& entry) { return !entry.plan->conversion().guards.is_current(); };
  // Those of a module that was replaced, or of a stream that has ended, would never be looked at again.
  const uint64_t now = nn::rearrangements();
  if (std::exchange(rearrangements_seen_, now) != now || shelves_.size() >= next_sweep_) {
    for (auto shelf = shelves_.begin(); shelf != shelves_.end();) {
      const bool was_in_use = shelf->second.entries.remove_if(is_outdated) > 0;
      shelf =
          was_in_use && shelf->second.entries.empty() && shelf->first != key ? shelves_.erase(shelf) : std::next(shelf);
    }
    next_sweep_ = 2 * shelves_.size() + 8;
  }
  std::list<Entry>& entries = shelves_[key].entries;
  entries.remove_if(is_outdated);
  if (entries.size() >= kMostPlansPerShelf) {
    entries.erase(std::min_element(entries.begin(), entries.end(),
                                   [](const Entry& a, const Entry& b) { return a.last_used < b.last_used; }));
  }
  Entry& entry = entries.emplace_front();
  entry.plan = plan;
  entry.last_used = ++plans_made_;
}

std::unique_ptr<Workspace> PlanCache::borrow_workspace() {
  if (Workspace* spare = spare_.exchange(nullptr)) return std::unique_ptr<Workspace>(spare);
  const std::lock_guard lock(workspaces_mutex_);
  if (workspaces_.empty()) return std::make_unique<Workspace>();
  std::unique_ptr<Workspace> workspace = std::move(workspaces_.back());
  workspaces_.pop_back();
  return workspace;
}

void PlanCache::give_back(std::unique_ptr<Workspace> workspace) {
  workspace->outputs.clear();
  workspace.reset(spare_.exchange(workspace.release()));
  if (!workspace) return;
  const std::lock_guard lock(workspaces_mutex_);
  workspaces_.push_back(std::move(workspace));
}

}  // namespace rush::runtime
