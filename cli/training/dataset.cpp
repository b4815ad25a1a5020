#include "cli/training/dataset.h"

#include <algorithm>
#include <filesystem>

#include "cli/failure.h"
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
  return {recipe, labels.size(0), [=](const std::vector<int64_t>& samples) {
            const Tensor chosen = Tensor::from(samples);
            return TensorDict({{"image", model_inputs(index_select(images, 0, chosen), recipe)},
                               {"label", index_select(labels, 0, chosen)}},
                              chosen.sizes());
          }};
}

}  // namespace

Dataset Dataset::open(const std::string& folder, const vision::Recipe& recipe) {
  if (std::filesystem::exists(folder + "/meta.json")) return open_tensordict(folder, recipe);
  const vision::ImageFolder images(folder, recipe);
  return {images.recipe(), images.size(),
          [images](const std::vector<int64_t>& samples) { return images.read(samples); }};
}

}  // namespace rush::cli
