#pragma once

#include <memory>
#include <vector>

#include "base/mutex.h"
#include "core/storage.h"

namespace rush::compiler {

/// Memory for what a training step makes anew each time: saved tensors and gradients. The system's allocator would hand
/// large blocks back, and the next step would have to fault in every page again. Any thread may use it.
///
/// It never holds more than was once in use at the same time, since spare blocks go to make room for a new one.
class BlockCache : public std::enable_shared_from_this<BlockCache> {
 public:
  std::shared_ptr<Storage> allocate(int64_t size);
  /// Frees the spare blocks, and says whether there were any.
  bool reclaim();

 private:
  struct Block {
    std::shared_ptr<std::byte> memory;
    int64_t size;
  };

  Block take(int64_t size);

  Mutex mutex_;
  std::vector<Block> spares_;  // The oldest first.
};

}  // namespace rush::compiler
