#pragma once

#include <bit>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "formats/pickle.h"
#include "formats/zip_reader.h"

namespace rush::io {

/// The zip container that `torch.save`, `torch.jit.save` and `torch.export.save` share. Its records lie in one folder
/// of any name, and are named here without it. Any thread may read from it.
class TorchArchive {
 public:
  /// Throws a FileError that names `wanted`, such as "a model", for a zip archive that isn't PyTorch's.
  TorchArchive(Bytes file, std::string_view wanted);

  /// Tests the checksums that `map` doesn't. Call it before anything is mapped.
  void verify() const { zip_.verify(); }

  bool has(std::string_view record) const { return find(record) != nullptr; }
  /// The names of the records in `folder` and below it, without `folder`, which ends in a slash.
  std::vector<std::string> list(std::string_view folder) const;

  /// A record of text or of a pickle, whose checksum is tested.
  Bytes read(std::string_view record) const;
  /// The records in `folder`, by the names that `list` gives.
  std::map<std::string, std::string> read_all(const std::string& folder) const;
  /// A record of any size, whose pages are left untouched if it can be mapped.
  Bytes map(std::string_view record) const;
  /// A vector over a record of raw elements.
  Tensor elements(std::string_view record, DType dtype) const;
  /// The value in `name`.pkl, whose storages are the records in the folder `name`.
  Value unpickle(const std::string& name, PickleClasses* classes = nullptr) const;

 private:
  const ZipReader::Entry* find(std::string_view record) const;
  const ZipReader::Entry& at(std::string_view record) const;

  ZipReader zip_;
  std::string root_;
  std::endian order_ = std::endian::little;
};

}  // namespace rush::io
