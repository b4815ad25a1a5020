#pragma once

#include <string>
#include <string_view>

#include "formats/pickler.h"
#include "formats/zip_writer.h"

namespace rush::io {

/// Writes the zip container that `TorchArchive` reads. Nothing appears at `path` until `commit`.
class TorchArchiveWriter {
 public:
  explicit TorchArchiveWriter(const std::string& path) : file_(path), zip_(file_) {}

  void add(std::string_view record, std::string_view contents);
  /// Adds `name`.pkl, with its storages in the folder `name`.
  void add(const std::string& name, const Pickle& pickle);
  void commit(int64_t version);

 private:
  OutputFile file_;
  ZipWriter zip_;
};

}  // namespace rush::io
