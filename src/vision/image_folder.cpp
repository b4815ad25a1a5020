#include "rushlight/vision/image_folder.h"

#include <algorithm>
#include <numeric>
#include <random>

#include "base/check.h"
#include "base/parallel.h"
#include "base/settings.h"
#include "rushlight/ops/functions.h"
#include "vision/listing.h"

namespace rush::vision {

ImageFolder::ImageFolder(const std::string& folder, Recipe recipe) : recipe_(std::move(recipe)) {
  Listing listing = list_images(folder);
  skipped_ = std::move(listing.skipped);
  recipe_.classes.clear();
  for (const auto& [name, images] : listing.training) {
    for (const auto& image : images) samples_.push_back({image, std::ssize(recipe_.classes)});
    recipe_.classes.push_back(name);
  }
  for (const auto& [name, images] : listing.validation) {
    const int64_t label = std::ranges::find(recipe_.classes, name) - recipe_.classes.begin();
    check<FileError>(label < std::ssize(recipe_.classes), "{} is of the class '{}', which has no images to train on{}",
                     images[0].string(), name, kWithoutValidation);
    for (const auto& image : images) held_out_.push_back({image, label});
  }
}

std::optional<ImageFolder> ImageFolder::validation() const {
  return held_out_.empty() ? std::nullopt : std::optional(ImageFolder(recipe_, held_out_));
}

TensorDict ImageFolder::read(const std::vector<int64_t>& samples) const {
  std::vector<int64_t> labels;
  for (const int64_t sample : samples) {
    check(sample >= 0 && sample < size(), "there is no sample {} among {}", sample, size());
    labels.push_back(samples_[sample].label);
  }
  std::vector<Tensor> images(samples.size());
  std::vector<std::exception_ptr> failures(samples.size());
  const SharedThreads threads;
  parallel_tasks(samples.size(), [&](int64_t i, int) {
    try {
      images[i] = recipe_(read_image(samples_[samples[i]].path));
    } catch (...) {
      failures[i] = std::current_exception();
    }
  });
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
  return {{{"image", stack(images)}, {"label", Tensor::from(labels)}}, {std::ssize(samples)}};
}

std::vector<std::vector<int64_t>> shuffled_batches(int64_t count, int64_t batch_size, uint64_t seed) {
  check(count >= 0 && batch_size > 0, "{} samples can't be cut into batches of {}", count, batch_size);
  std::vector<int64_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  // By hand, since std::shuffle differs between standard libraries.
  std::mt19937_64 generator(seed);
  for (int64_t i = count - 1; i > 0; --i) std::swap(order[i], order[generator() % (i + 1)]);
  std::vector<std::vector<int64_t>> batches;
  for (int64_t first = 0; first < count; first += batch_size)
    batches.emplace_back(order.begin() + first, order.begin() + std::min(first + batch_size, count));
  return batches;
}

}  // namespace rush::vision
