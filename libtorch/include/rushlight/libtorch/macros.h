#pragma once

#include <iostream>
#include <sstream>

#include "rushlight/libtorch/scalar.h"

// libtorch's macros for logging, for checks that take a stream, and for choosing code by dtype.

namespace rush::libtorch::detail {

enum class Severity { kINFO, kWARNING, kERROR, kFATAL };

/// Collects a message. At the end of the statement a warning or an error is printed, and a fatal one is thrown.
class LogMessage {
 public:
  explicit LogMessage(Severity severity) : severity_(severity) {}
  LogMessage(const LogMessage&) = delete;
  LogMessage& operator=(const LogMessage&) = delete;
  ~LogMessage() noexcept(false) {  // NOLINT(bugprone-exception-escape)
    if (severity_ == Severity::kFATAL) throw Error(text_.str());
    if (severity_ != Severity::kINFO) std::cerr << text_.str() << '\n';
  }

  std::ostream& stream() { return text_; }

 private:
  Severity severity_;
  std::ostringstream text_;
};

}  // namespace rush::libtorch::detail

#define RUSH_TORCH_LOG(severity) \
  ::rush::libtorch::detail::LogMessage(::rush::libtorch::detail::Severity::severity).stream()
#define RUSH_TORCH_REQUIRE(condition) \
  if (condition) {                    \
  } else                              \
    RUSH_TORCH_LOG(kFATAL) << "Check failed: " #condition " "

// A program may have these from glog.
#ifndef LOG
#define LOG(severity) RUSH_TORCH_LOG(k##severity)
#endif
#ifndef CHECK
#define CHECK(condition) RUSH_TORCH_REQUIRE(condition)
#endif

#define TORCH_CHECK_EQ(a, b) RUSH_TORCH_REQUIRE((a) == (b))
#define TORCH_CHECK_NE(a, b) RUSH_TORCH_REQUIRE((a) != (b))
#define TORCH_CHECK_LT(a, b) RUSH_TORCH_REQUIRE((a) < (b))
#define TORCH_CHECK_LE(a, b) RUSH_TORCH_REQUIRE((a) <= (b))
#define TORCH_CHECK_GT(a, b) RUSH_TORCH_REQUIRE((a) > (b))
#define TORCH_CHECK_GE(a, b) RUSH_TORCH_REQUIRE((a) >= (b))

#define RUSH_TORCH_CASE(T, ...)                           \
  case ::rush::libtorch::CppTypeToScalarType<T>::value: { \
    using scalar_t [[maybe_unused]] = T;                  \
    return __VA_ARGS__();                                 \
  }
#define RUSH_TORCH_FLOATING_CASES(...) RUSH_TORCH_CASE(float, __VA_ARGS__) RUSH_TORCH_CASE(double, __VA_ARGS__)
#define RUSH_TORCH_INTEGRAL_CASES(...)  \
  RUSH_TORCH_CASE(uint8_t, __VA_ARGS__) \
  RUSH_TORCH_CASE(int8_t, __VA_ARGS__)  \
  RUSH_TORCH_CASE(int16_t, __VA_ARGS__) RUSH_TORCH_CASE(int, __VA_ARGS__) RUSH_TORCH_CASE(int64_t, __VA_ARGS__)
#define RUSH_TORCH_DISPATCH(type, name, ...)                                    \
  [&] {                                                                         \
    switch (const ::rush::libtorch::ScalarType rush_type = (type); rush_type) { \
      __VA_ARGS__                                                               \
      default:                                                                  \
        AT_ERROR(name, " is not implemented for ", rush_type);                  \
    }                                                                           \
  }()

/// Each calls a lambda, in which `scalar_t` is the C++ type of that dtype.
#define AT_DISPATCH_FLOATING_TYPES(type, name, ...) \
  RUSH_TORCH_DISPATCH(type, name, RUSH_TORCH_FLOATING_CASES(__VA_ARGS__))
#define AT_DISPATCH_INTEGRAL_TYPES(type, name, ...) \
  RUSH_TORCH_DISPATCH(type, name, RUSH_TORCH_INTEGRAL_CASES(__VA_ARGS__))
#define AT_DISPATCH_ALL_TYPES(type, name, ...) \
  RUSH_TORCH_DISPATCH(type, name, RUSH_TORCH_FLOATING_CASES(__VA_ARGS__) RUSH_TORCH_INTEGRAL_CASES(__VA_ARGS__))
