#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace rush {

/// Lays blocks end to end in huge pages. Weights that are read one after the other then stream as one array does,
/// however small each is. A block may outlive the slab, and gives its own pages back.
class Slab {
 public:
  /// Nothing is reserved until the first block is taken.
  explicit Slab(int64_t most_bytes) : most_bytes_(most_bytes) {}
  Slab(const Slab&) = delete;
  Slab& operator=(const Slab&) = delete;
  ~Slab();

  /// As `allocate`, which it leaves the block to if the slab is small or full.
  std::shared_ptr<std::byte> take(int64_t size);

 private:
  int64_t most_bytes_;
  std::shared_ptr<std::byte> start_;
  int64_t used_ = 0;
};

}  // namespace rush
