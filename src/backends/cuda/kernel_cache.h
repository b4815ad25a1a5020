#pragma once

#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "backends/cuda/runtime.h"
#include "base/mutex.h"

namespace rush::cuda {

/// The source of a kernel, and the name of its function.
struct KernelSource {
  std::string name;
  std::string text;
};

/// The kernels of one GPU by their source. It keeps their binaries in a folder that processes share, so each is
/// compiled once on a machine. Any thread may use it.
class KernelCache {
 public:
  explicit KernelCache(Runtime& runtime);

  /// One function for each source. The missing ones are compiled on the context's threads.
  std::vector<Function> load(std::span<const KernelSource> sources);

 private:
  std::string binary_of(const std::string& source) const;

  Runtime& runtime_;
  std::string folder_;  // Empty if there is nowhere to keep binaries.
  Mutex mutex_;
  std::unordered_map<std::string, Function> functions_;
};

}  // namespace rush::cuda
