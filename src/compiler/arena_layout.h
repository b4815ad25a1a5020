#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <utility>

namespace rush::compiler {

/// Lays blocks out in one arena ahead of time, reusing the room of those that have been given back.
class ArenaLayout {
 public:
  /// The offset of a new, aligned block.
  int64_t take(int64_t size);
  void give_back(int64_t offset, int64_t size);

  int64_t size() const { return size_; }

 private:
  void add_gap(int64_t offset, int64_t size);
  void remove_gap(int64_t offset);

  std::map<int64_t, int64_t> gaps_;                // Offset to size. No two touch.
  std::set<std::pair<int64_t, int64_t>> by_size_;  // The same, as size and offset.
  int64_t size_ = 0;
};

}  // namespace rush::compiler
