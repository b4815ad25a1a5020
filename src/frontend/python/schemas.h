#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "rushlight/core/signature.h"
#include "rushlight/script/host.h"

namespace rush::scripting::staged {

/// The signatures of the operators, as static types.
class Schemas {
 public:
  struct Overload {
    std::string schema;
    Signature signature;
    std::shared_ptr<const TupleNames> result_names;
  };
  using Table = std::map<std::string, std::vector<Overload>>;

  /// The built-in operators, and the custom ones.
  Schemas(Host& host, std::span<const std::string> custom);

  /// Those of an in-place or a `_copy` form are its plain form's. Empty for an unknown name.
  std::span<const Overload> overloads(const std::string& name) const;
  /// PyTorch's own, as far as the host knows them and they can be read.
  std::span<const Overload> pytorch_overloads(const std::string& name) const;
  bool knows(const std::string& name) const { return !overloads(name).empty() || !pytorch_overloads(name).empty(); }

 private:
  Host& host_;
  Table custom_;
  mutable Table overloads_;  // These two hold the names that have been asked for.
  mutable Table pytorch_overloads_;
};

}  // namespace rush::scripting::staged
