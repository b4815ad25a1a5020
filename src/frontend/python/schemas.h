#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "rushlight/core/signature.h"

namespace rush::scripting::staged {

/// The signatures of the operators, as static types.
class Schemas {
 public:
  struct Overload {
    std::string schema;
    Signature signature;
    std::shared_ptr<const TupleNames> result_names;
  };

  /// The built-in operators, and these.
  explicit Schemas(std::span<const std::string> custom);

  /// Those of an in-place or a `_copy` form are its plain form's. Empty for an unknown name.
  std::span<const Overload> overloads(const std::string& name) const;

 private:
  std::map<std::string, std::vector<Overload>> overloads_;
};

}  // namespace rush::scripting::staged
