#pragma once

#include "rushlight/module/module.h"

namespace rush::nn {

/// One of the two functions is set, until the hook is removed.
struct HookHandle::Hook {
  ForwardPreHook before;
  ForwardHook after;
  std::weak_ptr<Access> owner;
  std::shared_ptr<uint64_t> owner_version;

  bool is_removed() const { return !before && !after; }
};

}  // namespace rush::nn
