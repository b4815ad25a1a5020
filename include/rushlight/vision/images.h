#pragma once

#include <optional>
#include <string>
#include <vector>

#include "rushlight/jit/script_module.h"

// Images are uint8 `[3, height, width]` tensors, and the transforms are those that torchvision has for PIL's. This and
// `image_folder.h` are in the library `rushlight::vision`.

namespace rush::vision {

/// Reads a PNG, JPEG or WebP file, recognised by its content, as upright RGB. Alpha is dropped.
Tensor read_image(const std::string& path);
/// Whether the name ends in .png, .jpg, .jpeg or .webp, in any case.
bool has_image_extension(const std::string& path);

enum class Interpolation : uint8_t { Bilinear, Bicubic };

Tensor resize(const Tensor& image, int64_t height, int64_t width, Interpolation how = Interpolation::Bilinear);
/// Makes the shorter side `size` long.
Tensor resize(const Tensor& image, int64_t size, Interpolation how = Interpolation::Bilinear);
/// What lies outside the image is black.
Tensor crop(const Tensor& image, int64_t top, int64_t left, int64_t height, int64_t width);
Tensor center_crop(const Tensor& image, int64_t size);
Tensor hflip(const Tensor& image);
/// A float32 tensor of `(image / 255 - mean) / std`, for an image or a batch.
Tensor normalize(const Tensor& image, const std::vector<double>& mean, const std::vector<double>& std);

/// How a classifier wants its images, and what its outputs mean. The defaults are ImageNet's.
struct Recipe {
  /// What was stored with a model, if anything.
  static std::optional<Recipe> of(const ScriptModule& model);
  /// For `save` to store.
  std::map<std::string, std::string> extra_files() const;

  /// Resizes, crops and normalises one image.
  Tensor operator()(const Tensor& image) const;

  int64_t resize = 256;
  int64_t crop = 224;
  Interpolation interpolation = Interpolation::Bilinear;
  std::vector<double> mean = {0.485, 0.456, 0.406};
  std::vector<double> std = {0.229, 0.224, 0.225};
  std::vector<std::string> classes;
};

}  // namespace rush::vision
