#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include "base/check.h"

namespace rush::io {

static_assert(std::endian::native == std::endian::little, "the formats' numbers are read and written as they lie");

/// Reads little-endian numbers and runs of bytes in turn. Reading past the end throws a FileError that names `what`.
class Cursor {
 public:
  Cursor(std::string_view bytes, std::string_view what) : bytes_(bytes), what_(what) {}

  uint64_t position() const { return position_; }
  std::string_view rest() const { return bytes_.substr(position_); }

  std::string_view take(uint64_t count) {
    check<FileError>(count <= bytes_.size() - position_,
                     "{} is cut short or damaged: {} bytes are needed at offset {}, but the data ends at {}", what_,
                     count, position_, bytes_.size());
    position_ += count;
    return bytes_.substr(position_ - count, count);
  }
  Cursor& skip(uint64_t count) {
    take(count);
    return *this;
  }
  template <typename T>
  T read() {
    T number;
    std::memcpy(&number, take(sizeof(T)).data(), sizeof(T));
    return number;
  }
  /// Takes bytes that follow their count, which is a `T`.
  template <typename T>
  std::string_view take_counted() {
    return take(read<T>());
  }

 private:
  std::string_view bytes_;
  std::string_view what_;
  uint64_t position_ = 0;
};

/// The bytes of the numbers, each little-endian and as wide as its type.
template <typename... Numbers>
std::string pack(Numbers... numbers) {
  std::string bytes;
  (bytes.append(reinterpret_cast<const char*>(&numbers), sizeof(numbers)), ...);
  return bytes;
}

}  // namespace rush::io
