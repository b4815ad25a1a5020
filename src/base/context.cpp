#include "base/context.h"

namespace rush {

Context& context() {
  thread_local Context current;
  return current;
}

}  // namespace rush
