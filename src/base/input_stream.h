#pragma once

#include <iosfwd>
#include <span>

#include "base/function_ref.h"
#include "base/mapped_file.h"

// The contents of files that can't be mapped.

namespace rush {

/// What errors call them, in place of a path.
constexpr const char* kBytesName = "<bytes>";
constexpr const char* kStreamName = "<stream>";

Bytes copy_bytes(std::span<const std::byte> bytes);

/// Calls `read` until it returns 0. It fills a part of the space that it is given, and says how many bytes that is.
Bytes read_to_end(FunctionRef<int64_t(std::span<std::byte> space)> read);
/// From the stream's position on. It never seeks, so a pipe will do.
Bytes read_to_end(std::istream& stream);

}  // namespace rush
