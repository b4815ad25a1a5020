#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "tensordict/item.h"

// The layout of a mapped folder.

namespace rush::tensordict {

inline constexpr std::string_view kMeta = "meta.json";
/// The folder within a tensorclass's that has its fields.
inline constexpr std::string_view kFields = "_tensordict";

/// A key with `%XX` for the characters that some file system refuses.
std::string file_name(std::string_view key);

/// Maps what a folder holds, whichever of Python tensordict's classes wrote it.
Item read_folder(const std::filesystem::path& folder);

}  // namespace rush::tensordict
