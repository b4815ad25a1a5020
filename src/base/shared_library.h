#pragma once

#include <string>

namespace rush {

/// A function of a library that the program needn't be linked with. If the process doesn't have the function yet, the
/// library is loaded, and stays loaded. Throws an UnsupportedError with the loader's reason if that fails.
void* find_function(const char* library, const char* name);

/// The folder of the program or the shared library that Rushlight is part of.
std::string folder_of_this_code();

}  // namespace rush
