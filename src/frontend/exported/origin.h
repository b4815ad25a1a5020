#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "rushlight/core/value.h"

// Where a node came from, as its metadata tells. All of it is optional, and what can't be read is left out.

namespace rush::archive::exported {

struct ModuleCall {
  std::string_view key;   ///< Differs between the calls of one module.
  std::string_view path;  ///< Dotted, and empty for the root.
  std::string_view class_name;
};

/// The modules that were being called, outermost first.
std::vector<ModuleCall> module_stack(const Value& node);

struct SourceLine {
  std::string_view file;
  int line = 0;
};

/// The line of Python in the outermost `forward`.
SourceLine source_line(const Value& node);

/// The Python file that most of a graph's nodes came from, which is that of the model's `forward`.
std::string source_file(const Value& graph);

}  // namespace rush::archive::exported
