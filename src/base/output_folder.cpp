#include "base/output_folder.h"

#include <fcntl.h>

#include <cerrno>
#include <cstdio>
#include <random>

#include "base/check.h"

namespace rush {

OutputFolder::OutputFolder(const std::filesystem::path& path)
    : path_(std::filesystem::weakly_canonical(std::filesystem::absolute(path))) {
  if (!path_.has_filename()) path_ = path_.parent_path();
  draft_ = fmt::format("{}.{:08x}.partial", path_.string(), std::random_device()());
  std::filesystem::create_directories(draft_);
}

OutputFolder::~OutputFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(draft_, ignored);
}

void OutputFolder::commit() {
  if (!std::filesystem::exists(path_) || std::filesystem::is_empty(path_))
    return std::filesystem::rename(draft_, path_);
  if (renameat2(AT_FDCWD, draft_.c_str(), AT_FDCWD, path_.c_str(), RENAME_EXCHANGE) == 0) return;
  fail<FileError>("the folder that is there can't be swapped for the new one: {}. Remove it, or choose another",
                  std::generic_category().message(errno));
}

}  // namespace rush
