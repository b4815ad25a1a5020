#include <cmath>

#include "base/check.h"
#include "core/format.h"
#include "formats/file_kind.h"
#include "formats/json.h"
#include "ops/dispatch/dispatch.h"
#include "rushlight/ops/functions.h"
#include "rushlight/vision/images.h"

namespace rush::vision {
namespace {

constexpr const char* kRecipeFile = "vision.json";

void require_image(const Tensor& image) {
  check(image.dtype() == DType::UInt8 && image.dim() == 3 && image.numel() > 0,
        "an image is a uint8 [channel, height, width] tensor, not {}", image.type());
}

}  // namespace

Tensor resize(const Tensor& image, int64_t size, Interpolation how) {
  require_image(image);
  const int64_t shorter = std::min(image.size(1), image.size(2));
  return resize(image, checked_mul(size, image.size(1)) / shorter, checked_mul(size, image.size(2)) / shorter, how);
}

Tensor crop(const Tensor& image, int64_t top, int64_t left, int64_t height, int64_t width) {
  require_image(image);
  return ops::call("aten::constant_pad_nd", image,
                   Dims{-left, left + width - image.size(2), -top, top + height - image.size(1)});
}

Tensor center_crop(const Tensor& image, int64_t size) {
  require_image(image);
  const auto start = [&](int64_t side) { return side < size ? (side - size) / 2 : std::llrint((side - size) / 2.0); };
  return crop(image, start(image.size(1)), start(image.size(2)), size, size);
}

Tensor hflip(const Tensor& image) { return ops::call("aten::flip", image, Dims{-1}); }

Tensor normalize(const Tensor& image, const std::vector<double>& mean, const std::vector<double>& std) {
  const auto column = [](const std::vector<double>& values) {
    return to(Tensor::from(values, {std::ssize(values), 1, 1}), DType::Float32);
  };
  check(std::ranges::count(std, 0.0) == 0, "a standard deviation of 0 can't be divided by");
  return (to(image, DType::Float32) / 255 - column(mean)) / column(std);
}

Tensor Recipe::operator()(const Tensor& image) const {
  return normalize(center_crop(vision::resize(image, resize, interpolation), crop), mean, std);
}

std::optional<Recipe> Recipe::of(const ScriptModule& model) {
  const auto stored = model.extra_files().find(kRecipeFile);
  if (stored == model.extra_files().end()) return std::nullopt;
  Recipe recipe;
  io::reading_file(std::string("the model's ") + kRecipeFile, [&] {
    const Value json = io::parse_json(stored->second, "it");
    const std::string& filter = json["interpolation"].string();
    check<UnsupportedError>(filter == "bilinear" || filter == "bicubic", "the interpolation '{}' is unsupported",
                            filter);
    using Numbers = nn::Unbox<std::vector<double>>;
    recipe = {json["resize"].to_int(),
              json["crop"].to_int(),
              filter == "bicubic" ? Interpolation::Bicubic : Interpolation::Bilinear,
              Numbers::from(json["mean"]),
              Numbers::from(json["std"]),
              nn::Unbox<std::vector<std::string>>::from(json["classes"])};
  });
  return recipe;
}

std::map<std::string, std::string> Recipe::extra_files() const {
  const char* filter = interpolation == Interpolation::Bicubic ? "bicubic" : "bilinear";
  return {{kRecipeFile, io::to_json(Dict{{"resize", resize},
                                         {"crop", crop},
                                         {"interpolation", filter},
                                         {"mean", mean},
                                         {"std", std},
                                         {"classes", classes}})}};
}

}  // namespace rush::vision
