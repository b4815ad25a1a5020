#include "base/output_file.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <optional>
#include <system_error>

#include "base/check.h"
#include "base/file_system.h"

namespace rush {
namespace {

void check_system(bool succeeded) {
  if (!succeeded) fail<FileError>("it can't be written: {}", std::generic_category().message(errno));
}

/// The name that a chain of symbolic links ends at, which needn't exist. There is none if the chain passes through
/// /proc, as that of /dev/stdout does: such a link stands for a file that is open, whatever its name is now.
std::optional<std::filesystem::path> final_name(std::filesystem::path path) {
  constexpr int kMostLinks = 40;  // As in the kernel.
  for (int links = 0; links <= kMostLinks; ++links) {
    std::error_code not_a_link;
    const std::filesystem::path target = std::filesystem::read_symlink(path, not_a_link);
    if (not_a_link) return path;
    struct statfs system = {};
    if (statfs((path.parent_path() / ".").c_str(), &system) == 0 && system.f_type == PROC_SUPER_MAGIC) break;
    path = path.parent_path() / target;
  }
  return std::nullopt;
}

/// Like `write`, but a pipe that has lost its reader gives an error, and no signal that would end the process.
ssize_t write_without_signal(int file, std::string_view bytes) {
  sigset_t broken_pipe;
  sigset_t before;
  sigemptyset(&broken_pipe);
  sigaddset(&broken_pipe, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &broken_pipe, &before);
  const ssize_t written = write(file, bytes.data(), bytes.size());
  const int cause = errno;
  constexpr timespec kAtOnce = {};
  if (written < std::ssize(bytes) && sigismember(&before, SIGPIPE) == 0) sigtimedwait(&broken_pipe, nullptr, &kAtOnce);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  errno = cause;
  return written;
}

}  // namespace

OutputFile::OutputFile(const std::string& path) {
  check_file_name(path);
  struct stat status = {};
  const bool exists = stat(path.c_str(), &status) == 0;
  check_system(exists || errno == ENOENT);
  const std::optional<std::filesystem::path> name = final_name(path);
  if (!name || (exists && !S_ISREG(status.st_mode))) {
    file_ = open(path.c_str(), O_WRONLY | O_TRUNC | O_NOCTTY | O_CLOEXEC);
    check_system(file_ >= 0);
    return;
  }

  // A rename asks only the folder, and would replace a file that is read-only.
  check_system(!exists || faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) == 0);
  path_ = *name;
  constexpr size_t kLongestStem = 200;  // It leaves room for the suffix in a name of 255 bytes.
  const std::string stem = name->parent_path() / name->filename().string().substr(0, kLongestStem);
  for (int attempt = 0; file_ < 0; ++attempt) {
    temporary_ = fmt::format("{}.{}-{}.tmp", stem, getpid(), attempt);
    // A replacement is private until it gets the earlier file's permissions. A new file follows the umask.
    file_ = open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, exists ? 0600 : 0666);
    check_system(file_ >= 0 || errno == EEXIST);
  }
}

OutputFile::~OutputFile() {
  close(file_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void OutputFile::write(std::string_view bytes) {
  size_ += bytes.size();
  while (!bytes.empty()) {
    const ssize_t written =
        temporary_.empty() ? write_without_signal(file_, bytes) : ::write(file_, bytes.data(), bytes.size());
    check_system(written >= 0 || errno == EINTR);
    if (written > 0) bytes.remove_prefix(written);
  }
}

void OutputFile::commit() {
  if (temporary_.empty()) {
    check_system(fsync(file_) == 0 || errno == EINVAL || errno == EROFS);  // A pipe has nothing to flush.
    return;
  }
  copy_permissions(path_, temporary_);
  check_system(fsync(file_) == 0 && std::rename(temporary_.c_str(), path_.c_str()) == 0);
  temporary_.clear();
  sync_folder_of(path_);
}

}  // namespace rush
