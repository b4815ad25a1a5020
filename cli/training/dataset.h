#pragma once

#include <functional>
#include <string>
#include <vector>

#include "rushlight/vision/image_folder.h"

namespace rush::cli {

/// Samples by number, as TensorDicts with an "image" and a "label".
struct Dataset {
  /// A folder of class folders, or a memmapped TensorDict.
  static Dataset open(const std::string& folder, const vision::Recipe& recipe);

  vision::Recipe recipe;
  int64_t size;
  std::function<TensorDict(const std::vector<int64_t>& samples)> read;
};

}  // namespace rush::cli
