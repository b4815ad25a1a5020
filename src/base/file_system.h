#pragma once

#include <filesystem>
#include <string>

// What opening a file, or replacing a file or a folder by a rename, needs from the file system.

namespace rush {

/// Throws for a name with a NUL in it, which the system would cut short there.
void check_file_name(const std::string& path);

/// Gives `replacement` the mode, the access control list and, where that is allowed, the owner and group of `original`.
/// It does nothing if they aren't both files or both folders, and never grants more than the original did.
void copy_permissions(const std::filesystem::path& original, const std::filesystem::path& replacement);

/// Flushes the folder that holds `path`, so that a rename to it survives a loss of power.
void sync_folder_of(const std::filesystem::path& path);

}  // namespace rush
