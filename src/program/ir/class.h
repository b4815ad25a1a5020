#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "program/ir/function.h"
#include "rushlight/core/type.h"

namespace rush::ir {

struct Field {
  enum class Role : uint8_t { Attribute, Parameter, Buffer };

  std::string name;
  Type type;
  Role role = Role::Attribute;
};

/// A module's class, or another class that a model defines. Its functions belong to the model's code, which must
/// outlive any call of them.
class Class {
 public:
  std::string name;  ///< Qualified.
  bool is_module = false;
  bool is_flattened = false;  ///< Its methods hold the code of its submodules, which `Node::module` tells apart.
  std::vector<std::string>
      inlined;  ///< The paths of the submodules whose calls a trace had to write out in its methods.
  scripting::Library* library = nullptr;  ///< Defines the names in its fields' types, if it was read from source.
  std::map<std::string, Value, std::less<>> constants;  ///< The `Final` attributes.
  std::vector<const Function*> methods;
  /// A pre-hook takes the module and the tuple of arguments; a hook takes the result too. None changes nothing.
  std::vector<const Function*> pre_hooks;
  std::vector<const Function*> hooks;

  Class without_fields() const;
  /// Throws if the name is taken.
  void add_field(Field field);
  const std::vector<Field>& fields() const { return fields_; }
  /// The field's position, which is that of its slot in an instance.
  std::optional<size_t> find_field(std::string_view field_name) const;
  const Function* find_method(std::string_view method_name) const;

 private:
  std::vector<Field> fields_;
  std::map<std::string, size_t, std::less<>> positions_;
};

}  // namespace rush::ir
