#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/check.h"
#include "rushlight/script/host.h"

namespace rush::scripting::staged {

/// An attribute of every instance of a Python class.
using AttributeKey = std::pair<const Entity*, std::string>;

/// Why some code doesn't compile. It gathers its place and the calls that led there as it leaves each function.
class Fault : public Error {
 public:
  explicit Fault(std::string message) : Error(std::move(message)) {}

  bool unsupported = false;        ///< The code is good Python.
  bool wants_constant = false;     ///< It might compile if a loop around it were unrolled.
  bool located = false;            ///< The message shows the source by now.
  std::vector<std::string> notes;  ///< To follow the source.
  /// The plain attributes that conditions on the way read, nearest first. One's value may rule the code out.
  std::vector<AttributeKey> suspects;

  /// Adds the file, the line and the source of `span`, which lies in `text`, with a caret. Then adds the notes.
  void locate(std::string_view file, std::string_view text, std::string_view span);
};

/// Thrown after adding to the Decisions, to compile everything again in their light.
struct Reconsider {};

/// Throws a Fault for Python that can't be scripted, which `what` names.
[[noreturn]] void unsupported(std::string_view what, std::string_view advice = {});

}  // namespace rush::scripting::staged
