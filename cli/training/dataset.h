#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "rushlight/vision/image_folder.h"

namespace rush::cli {

/// Samples by number, as TensorDicts with an "image" and a "label".
struct Samples {
  int64_t size = 0;
  std::function<TensorDict(const std::vector<int64_t>& samples)> read;
};

struct Dataset {
  static constexpr double kUsualShare = 0.2;

  /// A folder of images, or a memmapped TensorDict. It holds out `share` of the samples, which the seed chooses. With
  /// no share, it takes the folder's own part for validation, or else the usual share.
  static Dataset open(const std::string& folder, const vision::Recipe& recipe, std::optional<double> share,
                      uint64_t seed);

  /// Says on stderr how many samples there are, and what was skipped.
  void report() const;

  vision::Recipe recipe;
  Samples training;
  Samples validation;
  std::vector<vision::ImageFolder::Skipped> skipped;
};

}  // namespace rush::cli
