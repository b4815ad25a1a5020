#pragma once

#include <span>
#include <unordered_map>
#include <vector>

#include "base/context.h"
#include "core/storage.h"
#include "rushlight/core/value.h"

namespace rush {

/// Undoes the calls that this thread makes while it lives. Afterwards the random generator is as it was, and so is
/// every tensor, container and object that can be reached from the given values.
class DryRun final : WriteObserver {
 public:
  explicit DryRun(std::span<const Value> roots);
  ~DryRun() { undo(); }
  DryRun(const DryRun&) = delete;
  DryRun& operator=(const DryRun&) = delete;

  static bool is_under_way() { return context().observer != nullptr; }

  /// Whether any attribute or container now holds something else than it did.
  bool has_changes() const;
  /// Puts everything back now.
  void undo() noexcept;
  /// Lets what has happened so far stand after all.
  void keep();

 private:
  struct Snapshot {
    Value value;
    std::vector<Value> parts;  // For a dict, keys and values in turn. For a tensor, another view like it.
  };

  struct Contents {
    std::shared_ptr<Storage> storage;
    std::vector<std::byte> bytes;
  };

  void before_write(Storage& storage) override;
  static void restore(const Snapshot& snapshot);

  ContextScope scope_;
  WriteObserver* outer_ = context().observer;
  uint64_t* outer_random_position_ = context().random_position;
  uint64_t first_random_position_;
  uint64_t random_position_;
  std::vector<Snapshot> snapshots_;
  std::unordered_map<const Storage*, Contents> overwritten_;
};

}  // namespace rush
