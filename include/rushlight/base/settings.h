#pragma once

#include <functional>
#include <string_view>

namespace rush {

/// The threads of hand-written modules and of optimizers. A loaded model has its own. The default is every core.
void set_num_threads(int threads);
int get_num_threads();

/// Where warnings go, from any thread. By default, and given null, they are printed on stderr.
void set_warning_handler(std::function<void(std::string_view message)> handler);

}  // namespace rush
