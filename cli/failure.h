#pragma once

#include <fmt/format.h>

#include <utility>

#include "rushlight/base/error.h"

namespace rush::cli {

/// The command line is wrong whatever the model. It gives exit status 2, where other errors give 1.
class UsageError : public Error {
 public:
  using Error::Error;
};

template <typename Kind = Error, typename... Args>
[[noreturn]] void fail(fmt::format_string<Args...> message, Args&&... args) {
  throw Kind(fmt::format(message, std::forward<Args>(args)...));
}

}  // namespace rush::cli
