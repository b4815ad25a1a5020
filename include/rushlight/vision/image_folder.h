#pragma once

#include <string>
#include <vector>

#include "rushlight/tensordict/tensordict.h"
#include "rushlight/vision/images.h"

namespace rush::vision {

/// A folder with one folder of images for each class. Other files, and hidden ones, are skipped.
class ImageFolder {
 public:
  explicit ImageFolder(const std::string& folder, Recipe recipe = {});

  /// The one that it was given, with the names of the class folders, sorted.
  const Recipe& recipe() const { return recipe_; }
  int64_t size() const { return samples_.size(); }

  /// Reads those samples into "image", preprocessed, and "label". An error names the file.
  TensorDict read(const std::vector<int64_t>& samples) const;

 private:
  struct Sample {
    std::string path;
    int64_t label;
  };

  Recipe recipe_;
  std::vector<Sample> samples_;
};

/// The numbers below `count`, in an order that depends on the seed alone, cut into batches.
std::vector<std::vector<int64_t>> shuffled_batches(int64_t count, int64_t batch_size, uint64_t seed);

}  // namespace rush::vision
