#pragma once

#include <cstdint>
#include <vector>

namespace rush::compiler {

/// Lays blocks out in one arena ahead of time, reusing the room of those that have been given back.
class ArenaLayout {
 public:
  /// The offset of a new, aligned block.
  int64_t take(int64_t size);
  void give_back(int64_t offset, int64_t size);

  int64_t size() const { return size_; }

 private:
  struct Gap {
    int64_t begin;
    int64_t end;
  };

  std::vector<Gap> gaps_;  // In order. No two touch.
  int64_t size_ = 0;
};

}  // namespace rush::compiler
