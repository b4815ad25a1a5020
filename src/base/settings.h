#pragma once

#include "base/context.h"
#include "rushlight/base/settings.h"

namespace rush {

/// Lends `get_num_threads()` threads to a scope, unless it runs inside a model that has lent its own.
class SharedThreads {
 public:
  SharedThreads();

 private:
  ContextScope scope_;
};

void warn(std::string_view message);

}  // namespace rush
