#pragma once

#include <cstdint>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/mapped_file.h"

namespace rush::io {

/// A zip or zip64 archive in memory. Any thread may read from it.
class ZipReader {
 public:
  struct Entry {
    std::string_view name;
    uint16_t flags;
    uint16_t method;
    uint32_t checksum;
    uint64_t packed_size;
    uint64_t size;
    uint64_t header_offset;
  };

  explicit ZipReader(Bytes file);

  /// The files in the order of the archive, without its folders.
  const std::vector<Entry>& entries() const { return entries_; }
  /// Null if there is no such file.
  const Entry* find(std::string_view name) const;

  /// The contents, after a test of their checksum. A stored entry isn't copied.
  Bytes read(const Entry& entry) const;
  /// The same without the test for a stored entry, so that none of its pages is touched.
  Bytes map(const Entry& entry) const;

  /// Tests the checksums that `map` doesn't, and keeps no page of a mapped file in memory for it. So nothing may have
  /// been written to those pages.
  void verify() const;

 private:
  Bytes packed(const Entry& entry) const;

  Bytes file_;
  std::vector<Entry> entries_;
  std::unordered_map<std::string_view, size_t> positions_;
};

}  // namespace rush::io
