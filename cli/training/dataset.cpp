#include "cli/training/dataset.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <map>
#include <span>

#include "cli/failure.h"
#include "cli/terminal.h"
#include "cli/training/ranks.h"
#include "rushlight/ops/functions.h"

namespace rush::cli {
namespace {

Tensor entry_named(const TensorDict& data, const std::string& name) {
  return data.tensor(data.contains(name + "s") ? name + "s" : name);
}

/// Images of bytes are preprocessed as files would be. Any other samples are taken as they are.
Tensor model_inputs(const Tensor& samples, const vision::Recipe& recipe) {
  if (samples.dtype() != DType::UInt8) return samples;
  std::vector<Tensor> images(samples.size(0));
  for (size_t i = 0; i < images.size(); ++i)
    images[i] = recipe(expand(select(samples, 0, i), {3, samples.size(-2), samples.size(-1)}));
  return stack(images);
}

Dataset open_tensordict(const std::string& folder, vision::Recipe recipe) {
  const TensorDict data = TensorDict::load_memmap(folder);
  const Tensor images = entry_named(data, "image");
  const Tensor labels = to(entry_named(data, "label"), DType::Int64);
  const std::vector<int64_t> numbers = labels.to_vector<int64_t>();
  constexpr int64_t kMostClasses = 1 << 20;
  if (labels.dim() != 1 || numbers.empty() || images.dim() == 0 || images.size(0) != labels.size(0) ||
      std::ranges::min(numbers) < 0 || std::ranges::max(numbers) > kMostClasses) {
    fail("{} must have one label from 0 up for each image, but has {} labels for {} images", folder,
         describe(labels.type()), describe(images.type()));
  }
  recipe.classes.clear();
  if (data.contains("classes")) recipe.classes = nn::Unbox<std::vector<std::string>>::from(data.get("classes"));
  while (std::ssize(recipe.classes) <= std::ranges::max(numbers))
    recipe.classes.push_back(std::to_string(recipe.classes.size()));
  return {recipe, {labels.size(0), [=](const std::vector<int64_t>& samples) {
                     const Tensor chosen = Tensor::from(samples);
                     return TensorDict({{"image", model_inputs(index_select(images, 0, chosen), recipe)},
                                        {"label", index_select(labels, 0, chosen)}},
                                       chosen.sizes());
                   }}};
}

Samples samples_of(const vision::ImageFolder& images) {
  return {images.size(), [images](const std::vector<int64_t>& samples) { return images.read(samples); }};
}

Dataset open_images(const std::string& folder, const vision::Recipe& recipe) {
  const vision::ImageFolder images(folder, recipe);
  const std::optional<vision::ImageFolder> held_out = images.validation();
  return {images.recipe(), samples_of(images), held_out ? samples_of(*held_out) : Samples(), images.skipped()};
}

Samples subset(const Samples& all, std::span<const int64_t> chosen) {
  return {std::ssize(chosen), [all, numbers = std::vector(chosen.begin(), chosen.end())](std::vector<int64_t> samples) {
            for (int64_t& sample : samples) sample = numbers[sample];
            return all.read(samples);
          }};
}

}  // namespace

Dataset Dataset::open(const std::string& folder, const vision::Recipe& recipe, std::optional<double> share,
                      uint64_t seed) {
  const bool is_tensordict = std::filesystem::exists(folder + "/meta.json");
  Dataset data = is_tensordict ? open_tensordict(folder, recipe) : open_images(folder, recipe);
  if (data.validation.size > 0) {
    if (!share) return data;
    say_once("Skipped the {} images of the folder for validation, as --val is given\n", data.validation.size);
  }
  const Samples all = data.training;
  const std::vector<int64_t> order = vision::shuffled_batches(all.size, all.size, seed)[0];
  const int64_t held_out = std::min<int64_t>(std::ceil(share.value_or(kUsualShare) * all.size), all.size - 1);
  data.validation = subset(all, std::span(order).first(held_out));
  data.training = subset(all, std::span(order).subspan(held_out));
  return data;
}

void Dataset::report() const {
  constexpr size_t kMostNamed = 10;
  std::map<std::string, std::vector<std::string>> by_reason;
  for (const auto& [path, reason] : skipped) by_reason[reason].push_back(path);
  for (const auto& [reason, paths] : by_reason) {
    say(stderr, "Skipped {} ({}):\n", paths.size(), reason);
    for (size_t i = 0; i < std::min(paths.size(), kMostNamed); ++i) say(stderr, "  {}\n", paths[i]);
    if (paths.size() > kMostNamed) say(stderr, "  and {} more, which --json lists\n", paths.size() - kMostNamed);
  }
  say(stderr, "{} class{}, {} images to train on and {} to validate on\n", recipe.classes.size(),
      recipe.classes.size() == 1 ? "" : "es", training.size, validation.size);
}

}  // namespace rush::cli
