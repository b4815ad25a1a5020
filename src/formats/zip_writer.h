#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

#include "base/output_file.h"

namespace rush::io {

/// Writes an uncompressed zip archive. Every size takes zip64's form, so large archives are no special case.
class ZipWriter {
 public:
  explicit ZipWriter(OutputFile& file) : file_(file) {}

  /// Adds a file whose contents are the parts, one after another.
  void add(std::string_view name, std::initializer_list<std::string_view> parts);
  /// Writes the directory, which ends the archive.
  void finish();

 private:
  OutputFile& file_;
  std::string directory_;
  uint64_t count_ = 0;
};

}  // namespace rush::io
