#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <vector>

#include "base/budget.h"
#include "base/mutex.h"
#include "compiler/cache/cached_plan.h"
#include "compiler/cache/miss_counter.h"
#include "compiler/resizing/size_history.h"

namespace rush::compiler {

/// A model's plans, by where they start, with the constants that they share and the workspaces that run them. Any
/// thread may use it.
class PlanCache final : public Reclaimable {
 public:
  struct Options {
    const ir::Executor* home = nullptr;
    Diagnostics diagnostics;
    /// No plan is evicted or made again, no arena shrinks, and the weights stay in memory.
    bool realtime = false;
  };

  PlanCache(const ops::OperatorTable& operators, Options options);
  ~PlanCache() = default;

  /// The best plan whose guards hold, or null. `workspace.found` receives what they read. A plan
  /// is made again when something that it isn't specialised for has stopped changing.
  std::shared_ptr<const Plan> find(const Region& region, const Target& target, Workspace& workspace);
  /// Makes such a plan, which may cover no nodes at all.
  std::shared_ptr<const Plan> make(const Region& region, const Target& target, Workspace& workspace);
  /// Whether any plan that starts there could still run.
  bool has_current_plan(const Region& region, const Target& target);

  /// Removes the plans that a change to the model has outdated.
  void drop_outdated();
  /// Evicts a plan or frees the idle arenas, whichever is missed least.
  bool reclaim() override;

  int64_t plans_made() const { return plans_made_; }
  /// How many of those were made because a value had changed, and not the type of a tensor.
  int64_t value_misses() const { return value_misses_; }
  int64_t plans_outdated() const { return plans_outdated_; }

  WorkspacePool& workspaces() { return resources_->workspaces; }

 private:
  using Removed = std::vector<std::shared_ptr<const void>>;

  struct Entry {
    std::shared_ptr<CachedPlan> plan;
    int64_t bytes;  // What counts against the bound.
  };

  /// The plans under one key.
  struct Bucket {
    std::vector<Entry> entries;  // The oldest first.
    MissCounter misses;
    std::shared_ptr<const SizeHistory> sizes;  // Null until a second shape comes.
    int64_t conversions_since_resizing = 0;
    int64_t plans_since_forgetting = 0;
    int64_t weight_bytes = 0;  // The constants of its first plan, which later ones mostly share.
  };

  std::vector<Workspace::Candidate>& candidates(const PlanKey& key, Workspace& workspace);
  FoldingPolicy learn_from_miss(const PlanKey& key, const Region& region, Found& found);
  std::shared_ptr<CachedPlan> improve(const PlanKey& key, const Region& region, std::shared_ptr<CachedPlan> plan,
                                      Found& found);
  std::shared_ptr<CachedPlan> compile(const PlanKey& key, const Region& region, Conversion conversion, Found& found);
  std::optional<Conversion> resize(const PlanKey& key, const Region& region, Found& found);
  void add_sample(const PlanKey& key, Sample sample);
  void keep(const PlanKey& key, const std::shared_ptr<CachedPlan>& plan);

  // These need the lock. Some move what they drop to `removed`, to be destroyed after it has been released.
  template <typename Predicate>
  int64_t remove_if(Bucket& bucket, Removed& removed, const Predicate& goes);
  bool adopt_changed_nodes(Bucket& bucket);
  int64_t remove_outdated(Bucket& bucket, Removed& removed, bool (Guards::*holds)() const);
  void drop_outdated(Removed& removed);
  bool forget_sizes(Removed& removed);
  bool evict_oldest(size_t spared_in_each_bucket, Removed& removed);

  Options options_;
  std::shared_ptr<Resources> resources_;
  Environment environment_;

  Mutex mutex_;
  std::map<PlanKey, Bucket> buckets_;
  std::shared_ptr<const std::set<NodeInModule>> dynamic_nodes_;
  int64_t bytes_ = 0;
  int64_t weight_bytes_ = 0;
  uint64_t rearrangements_seen_ = 0;
  size_t next_sweep_ = 0;
  std::atomic<int64_t> plans_made_ = 0;
  std::atomic<int64_t> value_misses_ = 0;
  std::atomic<int64_t> plans_outdated_ = 0;
};

}  // namespace rush::compiler
