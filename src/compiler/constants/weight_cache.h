#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>

#include "ops/dispatch/step.h"

namespace rush::runtime {

/// Packed and converted constants, by source and recipe, shared by all of a model's plans. Each lives for as long as
/// some plan uses it.
class WeightCache {
 public:
  explicit WeightCache(bool drops_pages = true) : drops_pages_(drops_pages) {}

  /// The contents of a step's derived slot whose source is a constant.
  std::shared_ptr<std::byte> derive(const ops::Step& step, int slot);

 private:
  bool drops_pages_;
  std::mutex mutex_;
  std::unordered_map<std::string, std::weak_ptr<std::byte>> entries_;
  size_t next_sweep_ = 0;
};

}  // namespace rush::runtime
