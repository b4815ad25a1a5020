#include "base/shared_library.h"

#include <dlfcn.h>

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

}  // namespace rush
