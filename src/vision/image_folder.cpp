#include "rushlight/vision/image_folder.h"

#include <algorithm>
#include <filesystem>
#include <numeric>
#include <random>

#include "base/check.h"
#include "base/parallel.h"
#include "base/settings.h"
#include "rushlight/ops/functions.h"

namespace rush::vision {
namespace {

namespace fs = std::filesystem;

/// Sorted, and without hidden ones, such as the "._" files that macOS leaves, or its archives' "__MACOSX".
std::vector<fs::path> visible_entries(const fs::path& folder) {
  std::error_code problem;
  std::vector<fs::path> entries(fs::directory_iterator(folder, problem), {});
  check<FileError>(!problem, "{} can't be listed: {}", folder.string(), problem.message());
  std::erase_if(entries, [](const fs::path& path) {
    return path.filename().string().starts_with('.') || path.filename() == "__MACOSX";
  });
  std::ranges::sort(entries);
  return entries;
}

void find_images(const fs::path& folder, std::vector<fs::path>& images) {
  for (const fs::path& path : visible_entries(folder)) {
    std::error_code unreadable;
    if (fs::is_directory(fs::symlink_status(path, unreadable))) {
      find_images(path, images);
    } else if (has_image_extension(path)) {
      images.push_back(path);
    }
  }
}

}  // namespace

ImageFolder::ImageFolder(const std::string& folder, Recipe recipe) : recipe_(std::move(recipe)) {
  recipe_.classes.clear();
  for (const fs::path& path : visible_entries(folder)) {
    std::vector<fs::path> images;
    if (std::error_code unreadable; fs::is_directory(path, unreadable)) find_images(path, images);
    for (const fs::path& image : images) samples_.push_back({image, std::ssize(recipe_.classes)});
    if (!images.empty()) recipe_.classes.push_back(path.filename());
  }
  check<FileError>(!samples_.empty(), "{} must have one folder of PNG or JPEG images for each class, but has none",
                   folder);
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
