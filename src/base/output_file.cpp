#include "base/output_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <system_error>
#include <utility>

#include "base/check.h"

namespace rush {
namespace {

void check_system(bool succeeded) {
  if (!succeeded) fail<FileError>("it can't be written: {}", std::generic_category().message(errno));
}

}  // namespace

OutputFile::OutputFile(std::string path) : path_(std::move(path)) {
  // Not mkstemp, whose files are private whatever the umask says.
  for (int attempt = 0; file_ < 0; ++attempt) {
    temporary_ = fmt::format("{}.{}-{}.tmp", path_, getpid(), attempt);
    file_ = open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    check_system(file_ >= 0 || errno == EEXIST);
  }
}

OutputFile::~OutputFile() {
  close(file_);
  if (!committed_) unlink(temporary_.c_str());
}

void OutputFile::write(std::string_view bytes) {
  size_ += bytes.size();
  while (!bytes.empty()) {
    const ssize_t written = ::write(file_, bytes.data(), bytes.size());
    check_system(written >= 0 || errno == EINTR);
    if (written > 0) bytes.remove_prefix(written);
  }
}

void OutputFile::commit() {
  check_system(fsync(file_) == 0 && std::rename(temporary_.c_str(), path_.c_str()) == 0);
  committed_ = true;
}

}  // namespace rush
