#pragma once

#include <optional>
#include <string>
#include <vector>

#include "rushlight/tensordict/tensordict.h"
#include "rushlight/vision/images.h"

namespace rush::vision {

/// A folder with one folder of images for each class. If it is split into folders such as `train` and `val`, each with
/// class folders of its own, the samples are those of `train`.
class ImageFolder {
 public:
  /// A file or a folder that gives no sample.
  struct Skipped {
    std::string path;
    std::string reason;
  };

  explicit ImageFolder(const std::string& folder, Recipe recipe = {});

  /// The one that it was given, with the names of the class folders, sorted.
  const Recipe& recipe() const { return recipe_; }
  int64_t size() const { return samples_.size(); }

  /// The samples of its `val` folder, under the same labels, if it has one.
  std::optional<ImageFolder> validation() const;
  /// All that is neither among its samples nor among those of `validation`.
  const std::vector<Skipped>& skipped() const { return skipped_; }

  /// Reads those samples into "image", preprocessed, and "label". An error names the file.
  TensorDict read(const std::vector<int64_t>& samples) const;

 private:
  struct Sample {
    std::string path;
    int64_t label;
  };

  ImageFolder(Recipe recipe, std::vector<Sample> samples) : recipe_(std::move(recipe)), samples_(std::move(samples)) {}

  Recipe recipe_;
  std::vector<Sample> samples_;
  std::vector<Sample> held_out_;
  std::vector<Skipped> skipped_;
};

/// The numbers below `count`, in an order that depends on the seed alone, cut into batches.
std::vector<std::vector<int64_t>> shuffled_batches(int64_t count, int64_t batch_size, uint64_t seed);

}  // namespace rush::vision
