#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ir/instance.h"

namespace rush::ir {

struct NamedModule {
  std::string path;  ///< Dotted, and empty for the root.
  const Instance* module;
};

/// The module that `value` holds, or null.
Instance* as_module(const Value& value);

/// `root` and the modules below it, parents first. One that has several paths is listed under the first.
std::vector<NamedModule> module_tree(const Instance& root);

/// "a.b" from "a" and "b". Either may be empty.
std::string join_path(std::string_view parent, std::string_view child);

}  // namespace rush::ir
