#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "program/source/builder.h"

// A tensor subclass that wraps other tensors, such as a weight of torchao's, is loaded as a module that holds them.

namespace rush::archive::exported {

/// Where a graph's value is such a subclass.
struct Subclass {
  /// The one that is its attribute `name`, if that is one.
  std::optional<Subclass> inner(const std::string& name) const;

  /// Nodes that give its real numbers, for the weight of an operator that export left whole. Throws unless the
  /// subclass is known to mean no more than those.
  ir::Register as_weight(scripting::Builder& builder, ir::Register holder, std::string_view operator_name) const;

  std::string path;
  Dict attributes;  ///< As the pickle gave them.
};

using Subclasses = std::map<ir::Register, Subclass>;

}  // namespace rush::archive::exported
