#pragma once

#include <atomic>
#include <bit>
#include <cstddef>
#include <memory>
#include <unordered_map>
#include <vector>

#include "base/mutex.h"
#include "compiler/backend.h"
#include "compiler/capture/guards.h"
#include "program/ir/graph.h"

namespace rush::compiler {

class CachedPlan;

/// Where a plan starts, for which module, and what it is compiled for.
struct PlanKey {
  const ir::Node* node;
  const nn::Module* module;
  Target target;

  friend auto operator<=>(const PlanKey&, const PlanKey&) = default;

  struct Hash {
    size_t operator()(const PlanKey& key) const {
      return std::bit_cast<uintptr_t>(key.node) + 31 * std::bit_cast<uintptr_t>(key.module);
    }
  };
};

/// The memory for the intermediate values of plans. It grows to fit, and shrinks when it has long been too large.
class Arena {
 public:
  /// The use of it by one run.
  class Lease {
   public:
    Lease(Arena& arena, int64_t bytes, Accelerator* device = nullptr);
    ~Lease() { arena_.is_leased_.store(false, std::memory_order_release); }
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;

    std::byte* data() const { return arena_.memory_.get(); }

   private:
    explicit Lease(Arena& arena);

    Arena& arena_;
  };

  explicit Arena(bool may_shrink) : may_shrink_(may_shrink) {}

  /// Frees the memory unless a run is using it, and says whether there was any. Any thread may call it.
  bool reclaim();

 private:
  bool may_shrink_;
  std::atomic<bool> is_leased_ = false;
  std::shared_ptr<std::byte> memory_;
  Accelerator* device_ = nullptr;
  int64_t size_ = 0;
  int64_t small_leases_ = 0;  // In a row.
};

/// All the mutable memory that running plans takes. One call owns it at a time, and the next reuses it.
struct Workspace {
  /// A plan of the cache, which can be found here with no lock.
  struct Candidate {
    std::weak_ptr<CachedPlan> plan;
    int64_t rank;
  };

  Arena arena;
  Arena device_arena;
  Found found;
  std::vector<std::shared_ptr<Storage>> outputs;
  Frame frame;
  std::vector<Value> made;

  std::unordered_map<PlanKey, std::vector<Candidate>, PlanKey::Hash> candidates;
  int64_t plans_made = 0;  ///< By the cache, when the candidates were copied from it.
};

/// One workspace for each call that is running, kept for later calls.
class WorkspacePool {
 public:
  explicit WorkspacePool(bool arenas_shrink) : arenas_shrink_(arenas_shrink) {}

  Workspace& borrow();
  void give_back(Workspace& workspace);
  /// Frees the arenas that no plan is running in, and says whether there were any.
  bool reclaim();

 private:
  bool arenas_shrink_;
  std::atomic<Workspace*> spare_ = nullptr;  // Serves calls that come one at a time, with no lock.
  Mutex mutex_;
  std::vector<std::unique_ptr<Workspace>> all_;
  std::vector<Workspace*> idle_;
};

}  // namespace rush::compiler
