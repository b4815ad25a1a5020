#pragma once

#include <functional>
#include <string_view>

#include "rushlight/base/standard.h"

namespace rush {

/// The most threads that hand-written modules and optimizers use. A loaded model has its own limit. The default is the
/// cores that the process may use, within its container's CPU quota and `OMP_NUM_THREADS`.
void set_num_threads(int threads);
int get_num_threads();

/// Where warnings go, from any thread. By default, and given null, they are printed on stderr.
void set_warning_handler(std::function<void(std::string_view message)> handler);

/// For a host with a global lock, such as Python's. Whenever a thread must wait for an edit, a call or a fork on
/// another, the library passes the waiting to `wrapper`, which should run it with that lock released, and must not
/// throw.
using WaitWrapper = void (*)(const std::function<void()>& wait);
void set_wait_wrapper(WaitWrapper wrapper);

}  // namespace rush
