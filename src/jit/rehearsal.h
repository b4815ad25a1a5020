#pragma once

#include <span>
#include <unordered_map>
#include <vector>

#include "base/context.h"
#include "core/storage.h"
#include "rushlight/core/value.h"

namespace rush {

/// For as long as it lives, this thread's calls are only for show: afterwards every tensor, container and object that
/// can be reached from the given values is as it was.
class Rehearsal final : WriteObserver {
 public:
  explicit Rehearsal(std::span<const Value> roots);
  ~Rehearsal() { undo(); }
  Rehearsal(const Rehearsal&) = delete;
  Rehearsal& operator=(const Rehearsal&) = delete;

  static bool is_under_way() { return context().observer != nullptr; }

  /// Whether any attribute now holds something else than it did.
  bool has_assignments() const;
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
  std::vector<Snapshot> snapshots_;
  std::unordered_map<const Storage*, Contents> overwritten_;
};

}  // namespace rush
