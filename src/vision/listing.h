#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "rushlight/vision/image_folder.h"

namespace rush::vision {

/// Ends an error about the folder for validation.
constexpr std::string_view kWithoutValidation = ". To do without it, give only the folder for training";

/// What a folder of images holds. Everything in it is in one of the three members, itself or with a folder above it.
struct Listing {
  using Classes = std::map<std::string, std::vector<std::filesystem::path>>;

  Classes training;
  /// Empty unless the folder is split, and has a part for validation.
  Classes validation;
  std::vector<ImageFolder::Skipped> skipped;
};

Listing list_images(const std::filesystem::path& folder);

}  // namespace rush::vision
