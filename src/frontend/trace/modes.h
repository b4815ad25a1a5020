// Which modules of a trace are in train mode.
#pragma once

#include <map>
#include <set>
#include <string>

namespace rush::tracing {

/// The `training` of some modules, by path.
using Flags = std::map<std::string, bool>;

/// The `training` of all modules, those that a trace has yet to meet among them.
struct Modes {
  bool usual = false;
  std::set<std::string> exceptions;

  static Modes of(const Flags& flags) {
    Modes modes{!flags.empty() && flags.begin()->second};
    for (const auto& [path, flag] : flags) {
      if (flag != modes.usual) modes.exceptions.insert(path);
    }
    return modes;
  }

  bool at(const std::string& path) const { return usual != exceptions.contains(path); }
  bool operator==(const Modes&) const = default;
};

}  // namespace rush::tracing
