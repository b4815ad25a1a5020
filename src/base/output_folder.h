#pragma once

#include <filesystem>

namespace rush {

/// A folder that appears whole or not at all. It is filled under a temporary name beside `path`, and removed again
/// unless `commit` is reached.
class OutputFolder {
 public:
  explicit OutputFolder(const std::filesystem::path& path);
  OutputFolder(const OutputFolder&) = delete;
  OutputFolder& operator=(const OutputFolder&) = delete;
  ~OutputFolder();

  /// Where to put the contents.
  const std::filesystem::path& draft() const { return draft_; }
  /// Swaps it with any earlier folder in one step. What it replaces passes its permissions on.
  void commit();

 private:
  std::filesystem::path path_;
  std::filesystem::path draft_;
};

}  // namespace rush
