#pragma once

#include <atomic>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <shared_mutex>

#include "compiler/cache/plan.h"

namespace rush::runtime {

/// A node that the interpreter has reached, and the values that it holds there.
struct Start {
  const ir::Block& block;
  size_t begin;
  const interpret::Registers& registers;
  const interpret::Site& site;

  PlanKey key() const { return {&block.nodes[begin], site.module}; }
};

/// A model's plans, by where they start, and the workspaces that run them. Any thread may use it.
class PlanCache {
 public:
  /// With `drops_pages`, the mapped pages of a weight are let go once it has been packed.
  explicit PlanCache(const ops::OperatorTable& operators, const ir::Executor* home = nullptr, bool drops_pages = true)
      : operators_(operators), home_(home), weights_(drops_pages) {}
  ~PlanCache() { delete spare_.load(); }

  /// A plan for the nodes from `begin` on whose guards hold, or null. `workspace.found` receives what they read.
  std::shared_ptr<const Plan> find(const Start& start, Workspace& workspace);
  /// Makes such a plan. It may cover no nodes at all, and isn't kept if its conversion failed.
  std::shared_ptr<const Plan> make(const Start& start, Workspace& workspace);

  /// How many plans it has made.
  int64_t plans_made() const { return plans_made_; }

  std::unique_ptr<Workspace> borrow_workspace();
  void give_back(std::unique_ptr<Workspace> workspace);

 private:
  struct Entry {
    std::shared_ptr<const Plan> plan;
    std::atomic<int64_t> last_used{0};
  };

  /// The plans that start at one node, for one module.
  struct Shelf {
    std::list<Entry> entries;               // The newest first.
    std::map<convert::Source, int> misses;  // How often each value was the reason for a new plan.
    std::set<convert::Source> restless;
  };

  std::shared_ptr<const Plan> find_on_shelf(const PlanKey& key, const interpret::Registers& registers,
                                            convert::Found& found);
  std::set<convert::Source> learn_from_miss(const PlanKey& key, const interpret::Registers& registers,
                                            convert::Found& found);
  void keep(const PlanKey& key, const std::shared_ptr<const Plan>& plan);

  const ops::OperatorTable& operators_;
  const ir::Executor* home_;
  WeightCache weights_;
  std::shared_mutex mutex_;
  std::map<PlanKey, Shelf> shelves_;
  uint64_t rearrangements_seen_ = 0;
  size_t next_sweep_ = 0;
  std::atomic<int64_t> plans_made_{0};
  std::atomic<Workspace*> spare_{nullptr};  // Owned. It serves calls that come one at a time, with no lock.
  std::mutex workspaces_mutex_;
  std::vector<std::unique_ptr<Workspace>> workspaces_;
};

}  // namespace rush::runtime
