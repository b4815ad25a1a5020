#pragma once

#include <exception>
#include <string>
#include <string_view>
#include <utility>

#include "rushlight/base/standard.h"

namespace rush {

/// The base of everything that Rushlight throws. Thrown as itself, it reports a bad argument, shape or dtype.
class Error : public std::exception {
 public:
  explicit Error(std::string message) : message_(std::move(message)) {}

  const char* what() const noexcept override { return message_.c_str(); }

  /// Puts `subject` and a colon before the message, to say what failed.
  void name_subject(std::string_view subject);
  /// Adds an indented line below the message, to say where it failed.
  void add_note(std::string_view note);

 private:
  std::string message_;
};

/// A file is missing, damaged or not of the expected kind.
class FileError : public Error {
 public:
  using Error::Error;
};

/// The request is valid in PyTorch, but Rushlight does not implement it.
class UnsupportedError : public Error {
 public:
  using Error::Error;
};

/// The model's own code raised an exception or failed an assertion.
class ModelError : public Error {
 public:
  using Error::Error;
};

}  // namespace rush
