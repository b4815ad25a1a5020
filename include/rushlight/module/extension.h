#pragma once

#include <memory>
#include <string>

#include "rushlight/module/module.h"

namespace rush::nn {

/// The part of a module that lives in another language, such as a Python subclass and its attributes.
class Extension {
 public:
  virtual ~Extension() = default;

  /// The name of the subclass, or empty to keep the module's own.
  virtual const std::string& class_name() const = 0;
  /// Whether the next two take the place of the module's own.
  virtual bool overrides_forward() const = 0;
  virtual Value forward(Module& module, const Arguments& arguments) = 0;
  virtual Arity arity() const = 0;
  /// The extension for a copy of the module.
  virtual std::shared_ptr<Extension> copy() const = 0;
};

}  // namespace rush::nn
