#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace rush {

/// A stretch of writable memory, with a share in the mapping or the allocation that it lies in.
class Bytes {
 public:
  Bytes(std::shared_ptr<std::byte> data, int64_t size) : data_(std::move(data)), size_(size) {}

  /// Uninitialised bytes, aligned for any dtype.
  static Bytes allocate(int64_t size);
  static Bytes copy_of(std::string_view bytes);

  std::byte* data() const { return data_.get(); }
  int64_t size() const { return size_; }
  const std::shared_ptr<std::byte>& owner() const { return data_; }
  std::string_view view() const { return {reinterpret_cast<const char*>(data()), static_cast<size_t>(size_)}; }

  /// A part of the same memory. Throws a FileError that names `what` if it would reach outside.
  Bytes slice(uint64_t offset, uint64_t size, std::string_view what) const;

 private:
  std::shared_ptr<std::byte> data_;
  int64_t size_;
};

/// Maps a file copy-on-write: pages are read when first touched, and writes never reach the file. Errors leave it to
/// the caller to name the file.
Bytes map_file(const std::string& path);
/// Maps it so that writes do reach the file, unless the file is read-only. Then they stay in this process.
Bytes map_file_shared(const std::string& path);
/// Zeroed memory that a forked process shares.
Bytes map_shared_memory(int64_t size);

/// Takes the whole pages among `bytes` out of the process's memory if `owner` is a mapping, from which they come back
/// when they are next read. They must not have been written to.
void drop_pages(const std::shared_ptr<const void>& owner, std::span<std::byte> bytes);

/// Brings all the pages in now.
void touch_pages(const Bytes& bytes);

}  // namespace rush
