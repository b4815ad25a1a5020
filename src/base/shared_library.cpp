#include "base/shared_library.h"

#include <dlfcn.h>
#include <link.h>

#include <filesystem>

#include "base/check.h"

namespace rush {

void* find_function(const char* library, const char* name) {
  if (void* linked = dlsym(RTLD_DEFAULT, name)) return linked;
  void* loaded = dlopen(library, RTLD_NOW | RTLD_LOCAL);
  void* function = loaded != nullptr ? dlsym(loaded, name) : nullptr;
  if (function == nullptr)
    fail<UnsupportedError>("it needs the library {}, which can't be loaded: {}", library, dlerror());
  return function;
}

std::string folder_of_this_code() {
  Dl_info info;
  link_map* object = nullptr;
  dladdr1(reinterpret_cast<void*>(&folder_of_this_code), &info, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP);
  const bool is_program = object == nullptr || object->l_name[0] == '\0';
  std::error_code ignored;
  return std::filesystem::canonical(is_program ? "/proc/self/exe" : object->l_name, ignored).parent_path();
}

}  // namespace rush
