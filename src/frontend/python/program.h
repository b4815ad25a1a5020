#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "frontend/python/compile.h"
#include "frontend/python/fault.h"
#include "frontend/python/schemas.h"
#include "frontend/python/sources.h"
#include "frontend/python/staged_value.h"

namespace rush::scripting::staged {

/// What earlier attempts at compiling found out. Each attempt assumes the best of everything else.
struct Decisions {
  std::set<AttributeKey> assigned;  ///< By compiled code.
  std::set<AttributeKey> pinned;    ///< Taken as constant, because the code compiles only so.
  /// The type of a `[]` or a `{}`, by the specialisation that it is in.
  std::map<std::pair<const Expr*, std::string>, Type> empty_displays;
  bool makes_held_class = false;       ///< Compiled code makes objects of a class of which an attribute holds one.
  bool shares_held_types = false;      ///< Such objects get the held one's type, because the code compiles only so.
  bool gives_number_a_tensor = false;  ///< A loop or a branch assigns a tensor to a variable that held a number.
  bool keeps_numbers = false;  ///< Such a variable takes the tensor's one element, because the code compiles only so.
};

/// What an annotation says.
struct Declared {
  std::optional<Type> type;  ///< With `infer` or a `problem`, it is only the nearest that TorchScript has.
  bool infer = false;
  bool is_final = false;
  int list_size = 0;            ///< If not 0, a number may stand for a list of this many.
  const Entity* cls = nullptr;  ///< It names this class of objects, whose instances may differ in type.
  std::string problem;          ///< The part of it that TorchScript can't express.

  bool binds() const { return type && !infer && problem.empty(); }
};

/// The type that instances of one Python class share if their attributes have the same types.
struct ObjectType {
  const Entity* cls = nullptr;
  Type type;
  std::deque<Attribute> attributes;
  std::vector<const Entity*> pre_hooks;
  std::vector<const Entity*> hooks;
  bool is_open = false;  ///< Its `__init__` is being compiled, and may add attributes.
  bool needs_constructor = true;
  std::string path;                   ///< Of its first instance.
  bool is_linked = false;             ///< An archive defines it, or PyTorch's C++ does.
  const ir::Class* loaded = nullptr;  ///< The archive's class.

  std::set<std::string> method_names;
  std::string methods;
  std::string hook_lists;  ///< The lines that name those of its methods that are hooks.

  bool is_module() const { return cls->kind == Entity::Kind::ModuleClass; }
  const Attribute* find(std::string_view name) const;
  /// Null unless its class is loaded, and the archive has the method.
  const ir::Function* loaded_method(std::string_view name) const;
};

/// A function, to be compiled for arguments of certain types.
struct Request {
  const Parsed* source = nullptr;
  std::vector<StagedValue> parameters;  ///< One for each of the `def`. Only their types and entities count.
  std::vector<std::optional<Value>> defaults;
  Declared result;
  ObjectType* owner = nullptr;  ///< It is to be a method of this.
  bool takes_self = false;      ///< As its first parameter. A static method of an owner doesn't.
  bool without_grad = false;
  std::string refusal;  ///< If not empty, it only raises this.
  std::string name;     ///< The name by which callers outside know the method, if they do.
  std::string path;     ///< Of the module that it is first compiled for.
};

struct Specialisation {
  std::string name;  ///< That of a function is qualified.
  Type result;
  std::optional<Value> constant;  ///< Its result, if that is always the same.
  std::set<std::string> assigns;  ///< The attributes that it may assign, of any object.
  std::shared_ptr<const TupleNames> result_names;
};

/// One attempt at compiling a module: its types, and the source that has been generated so far.
class Program {
 public:
  Program(Sources& sources, const Schemas& schemas, const Overrides& overrides, Decisions& decisions)
      : sources(sources), schemas(schemas), overrides(overrides), decisions(decisions) {}

  Sources& sources;
  const Schemas& schemas;
  const Overrides& overrides;
  Decisions& decisions;
  Compiled output;

  // annotations.cpp
  Declared declared(const Entity& annotation, const Entity& scope);
  /// From the annotation in the source, if there is one, and otherwise from what Python made of it under `name`.
  Declared declared(const Expr* annotation, const Entity& scope, std::string_view name = {});
  Declared declared_attribute(const Entity& cls, const std::string& name);

  // records.cpp
  /// The type of a named tuple or an enum.
  const Type& record_type(const Entity& cls);
  const Entity* record_class(const Type& type) const;
  /// Nothing if TorchScript has no type for it.
  std::optional<Type> type_of(const Value& value);
  /// `value` as one of `type`: ints may become floats, and lists and tuples each other. Nothing if it can't be.
  std::optional<Value> fit(const Value& value, const Type& type);
  /// A constant expression for a value of `type`.
  std::string literal(const Value& value, const Type& type);

  // object_types.cpp
  ObjectType& object_type(const Entity& instance, const std::string& path);
  ObjectType& object_type(const Type& type) const { return *objects_by_name_.at(type.names->type); }
  /// The type of the instances that compiled code makes of a plain class. It is new, and open, the first time.
  ObjectType& constructed_type(const Entity& cls);
  std::deque<ObjectType>& object_types() { return objects_; }

  // loaded_code.cpp
  /// The name by which generated code knows a definition in an archive.
  const std::string& link(const Definition& definition);
  /// The same for a type that the archive's code names.
  Type linked(const Type& type, Library& library);
  ObjectType& loaded_type(const ir::Class& cls);

  // program.cpp
  const Specialisation& specialise(const Request& request);
  /// A class whose `with` sets the gradient mode that it was made with.
  std::string grad_mode_class();
  /// Adds the classes to the output, and gives that up.
  Compiled finish() &&;

 private:
  std::string unique_name(std::string_view qualified);
  void define(const std::string& name, std::string_view text);
  ObjectType& add_object_type(ObjectType object, const std::string& name);
  ObjectType& linked_object_type(const std::string& name, const ir::Class* loaded);
  /// That of an Instance or a Collection, or of an item of that.
  Type held_type(const Entity& held, const std::string& path);
  Attribute type_attribute(const Entity& cls, const Entity::Member& member, const std::string& path);

  std::set<std::string> names_;
  std::map<AttributeKey, Declared> declared_attributes_;
  std::map<const Entity*, std::optional<Type>> records_;  // Empty while its fields are being typed.
  std::map<std::string, const Entity*> record_classes_;
  std::deque<ObjectType> objects_;
  std::map<std::string, ObjectType*> objects_by_key_;
  std::map<std::string, ObjectType*> objects_by_name_;
  std::map<const Entity*, ObjectType*> objects_by_entity_;  // By instance, or by class if compiled code makes it.
  std::map<std::string, Specialisation> specialisations_;
  std::vector<std::pair<const Parsed*, const ObjectType*>> in_progress_;
  std::map<const Definition*, std::string> link_names_;
  std::string grad_mode_class_;
};

/// What a call of the method runs: a function that the instance has bound under that name, or else its class's.
const Entity* method_of(Program& program, const ObjectType& object, std::string_view name);
/// Compiles what can be called from outside: `forward` and the exported methods of every module. entry_points.cpp
void compile_entry_points(Program& program, ObjectType& root, const Examples& examples);
/// Compiles a method for the types that it declares.
void compile_declared(Program& program, ObjectType& object, const std::string& method);

}  // namespace rush::scripting::staged
