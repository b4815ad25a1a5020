#pragma once

#include <exception>
#include <sstream>
#include <stdexcept>
#include <string>
#include <utility>

// libtorch's exceptions, and the macros that throw them.

namespace rush::libtorch {

class Error : public std::exception {
 public:
  explicit Error(std::string message) : message_(std::move(message)) {}

  const std::string& msg() const { return message_; }
  const char* what() const noexcept override { return message_.c_str(); }
  const char* what_without_backtrace() const noexcept { return what(); }

 private:
  std::string message_;
};

struct IndexError : Error {
  using Error::Error;
};
struct ValueError : Error {
  using Error::Error;
};
struct TypeError : Error {
  using Error::Error;
};
/// libtorch could do it, and Rushlight can't.
struct NotImplementedError : Error {
  using Error::Error;
};

namespace jit {
/// The model's own code raised an exception. As in libtorch, it is no `Error`.
struct JITException : std::runtime_error {
  using runtime_error::runtime_error;
};
/// A module has no such attribute.
struct ObjectAttributeError : std::runtime_error {
  using runtime_error::runtime_error;
};
}  // namespace jit

/// The parts, printed one after another.
template <typename... Parts>
std::string str(const Parts&... parts) {
  std::ostringstream text;
  static_cast<void>((text << ... << parts));
  return text.str();
}

namespace detail {

template <typename... Parts>
std::string failure(const char* condition, const Parts&... parts) {
  return sizeof...(parts) > 0 ? str(parts...) : str("Expected ", condition, " to be true, but got false.");
}

void warn(const std::string& message);

}  // namespace detail
}  // namespace rush::libtorch

#define RUSH_TORCH_CHECK(Kind, condition, ...)                                                                    \
  do {                                                                                                            \
    if (!(condition)) throw ::rush::libtorch::Kind(::rush::libtorch::detail::failure(#condition, ##__VA_ARGS__)); \
  } while (false)
#define TORCH_CHECK(condition, ...) RUSH_TORCH_CHECK(Error, condition, ##__VA_ARGS__)
#define TORCH_CHECK_INDEX(condition, ...) RUSH_TORCH_CHECK(IndexError, condition, ##__VA_ARGS__)
#define TORCH_CHECK_VALUE(condition, ...) RUSH_TORCH_CHECK(ValueError, condition, ##__VA_ARGS__)
#define TORCH_CHECK_TYPE(condition, ...) RUSH_TORCH_CHECK(TypeError, condition, ##__VA_ARGS__)
#define TORCH_INTERNAL_ASSERT TORCH_CHECK
#define AT_ASSERT TORCH_CHECK
#define AT_ERROR(...) throw ::rush::libtorch::Error(::rush::libtorch::str(__VA_ARGS__))
#define TORCH_WARN(...) ::rush::libtorch::detail::warn(::rush::libtorch::str(__VA_ARGS__))
