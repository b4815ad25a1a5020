#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace rush {

/// A file that appears whole or not at all. It is written under a temporary name beside `path`, and removed again
/// unless `commit` is reached. Errors leave it to the caller to name the file.
class OutputFile {
 public:
  explicit OutputFile(std::string path);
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
  std::string temporary_;
  int file_ = -1;
  uint64_t size_ = 0;
  bool committed_ = false;
};

}  // namespace rush
