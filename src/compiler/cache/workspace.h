#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "compiler/capture/guards.h"
#include "program/ir/graph.h"

namespace rush::runtime {

class Plan;

/// Where a plan starts, and for which module.
using PlanKey = std::pair<const ir::Node*, const nn::Module*>;

/// All the mutable memory that running a plan takes. One call owns it at a time, and the next reuses it.
struct Workspace {
  std::shared_ptr<std::byte> arena;
  int64_t arena_size = 0;
  convert::Found found;
  std::vector<std::shared_ptr<Storage>> outputs;
  std::vector<std::byte*> bases;
  std::vector<void*> pointers;
  std::vector<Value> made;

  /// Plans that have run here, which are found again with no lock. They are let go once the cache has made another.
  std::map<PlanKey, std::vector<std::shared_ptr<const Plan>>> familiar;
  int64_t plans_made = 0;
};

}  // namespace rush::runtime
