#pragma once

#include <string>
#include <string_view>

#include "base/function_ref.h"

namespace rush::io {

/// The containers that something here can read.
enum class FileKind { Zip, Npy, Safetensors, LegacyCheckpoint, ShardIndex, Other };

/// Recognises a file by its content.
FileKind kind_of(std::string_view file);

/// Throws a FileError that says what the file is in place of `wanted`, such as "a model", and what to do about it.
[[noreturn]] void refuse_file(std::string_view file, std::string_view wanted);

/// Runs a reader, and puts `path` before the message of any error. A plain Error, such as Value's for the wrong kind,
/// can only come from the file's contents, so it becomes a FileError.
void reading_file(const std::string& path, FunctionRef<void()> read);

}  // namespace rush::io
