#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "frontend/python/fault.h"
#include "program/source/library.h"
#include "rushlight/core/type.h"
#include "rushlight/script/host.h"

// The staged front end. It types Python source against the instances that will run it, and writes what it finds as
// the plain, fully typed source of an archive, with one class for each distinct type of instance. A Library then
// runs that, and saving copies it.

namespace rush::scripting::staged {

class Schemas;
class Sources;
struct ObjectType;

/// An attribute of an instance, typed.
struct Attribute {
  /// Where its type comes from.
  enum class Basis : uint8_t {
    Declared,
    Inferred,
    Narrowed,  ///< From a declared union to the member that the instance holds.
    Final,     ///< It is a constant.
    Pinned,    ///< It is a constant until it is set from outside.
    Static,    ///< It is a function, a class or a CustomTuple, and exists only while compiling.
    Unusable,
  };

  AttributeKey key;
  Entity::Member::Role role = Entity::Member::Role::Attribute;
  Basis basis = Basis::Inferred;
  Type type;
  std::optional<Type> declared;  ///< If it isn't `type`.
  const Entity* entity = nullptr;
  Value value;            ///< Of `type`. None for an object.
  bool is_child = false;  ///< It holds a module.

  const std::string& name() const { return key.second; }
  bool is_constant() const { return basis == Basis::Final || basis == Basis::Pinned; }
  bool is_field() const { return basis <= Basis::Narrowed; }
};

/// For a method whose parameters are typed from the call, the arguments of one by name.
using Examples = std::map<AttributeKey, Dict>;
/// The attributes that have been set from outside, by instance and name.
using Overrides = std::map<AttributeKey, const Entity*>;

struct Compiled {
  struct Instance {
    std::string class_name;
    std::vector<Attribute> attributes;
  };

  std::map<std::string, std::string> files;
  std::vector<Value> constants;
  Origins origins;
  Links links;  ///< To the code of the modules and functions that TorchScript has compiled.
  std::map<const Entity*, Instance> instances;
  std::set<AttributeKey> open_methods;  ///< Those that are typed from the call, by class and name.
  /// The operator `python::call` takes a position in this, then the arguments. A flag marks a method.
  std::vector<std::pair<const Entity*, bool>> ignored;
};

/// Compiles a module. An error shows the source, the module and the calls that led there.
Compiled compile(Sources& sources, const Schemas& schemas, const Entity& root, const Examples& examples,
                 const Overrides& overrides);

}  // namespace rush::scripting::staged
