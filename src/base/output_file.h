#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace rush {

/// A file that appears whole or not at all. It is written under a temporary name, and removed again unless `commit` is
/// reached. It takes the permissions of the file that it replaces, and a symbolic link to that stays a link. A pipe or
/// a device is written to directly. Errors leave it to the caller to name the file.
class OutputFile {
 public:
  explicit OutputFile(const std::string& path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  void write(std::string_view bytes);
  /// How many bytes have been written.
  uint64_t size() const { return size_; }
  /// Flushes the file to the disk, and puts it in the place of any earlier one.
  void commit();

 private:
  std::string path_;
  std::string temporary_;  // Empty if there is none to rename or to remove.
  int file_ = -1;
  uint64_t size_ = 0;
};

}  // namespace rush
