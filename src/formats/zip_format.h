#pragma once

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

}  // namespace rush::io::zip
