#include "vision/listing.h"

#include <algorithm>
#include <sstream>

#include "base/ascii.h"
#include "base/check.h"

namespace rush::vision {
namespace {

namespace fs = std::filesystem;

enum class Part { None, Training, Validation, Test };

/// The part of a data set that a word of the folder's name stands for, as in `val`, `Training` or `seg_test`.
Part part_named(const fs::path& folder) {
  constexpr std::pair<std::string_view, Part> kWords[] = {
      {"train", Part::Training},        {"training", Part::Training},
      {"val", Part::Validation},        {"valid", Part::Validation},
      {"validation", Part::Validation}, {"dev", Part::Validation},
      {"eval", Part::Validation},       {"test", Part::Test},
      {"testing", Part::Test}};
  std::string name = folder.filename();
  for (char& c : name) c = is_upper(c) ? c - 'A' + 'a' : is_lower(c) ? c : ' ';
  std::istringstream words(name);
  for (std::string word; words >> word;) {
    for (const auto& [known, part] : kWords) {
      if (word == known) return part;
    }
  }
  return Part::None;
}

/// Such as the "._" files that macOS leaves, or its archives' "__MACOSX".
bool is_hidden(const fs::path& path) {
  return path.filename().string().starts_with('.') || path.filename() == "__MACOSX";
}

bool is_folder(const fs::path& path) {
  std::error_code unreadable;
  return fs::is_directory(path, unreadable);
}

std::vector<fs::path> sorted_entries(const fs::path& folder) {
  std::error_code problem;
  std::vector<fs::path> entries(fs::directory_iterator(folder, problem), {});
  check<FileError>(!problem, "{} can't be listed: {}", folder.string(), problem.message());
  std::ranges::sort(entries);
  return entries;
}

std::vector<fs::path> visible_folders(const fs::path& folder) {
  std::vector<fs::path> folders = sorted_entries(folder);
  std::erase_if(folders, [](const fs::path& path) { return is_hidden(path) || !is_folder(path); });
  return folders;
}

/// Whether its folders are parts of a data set, and not classes. One name can't tell, as vehicles include trains.
bool is_split(const fs::path& folder) {
  const std::vector<fs::path> folders = visible_folders(folder);
  const auto count = [&](Part part) { return std::ranges::count(folders, part, part_named); };
  const int parts = (count(Part::Training) > 0) + (count(Part::Validation) > 0) + (count(Part::Test) > 0);
  if (count(Part::None) == 0) return parts > 1 || count(Part::Training) == 1;
  return parts > 1 && std::ranges::any_of(folders, [](const fs::path& path) {
           return part_named(path) == Part::Training && visible_folders(path).size() > 1;
         });
}

class Lister {
 public:
  Listing list(const fs::path& folder) && {
    if (!is_split(folder)) {
      listing_.training = classes_in(folder);
      return std::move(listing_);
    }
    open_.push_back(folder);
    const std::vector<fs::path> parts = folders_in(folder);
    const int64_t candidates = std::ranges::count(parts, Part::Training, part_named);
    check<FileError>(
        candidates == 1,
        "{} is split into parts, and {} of them are named for training. Give the folder of the one to train on",
        folder.string(), candidates);
    for (const fs::path& path : parts) {
      if (const Part part = part_named(path); part == Part::Training) {
        listing_.training = classes_in(path);
      } else if (part == Part::Validation && listing_.validation.empty()) {
        listing_.validation = classes_in(path, kWithoutValidation);
      } else {
        skip(path, "not the folder for training or the one for validation");
      }
    }
    return std::move(listing_);
  }

 private:
  void skip(const fs::path& path, const char* reason) { listing_.skipped.push_back({path, reason}); }

  std::vector<fs::path> entries_in(const fs::path& folder) {
    std::vector<fs::path> entries;
    for (const fs::path& path : sorted_entries(folder))
      is_hidden(path) ? skip(path, "hidden") : entries.push_back(path);
    return entries;
  }

  std::vector<fs::path> folders_in(const fs::path& folder) {
    std::vector<fs::path> folders;
    for (const fs::path& path : entries_in(folder))
      is_folder(path) ? folders.push_back(path) : skip(path, "not in a class's folder");
    return folders;
  }

  Listing::Classes classes_in(const fs::path& folder, std::string_view advice = "") {
    Listing::Classes classes;
    open_.push_back(folder);
    for (const fs::path& path : folders_in(folder)) {
      std::vector<fs::path> images;
      find_images(path, images);
      if (images.empty()) {
        skip(path, "not a class, as it holds no image to read");
      } else {
        classes.emplace(path.filename(), std::move(images));
      }
    }
    open_.pop_back();
    check<FileError>(!classes.empty(),
                     "{} must have one folder of PNG, JPEG or WebP images for each class, but has none{}",
                     folder.string(), advice);
    return classes;
  }

  void find_images(const fs::path& folder, std::vector<fs::path>& images) {
    if (std::ranges::any_of(open_, [&](const fs::path& outer) { return fs::equivalent(outer, folder); }))
      return skip(folder, "a link to a folder that it lies in");
    open_.push_back(folder);
    for (const fs::path& path : entries_in(folder)) {
      if (is_folder(path)) {
        find_images(path, images);
      } else if (has_image_extension(path)) {
        images.push_back(path);
      } else {
        skip(path, "not named as a PNG, JPEG or WebP image");
      }
    }
    open_.pop_back();
  }

  Listing listing_;
  std::vector<fs::path> open_;  // The folders that are being listed, outermost first.
};

}  // namespace

Listing list_images(const fs::path& folder) try {
  return Lister().list(folder);
} catch (const fs::filesystem_error& error) {
  fail<FileError>("{} can't be listed: {}", folder.string(), error.code().message());
}

}  // namespace rush::vision
