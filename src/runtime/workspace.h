#pragma once

#include <memory>
#include <vector>

#include "convert/guards.h"

namespace rush::runtime {

/// All the mutable memory that running a plan takes. One call owns it at a time, and the next reuses it.
struct Workspace {
  std::shared_ptr<std::byte> arena;
  int64_t arena_size = 0;
  convert::Found found;
  std::vector<std::shared_ptr<Storage>> outputs;
  std::vector<std::byte*> bases;
  std::vector<void*> pointers;
  std::vector<Value> made;
};

}  // namespace rush::runtime
