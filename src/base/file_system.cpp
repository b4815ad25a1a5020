#include "base/file_system.h"

#include <fcntl.h>
#include <linux/limits.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cerrno>
#include <string>
#include <system_error>

#include "base/check.h"

namespace rush {
namespace {

/// Says whether the two now have the same list, or both none.
bool copy_access_list(const char* original, const char* replacement) {
  constexpr const char* kAccessList = "system.posix_acl_access";
  std::string list(XATTR_SIZE_MAX, '\0');
  const ssize_t size = getxattr(original, kAccessList, list.data(), list.size());
  if (size >= 0) return setxattr(replacement, kAccessList, list.data(), size, 0) == 0;
  // The replacement may have inherited one from its folder.
  return removexattr(replacement, kAccessList) == 0 || errno == ENODATA || errno == ENOTSUP;
}

}  // namespace

void check_file_name(const std::string& path) {
  check<FileError>(path.find('\0') == path.npos, "a file's name can't hold a NUL character");
}

void copy_permissions(const std::filesystem::path& original, const std::filesystem::path& replacement) {
  struct stat before = {};
  struct stat after = {};
  if (stat(original.c_str(), &before) != 0 || lstat(replacement.c_str(), &after) != 0) return;
  if ((before.st_mode & S_IFMT) != (after.st_mode & S_IFMT)) return;

  const char* name = replacement.c_str();
  const bool same_group = chown(name, before.st_uid, before.st_gid) == 0 ||
                          chown(name, after.st_uid, before.st_gid) == 0 || before.st_gid == after.st_gid;
  // Writing to a file clears its set-user-ID and set-group-ID bits, so replacing one does too.
  mode_t mode = before.st_mode & (S_ISDIR(before.st_mode) ? ALLPERMS : ACCESSPERMS);
  // Members of another group get only what everyone had.
  if (!same_group || !copy_access_list(original.c_str(), name)) mode &= ~S_IRWXG | (mode & S_IRWXO) << 3;
  chmod(name, mode);  // It fails on file systems that have no modes to keep, such as FAT.
}

void sync_folder_of(const std::filesystem::path& path) {
  const int folder = open(path.has_parent_path() ? path.parent_path().c_str() : ".", O_RDONLY | O_CLOEXEC);
  if (folder < 0) return;  // One may be allowed to write to a folder but not to read it.
  const int cause = fsync(folder) == 0 ? 0 : errno;
  close(folder);
  check<FileError>(cause == 0 || cause == EINVAL || cause == ENOTSUP,
                   "it was written, but its folder can't be flushed to the disk: {}",
                   std::generic_category().message(cause));
}

}  // namespace rush
