#include "base/output_folder.h"

#include <fcntl.h>

#include <cerrno>
#include <cstdio>
#include <random>

#include "base/check.h"
#include "base/file_system.h"

namespace rush {

OutputFolder::OutputFolder(const std::filesystem::path& path)
    : path_(std::filesystem::weakly_canonical(std::filesystem::absolute(path))) {
  check_file_name(path);
  if (!path_.has_filename()) path_ = path_.parent_path();
  draft_ = fmt::format("{}.{:08x}.partial", path_.string(), std::random_device()());
  std::filesystem::create_directories(draft_);
  if (!std::filesystem::exists(path_)) return;
  // A replacement is private until it gets the earlier folder's permissions.
  using std::filesystem::perms;
  std::error_code has_no_modes;
  permissions(draft_, perms::group_all | perms::others_all, std::filesystem::perm_options::remove, has_no_modes);
}

OutputFolder::~OutputFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(draft_, ignored);
}

void OutputFolder::commit() {
  for (const auto& entry : std::filesystem::recursive_directory_iterator(draft_))
    copy_permissions(path_ / entry.path().lexically_relative(draft_), entry.path());
  copy_permissions(path_, draft_);

  if (!std::filesystem::exists(path_) || std::filesystem::is_empty(path_)) {
    std::filesystem::rename(draft_, path_);
  } else if (renameat2(AT_FDCWD, draft_.c_str(), AT_FDCWD, path_.c_str(), RENAME_EXCHANGE) != 0) {
    fail<FileError>("the folder that is there can't be swapped for the new one: {}. Remove it, or choose another",
                    std::generic_category().message(errno));
  }
  sync_folder_of(path_);
}

}  // namespace rush
