#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "rushlight/core/value.h"

namespace rush {

/// Something with named attributes: a module, or an instance of a class that a model defines.
class Object {
 public:
  virtual ~Object() = default;

  /// The qualified name of its class.
  virtual const std::string& class_name() const = 0;
  virtual std::vector<std::string> attribute_names() const = 0;
  /// Throws if there is no such attribute.
  virtual Value attr(std::string_view name) const = 0;
  /// Whether it is a module, and so an `nn::Module`.
  virtual bool is_module() const { return false; }
  /// What it stands for where a model takes a dict, or None.
  virtual Value as_dict() const { return {}; }
};

}  // namespace rush
