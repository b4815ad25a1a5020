#include "compiler/cache/workspace.h"

#include <thread>
#include <utility>

#include "base/memory.h"

namespace rush::compiler {

Arena::Lease::Lease(Arena& arena) : arena_(arena) {
  while (arena.is_leased_.exchange(true, std::memory_order_acquire)) std::this_thread::yield();
}

// Delegating makes the destructor run even if the allocation throws.
Arena::Lease::Lease(Arena& arena, int64_t bytes, Accelerator* device) : Lease(arena) {
  constexpr int64_t kLeastWorthFreeing = 16 << 20;
  constexpr int64_t kSmallLeasesUntilShrinking = 1024;
  const bool is_small = arena.may_shrink_ && arena.size_ > 2 * bytes + kLeastWorthFreeing;
  arena.small_leases_ = is_small ? arena.small_leases_ + 1 : 0;
  const bool fits = arena.memory_ && arena.device_ == device && arena.size_ >= bytes;
  if (fits && arena.small_leases_ < kSmallLeasesUntilShrinking) return;
  arena.memory_.reset();
  arena.memory_ = device == nullptr ? allocate(bytes) : device->allocate(bytes);
  arena.device_ = device;
  arena.size_ = bytes;
}

bool Arena::reclaim() {
  if (is_leased_.exchange(true, std::memory_order_acquire)) return false;
  const bool had_memory = std::exchange(memory_, nullptr) != nullptr;
  is_leased_.store(false, std::memory_order_release);
  return had_memory;
}

Workspace& WorkspacePool::borrow() {
  if (Workspace* spare = spare_.exchange(nullptr)) return *spare;
  const std::lock_guard lock(mutex_);
  if (idle_.empty()) {
    idle_.reserve(all_.size() + 1);  // So that giving one back can't fail.
    std::unique_ptr<Workspace> made(new Workspace{Arena(arenas_shrink_), Arena(arenas_shrink_)});
    return *all_.emplace_back(std::move(made));
  }
  Workspace& workspace = *idle_.back();
  idle_.pop_back();
  return workspace;
}

void WorkspacePool::give_back(Workspace& workspace) {
  workspace.outputs.clear();
  workspace.frame.tensors.clear();
  workspace.frame.progress.reset();
  if (Workspace* other = spare_.exchange(&workspace)) {
    const std::lock_guard lock(mutex_);
    idle_.push_back(other);
  }
}

bool WorkspacePool::reclaim() {
  const std::lock_guard lock(mutex_);
  bool freed = false;
  for (const std::unique_ptr<Workspace>& workspace : all_) {
    for (Arena* arena : {&workspace->arena, &workspace->device_arena}) freed = arena->reclaim() || freed;
  }
  return freed;
}

}  // namespace rush::compiler
