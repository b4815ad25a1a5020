#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "rushlight/core/value.h"

// How a language binding shows a live Python program to the compiler. Only a binding needs this header, and unlike
// the others it may change from one release to the next.

namespace rush::scripting {

/// A Python object, as far as the compiler needs to know it. It belongs to its Host.
struct Entity {
  enum class Kind : uint8_t {
    Data,          ///< `value`. `name` is "dtype" if that is the number of one.
    Namespace,     ///< A Python module.
    Builtin,       ///< A function or a type that the compiler knows by `name`, such as "len" or "Optional".
    Operator,      ///< `name` is such as "aten::add".
    Generic,       ///< The annotation `name[items]`.
    Function,      ///< `items` are its overloads, if it has any.
    Unused,        ///< Wraps the function in `items`, as the next five do. A call of it raises.
    Ignored,       ///< The host runs it.
    WithoutGrad,   ///< It runs under `torch.no_grad`.
    StaticMethod,  ///< It takes no `self`.
    ClassMethod,   ///< It takes the class.
    Property,      ///< The getter, and any setter after it.
    Dispatch,      ///< Calls `items[0]` or `items[1]` as a flag is true or not. `value` is its name, place and default.
    Class,         ///< `items` are itself and its bases, in order, as with the next three. `members` are exported.
                   ///< `value` is true for an interface.
    ModuleClass,   ///< A subclass of `torch.nn.Module`, which is left out of its bases.
    NamedTuple,    ///< `value` is the names of its fields.
    Enum,          ///< `value` is its members. Those of an IntEnum or a StrEnum are their plain values.
    Instance,      ///< Of the class in `items`, with `members` for attributes.
    Collection,    ///< The "list", "tuple" or "dict" that `name` says, with an Instance in it. `value` is the keys of
                   ///< `items`.
    CustomTuple,   ///< An instance of a subclass of tuple, with these `items`. Its properties are read while compiling.
    LoadedModule,  ///< TorchScript has compiled it. `value` is the module, loaded from its archive.
    LoadedFunction,  ///< Likewise. `value` is a loaded module whose `forward` only calls the function.
    Opaque,          ///< Anything else. `name` describes it.
  };

  struct Member {
    /// A Child may be None. A Method is an attribute that holds a function which is bound to the instance.
    enum class Role : uint8_t { Attribute, Parameter, Buffer, Child, Method, PreHook, Hook };

    std::string name;
    const Entity* entity = nullptr;
    Role role = Role::Attribute;
    const Entity* annotation = nullptr;  ///< If the value came with one.
  };

  Kind kind = Kind::Opaque;
  std::string name;  ///< That of a class or a function is qualified as in an archive, and unique for a class.
  Value value;
  std::vector<const Entity*> items;
  std::vector<Member> members;
  const void* handle = nullptr;  ///< The host's own. The host is never asked about an entity that has none.
};

/// Answers the compiler's questions. Each that gives an entity gives null if there is no such thing.
class Host {
 public:
  struct Source {
    std::string_view text;  ///< The whole file, which lives as long as the host. Empty if it can't be had.
    std::string file;
    int line = 0;       ///< Where the definition begins.
    std::string label;  ///< For messages, such as "ResNet.forward".
  };

  virtual ~Host() = default;

  /// An attribute of a namespace or a CustomTuple, or one that a class defines itself.
  virtual const Entity* member(const Entity& owner, std::string_view name) = 0;
  /// What a name means in the source of a function or a class.
  virtual const Entity* global(const Entity& definition, std::string_view name) = 0;
  /// The annotation of a class's own attribute, of a parameter or of "return", as Python evaluated it.
  virtual const Entity* annotation(const Entity& definition, std::string_view name) = 0;
  /// That of a function's parameter or of a named tuple's field.
  virtual const Entity* default_value(const Entity& definition, std::string_view name) = 0;
  /// The class of a named tuple or an enum member within some Data.
  virtual const Entity* class_named(std::string_view name) = 0;
  /// The schemas that PyTorch has for an operator such as "aten::add", if PyTorch is at hand.
  virtual std::vector<std::string> schemas(std::string_view /*name*/) { return {}; }
  virtual Source source(const Entity& definition) = 0;
  /// Runs a function that is Ignored, with `self` ahead of the arguments unless it is null.
  virtual Value call(const Entity& function, const Entity* self, std::span<const Value> arguments) = 0;
};

}  // namespace rush::scripting
