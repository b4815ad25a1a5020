#include "program/source/types.h"

#include <algorithm>
#include <span>
#include <utility>

#include "base/check.h"

namespace rush::scripting {
namespace {

using TypeKind = Type::Kind;

constexpr std::pair<std::string_view, TypeKind> kPlainTypes[] = {
    {"Tensor", TypeKind::Tensor},
    {"int", TypeKind::Int},
    {"bool", TypeKind::Bool},
    {"float", TypeKind::Float},
    {"NoneType", TypeKind::None},
    {"str", TypeKind::String},
    {"number", TypeKind::Number},
    {"Scalar", TypeKind::Number},
    {"complex", TypeKind::Complex},
    {"Device", TypeKind::Device},
    {"Any", TypeKind::Any},
    {"AnyClassType", TypeKind::Interface},
    {"ScalarType", TypeKind::Int},
    {"Layout", TypeKind::Int},
    {"MemoryFormat", TypeKind::Int},
    {"QScheme", TypeKind::Int},
    {"SymInt", TypeKind::Int},
    {"tuple", TypeKind::AnyTuple},
    // No value of these can be made here, but code that is never run may name them.
    {"Generator", TypeKind::Interface},
    {"Stream", TypeKind::Interface},
    {"Storage", TypeKind::Interface},
    {"Capsule", TypeKind::Interface},
    {"PyObject", TypeKind::Interface},
    {"AnyEnumType", TypeKind::AnyTuple},
};

struct Generic {
  std::string_view name;
  TypeKind kind;
  size_t arity;  // 0 for any.
};

constexpr Generic kGenerics[] = {
    {"Optional", TypeKind::Optional, 1}, {"List", TypeKind::List, 1},   {"Tuple", TypeKind::Tuple, 0},
    {"Dict", TypeKind::Dict, 2},         {"Union", TypeKind::Union, 0}, {"Future", TypeKind::Future, 1},
    {"Await", TypeKind::Future, 1},
};

class TypeResolver {
 public:
  explicit TypeResolver(Library& library) : library_(library) {}

  Type resolve(const Expr& expr) {
    // Named tuples are spelled out in place, so a few short definitions could make a huge or an endless type.
    constexpr int kMostParts = 2000;
    check<FileError>(++parts_ <= kMostParts, "a type has more than {} parts", kMostParts);
    if (expr.kind == Expr::Kind::Literal && expr.value.is_none()) return {TypeKind::None};
    if (expr.kind == Expr::Kind::Subscript) return generic(dotted_name(expr[0]), expr[1]);

    const std::string name = dotted_name(expr);
    if (name.starts_with("__torch__.torch.classes.")) return named(TypeKind::Class, {name});
    if (name.starts_with("__torch__.")) return defined(library_.definition(name), name);
    if (name == "list") return {TypeKind::List, {Type{}}};
    const auto* plain = std::ranges::find(kPlainTypes, name, &std::pair<std::string_view, TypeKind>::first);
    check<UnsupportedError>(plain != std::end(kPlainTypes), "the type '{}' is unknown", name);
    return plain->second == TypeKind::Interface ? named(TypeKind::Interface, {name}) : Type{plain->second};
  }

  /// `name` is the definition's own, unless it is linked from another library.
  Type defined(const Definition& definition, const std::string& name) {
    switch (definition.kind) {
      case Definition::Kind::Module:
      case Definition::Kind::Class:
        return named(TypeKind::Class, {name});
      case Definition::Kind::Interface:
        return named(TypeKind::Interface, {definition.name});
      case Definition::Kind::Enum:
        return named(TypeKind::Enum, {definition.name, {"name", "value"}});
      case Definition::Kind::NamedTuple:
        return definition.library == &library_ ? named_tuple(definition) : defined_type(definition);
      case Definition::Kind::Function:
        break;
    }
    fail<FileError>("{} is a function, not a type", definition.name);
  }

 private:
  static Type named(TypeKind kind, TupleNames names, std::vector<Type> arguments = {}) {
    return {kind, std::move(arguments), std::make_shared<const TupleNames>(std::move(names))};
  }

  Type generic(std::string_view name, const Expr& index) {
    const auto* generic = std::ranges::find(kGenerics, name, &Generic::name);
    check<UnsupportedError>(generic != std::end(kGenerics), "the type '{}[...]' is unknown", name);
    Type type = {generic->kind};
    for (const Expr& argument : index.items()) {
      type.arguments.push_back(resolve(argument));
    }
    check<FileError>(generic->arity == 0 || generic->arity == type.arguments.size(), "{} takes {} types, but got {}",
                     name, generic->arity, type.arguments.size());
    return type;
  }

  Type named_tuple(const Definition& definition) {
    check<FileError>(std::ranges::count(open_, &definition) == 0, "{} contains itself", definition.name);
    open_.push_back(&definition);
    TupleNames names = {definition.name};
    std::vector<Type> fields;
    for (const Stmt& field : definition.source->body) {
      if (field.kind == Stmt::Kind::Pass) continue;
      check<FileError>(field.kind == Stmt::Kind::Assign && field.annotation, "a field of {} has no type", names.type);
      names.fields.emplace_back(field.targets[0].text);
      fields.push_back(resolve(*field.annotation));
    }
    open_.pop_back();
    return named(TypeKind::Tuple, std::move(names), std::move(fields));
  }

  Library& library_;
  int parts_ = 0;
  std::vector<const Definition*> open_;
};

Value tuple_as_declared(const Tuple& tuple, const Type& type) {
  std::vector<Value> items = tuple.items();
  for (size_t i = 0; i < items.size(); ++i) items[i] = as_declared(items[i], type.arguments[i]);
  return Tuple(std::move(items), type.names);
}

}  // namespace

Type resolve_type(Library& library, const Expr& annotation) { return TypeResolver(library).resolve(annotation); }

Type defined_type(const Definition& definition) {
  return TypeResolver(*definition.library).defined(definition, definition.name);
}

Value as_declared(const Value& value, const Type& type) {
  if (type.kind == TypeKind::Float && value.is_int()) return value.to_float();
  if (type.kind == TypeKind::Optional || type.kind == TypeKind::Future) return as_declared(value, type.arguments[0]);
  if (type.kind == TypeKind::Tuple && value.is_tuple() && value.items().size() == type.arguments.size()) {
    return tuple_as_declared(value.tuple(), type);
  }
  if (type.kind == TypeKind::Union && value.is_tuple() && !is_instance(value, type)) {
    for (const Type& member : type.arguments) {
      if (Value named = as_declared(value, member); is_instance(named, member)) return named;
    }
  } else if (type.kind == TypeKind::List && value.is_list()) {
    for (Value& item : value.list().edit()) item = as_declared(item, type.arguments[0]);
    value.declare(std::make_shared<const Type>(type));
  } else if (type.kind == TypeKind::Dict && value.is_dict()) {
    for (const auto& [key, item] : value.dict().entries()) value.dict().set(key, as_declared(item, type.arguments[1]));
    value.declare(std::make_shared<const Type>(type));
  }
  return value;
}

}  // namespace rush::scripting
