#include "compiler/cache/plan_cache.h"

#include <algorithm>
#include <cstdio>
#include <ranges>
#include <utility>

#include "base/check.h"
#include "program/module/tree.h"

namespace rush::compiler {
namespace {

// A miss tries the guards of each.
constexpr size_t kMostPlansPerBucket = 64;

// Beside one set of weights, the cache may hold this much, and twice the weights again for other ways of packing them.
constexpr int64_t kSpareBytes = 128 << 20;

// Where shapes keep changing, no plan runs often enough to notice that a dynamic value has stopped.
constexpr int64_t kPlansUntilForgetting = 64;

// Some regions can't be resized, and logging their calls only slows them. Those that can take two conversions.
constexpr int64_t kMostLoggedInVain = 6;

PlanKey key_of(const Region& region, const Target& target) {
  return {&region.block.nodes[region.begin], region.site.module, target};
}

bool is_dynamic(const Conversion& conversion) {
  return conversion.obstacle && conversion.obstacle->cause == PlanEnd::Cause::DynamicValue;
}

std::shared_ptr<const Plan> plan_in(std::shared_ptr<CachedPlan> cached) {
  const Plan* plan = &cached->plan;
  return {std::move(cached), plan};
}

}  // namespace

PlanCache::PlanCache(const ops::OperatorTable& operators, Options options)
    : options_(std::move(options)),
      resources_(std::make_shared<Resources>(options_.diagnostics, options_.realtime)),
      environment_{operators, resources_->pool, options_.home} {}

std::shared_ptr<const Plan> PlanCache::find(const Region& region, const Target& target, Workspace& workspace) {
  const PlanKey key = key_of(region, target);
  std::vector<Workspace::Candidate>& list = candidates(key, workspace);
  for (auto candidate = list.begin(); candidate != list.end(); ++candidate) {
    std::shared_ptr<CachedPlan> plan = candidate->plan.lock();
    if (!plan || !plan->guards().hold(region.registers, workspace.found)) continue;
    // The next call is likely to need the same plan, so it moves ahead of the others of its rank.
    std::rotate(std::ranges::find(list, candidate->rank, &Workspace::Candidate::rank), candidate, candidate + 1);
    if (!options_.realtime && plan->note_run(workspace.found, workspace.plans_made)) {
      plan = improve(key, region, std::move(plan), workspace.found);
    }
    return plan_in(std::move(plan));
  }
  return nullptr;
}

/// The workspace's copy of a bucket, with the best and the latest first.
std::vector<Workspace::Candidate>& PlanCache::candidates(const PlanKey& key, Workspace& workspace) {
  if (const int64_t now = plans_made_; std::exchange(workspace.plans_made, now) != now) workspace.candidates.clear();
  if (const auto known = workspace.candidates.find(key); known != workspace.candidates.end()) return known->second;

  std::vector<Workspace::Candidate> list;
  const std::lock_guard lock(mutex_);
  if (const auto bucket = buckets_.find(key); bucket != buckets_.end()) {
    for (const Entry& entry : std::views::reverse(bucket->second.entries)) {
      list.push_back({entry.plan, rank_of(entry.plan->plan.conversion())});
    }
  }
  std::ranges::stable_sort(list, std::greater(), &Workspace::Candidate::rank);
  return workspace.candidates[key] = std::move(list);
}

std::shared_ptr<const Plan> PlanCache::make(const Region& region, const Target& target, Workspace& workspace) {
  const PlanKey key = key_of(region, target);
  FoldingPolicy policy = learn_from_miss(key, region, workspace.found);
  if (std::optional<Conversion> resized = policy.logs_calls ? resize(key, region, workspace.found) : std::nullopt)
    return plan_in(compile(key, region, *std::move(resized), workspace.found));
  Conversion conversion = Converter::convert(environment_, region, policy);
  std::unique_lock lock(mutex_);
  Bucket& bucket = buckets_[key];
  bucket.misses.note(std::exchange(conversion.node_hashes, {}));
  // A changing value that can't be an input would otherwise be found again by each node that it reaches, one after
  // another.
  const bool learns = !policy.dynamic_sources.empty() && is_dynamic(conversion) && adopt_changed_nodes(bucket);
  policy.dynamic_nodes = dynamic_nodes_;
  lock.unlock();
  if (learns) conversion = Converter::convert(environment_, region, std::move(policy));
  return plan_in(compile(key, region, std::move(conversion), workspace.found));
}

FoldingPolicy PlanCache::learn_from_miss(const PlanKey& key, const Region& region, Found& found) {
  using Miss = MissCounter::Miss;
  const std::lock_guard lock(mutex_);
  Bucket& bucket = buckets_[key];
  if (!options_.realtime && ++bucket.plans_since_forgetting % kPlansUntilForgetting == 0) {
    bucket.misses = {};
    bucket.conversions_since_resizing = 0;
    dynamic_nodes_ = nullptr;
  }
  if (!bucket.entries.empty() && bucket.entries.back().plan->has_paid_off()) bucket.misses.forgive();
  for (const Entry& entry : std::views::reverse(bucket.entries)) {
    // A real-time model never makes a plan again, so there a weight that became dynamic would stay so.
    if (options_.realtime && !entry.plan->guards().is_current()) break;
    const Miss miss = bucket.misses.count(entry.plan->guards(), region.registers, found);
    if (miss == Miss::Value) ++value_misses_;
    if (miss != Miss::Branch) break;  // Only a plan for this branch can show what else has changed.
  }
  FoldingPolicy policy = bucket.misses.policy();
  policy.dynamic_nodes = dynamic_nodes_;
  policy.logs_calls = options_.diagnostics.resizes && bucket.misses.has_new_shape() && !policy.hashes_nodes &&
                      policy.dynamic_sources.empty() && bucket.conversions_since_resizing++ < kMostLoggedInVain;
  return policy;
}

std::optional<Conversion> PlanCache::resize(const PlanKey& key, const Region& region, Found& found) {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<const SizeHistory> sizes = buckets_[key].sizes;
  lock.unlock();
  std::optional<Conversion> resized = sizes ? sizes->resize(environment_, region, found) : std::nullopt;
  if (resized) {
    const std::lock_guard again(mutex_);
    buckets_[key].conversions_since_resizing = 0;
  }
  return resized;
}

/// If two threads do this at once, one sample is lost, which costs no more than a conversion.
void PlanCache::add_sample(const PlanKey& key, Sample sample) {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<const SizeHistory> earlier = buckets_[key].sizes;
  lock.unlock();
  auto sizes = std::make_shared<const SizeHistory>(earlier.get(), std::move(sample));
  const std::lock_guard again(mutex_);
  buckets_[key].sizes.swap(sizes);
}

bool PlanCache::adopt_changed_nodes(Bucket& bucket) {
  const std::vector<NodeInModule> changed = bucket.misses.take_changed_nodes();
  if (changed.empty()) return false;
  auto nodes = dynamic_nodes_ != nullptr ? *dynamic_nodes_ : std::set<NodeInModule>();
  nodes.insert(changed.begin(), changed.end());
  dynamic_nodes_ = std::make_shared<const std::set<NodeInModule>>(std::move(nodes));
  return true;
}

/// Converts the region with nothing left dynamic, and takes the result if that is better than `plan`.
std::shared_ptr<CachedPlan> PlanCache::improve(const PlanKey& key, const Region& region,
                                               std::shared_ptr<CachedPlan> plan, Found& found) {
  const Conversion& before = plan->plan.conversion();
  Conversion conversion = Converter::convert(environment_, region, {.folds_state = true});
  const bool may_recover = before.has_failed() && !conversion.has_failed();
  if (!may_recover && rank_of(conversion) <= rank_of(before) && plan->guards().is_current()) {
    plan->settle_for(found);
    return plan;
  }
  {
    Removed removed;
    const std::lock_guard lock(mutex_);
    Bucket& bucket = buckets_[key];
    bucket.misses = {};
    if (may_recover) remove_if(bucket, removed, [&](const Entry& entry) { return entry.plan == plan; });
  }
  return compile(key, region, std::move(conversion), found);
}

std::shared_ptr<CachedPlan> PlanCache::compile(const PlanKey& key, const Region& region, Conversion conversion,
                                               Found& found) {
  if (options_.diagnostics.print) {
    fmt::print(stderr, "graph of {}:\n{}\n", describe(region.site), to_string(region.site.function->graph()));
  }
  const bool is_specialised = !is_dynamic(conversion) && count_unfolded(conversion.guards) == 0;
  const std::shared_ptr<CallLog> log = std::exchange(conversion.log, nullptr);
  Progress resizable;
  auto plan = std::make_shared<CachedPlan>(std::move(conversion), region.site, key.target, *resources_,
                                           log ? &resizable : nullptr);
  if (options_.realtime && plan->plan.executable() == nullptr) fail("{}", plan->plan.conversion().obstacle->reason);
  check(plan->guards().fetch(region.registers, found) == nullptr, "another thread changed the model during this call");
  if (is_specialised) plan->settle_for(found);
  plan->note_run(found, plans_made_ + 1);
  keep(key, plan);
  if (log && !plan->plan.conversion().has_failed()) {
    for (const Value& constant : resizable.evaluated) log->add_evaluated(constant);
    Sample sample = plan->plan.conversion();
    sample.dataflow = std::move(resizable.dataflow);
    sample.passes_done = resizable.passes_done;
    sample.log = log;
    add_sample(key, std::move(sample));
  }
  return plan;
}

void PlanCache::keep(const PlanKey& key, const std::shared_ptr<CachedPlan>& plan) {
  Removed removed;
  const std::lock_guard lock(mutex_);
  // Outdated plans go only now, so that the new one could take over their constants.
  Bucket& bucket = buckets_[key];
  plans_outdated_ += remove_outdated(bucket, removed, &Guards::is_current);
  const bool is_first = bucket.entries.empty();
  if (!is_first && !options_.realtime) {
    const CachedPlan& latest = *bucket.entries.back().plan;
    if (bucket.misses.count_new_shape(!latest.was_reused() && latest.planned_work == plan->planned_work))
      adopt_changed_nodes(bucket);
  }
  if (is_first)
    weight_bytes_ += plan->plan.constant_bytes() - std::exchange(bucket.weight_bytes, plan->plan.constant_bytes());
  bytes_ +=
      bucket.entries.emplace_back(Entry{plan, plan->plan.code_bytes() + (is_first ? 0 : plan->plan.constant_bytes())})
          .bytes;
  ++plans_made_;

  if (!options_.realtime && bucket.entries.size() > kMostPlansPerBucket) {
    const auto oldest =
        std::ranges::min(bucket.entries, {}, [](const Entry& entry) { return entry.plan->last_used(); });
    remove_if(bucket, removed, [&](const Entry& entry) { return entry.plan == oldest.plan; });
  }
  // The plans of a module that was replaced, or of a stream that has ended, would never be looked at again.
  const uint64_t now = nn::rearrangements();
  if (std::exchange(rearrangements_seen_, now) != now || buckets_.size() >= next_sweep_) drop_outdated(removed);
  // The latest plan in each bucket is spared, since a call needs all of those.
  while (!options_.realtime && bytes_ > kSpareBytes + 2 * weight_bytes_) {
    if (!evict_oldest(1, removed)) break;
  }
}

bool PlanCache::has_current_plan(const Region& region, const Target& target) {
  const std::lock_guard lock(mutex_);
  const auto bucket = buckets_.find(key_of(region, target));
  return bucket != buckets_.end() && std::ranges::any_of(bucket->second.entries, [](const Entry& entry) {
           return entry.plan->guards().is_current();
         });
}

void PlanCache::drop_outdated() {
  Removed removed;
  const std::lock_guard lock(mutex_);
  drop_outdated(removed);
}

bool PlanCache::reclaim() {
  Removed removed;
  const std::lock_guard lock(mutex_);
  drop_outdated(removed);
  if (!removed.empty() || options_.realtime) return !removed.empty();
  return resources_->blocks->reclaim() || forget_sizes(removed) || evict_oldest(1, removed) || workspaces().reclaim() ||
         evict_oldest(0, removed);
}

template <typename Predicate>
int64_t PlanCache::remove_if(Bucket& bucket, Removed& removed, const Predicate& goes) {
  return std::erase_if(bucket.entries, [&](const Entry& entry) {
    if (!goes(entry)) return false;
    bytes_ -= entry.bytes;
    removed.push_back(entry.plan);
    return true;
  });
}

int64_t PlanCache::remove_outdated(Bucket& bucket, Removed& removed, bool (Guards::*holds)() const) {
  const int64_t count =
      remove_if(bucket, removed, [&](const Entry& entry) { return !(entry.plan->guards().*holds)(); });
  // The samples would keep the old weights alive.
  if (bucket.sizes && (count > 0 || bucket.entries.empty())) removed.push_back(std::exchange(bucket.sizes, nullptr));
  return count;
}

void PlanCache::drop_outdated(Removed& removed) {
  for (auto& [key, bucket] : buckets_) plans_outdated_ += remove_outdated(bucket, removed, &Guards::versions_hold);
  std::erase_if(buckets_, [&](const auto& keyed) {
    if (keyed.second.entries.empty()) weight_bytes_ -= keyed.second.weight_bytes;
    return keyed.second.entries.empty();
  });
  next_sweep_ = 2 * buckets_.size() + 8;
}

bool PlanCache::forget_sizes(Removed& removed) {
  for (auto& [key, bucket] : buckets_) {
    if (bucket.sizes) removed.push_back(std::exchange(bucket.sizes, nullptr));
  }
  return !removed.empty();
}

/// Evicts the plan that has gone unused longest, from a bucket that has more than so many.
bool PlanCache::evict_oldest(size_t spared_in_each_bucket, Removed& removed) {
  Bucket* home = nullptr;
  const CachedPlan* oldest = nullptr;
  for (auto& [key, bucket] : buckets_) {
    if (bucket.entries.size() <= spared_in_each_bucket) continue;
    for (const Entry& entry : bucket.entries) {
      if (oldest != nullptr && oldest->last_used() <= entry.plan->last_used()) continue;
      home = &bucket;
      oldest = entry.plan.get();
    }
  }
  return home != nullptr &&
         remove_if(*home, removed, [&](const Entry& entry) { return entry.plan.get() == oldest; }) > 0;
}

}  // namespace rush::compiler
