#pragma once

#include <zlib.h>

#include <cstdint>
#include <string_view>

// What the reader and the writer share. The layouts are those of PKWARE's APPNOTE.

namespace rush::io::zip {

constexpr std::string_view kLocalHeader = "PK\3\4";
constexpr std::string_view kDirectoryEntry = "PK\1\2";
constexpr std::string_view kDirectoryEnd = "PK\5\6";
constexpr std::string_view kDirectoryEnd64 = "PK\6\6";
constexpr std::string_view kLocator64 = "PK\6\7";

constexpr uint16_t kStored = 0;
constexpr uint16_t kDeflated = 8;

/// A 32-bit field with this value stands for a 64-bit one in the extra field tagged `kExtra64`.
constexpr uint32_t kOverflow = 0xffffffff;
constexpr uint16_t kExtra64 = 1;

/// The CRC-32 of `bytes`, after bytes whose CRC-32 was `before`.
inline uint32_t checksum(std::string_view bytes, uint32_t before = 0) {
  return bytes.empty() ? before : crc32_z(before, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

}  // namespace rush::io::zip
