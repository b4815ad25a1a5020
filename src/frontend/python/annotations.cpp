// From annotations to types.

#include <algorithm>

#include "core/format.h"
#include "frontend/python/program.h"

namespace rush::scripting::staged {
namespace {

constexpr std::pair<std::string_view, Type::Kind> kBuiltinTypes[] = {
    {"Tensor", Type::Kind::Tensor}, {"int", Type::Kind::Int},          {"float", Type::Kind::Float},
    {"bool", Type::Kind::Bool},     {"str", Type::Kind::String},       {"complex", Type::Kind::Complex},
    {"NoneType", Type::Kind::None}, {"number", Type::Kind::Number},    {"Any", Type::Kind::Any},
    {"device", Type::Kind::Device}, {"Parameter", Type::Kind::Tensor}, {"dtype", Type::Kind::Int}};

class AnnotationReader {
 public:
  AnnotationReader(Program& program, const Entity& scope) : program_(program), scope_(scope) {}

  Declared read(const Entity& annotation) && {
    if (annotation.kind == Entity::Kind::Class || annotation.kind == Entity::Kind::ModuleClass) {
      return {.infer = true, .cls = &annotation};
    }
    Type type = type_of(annotation);
    if (!is_unknown_) declared_.type = std::move(type);
    return std::move(declared_);
  }

 private:
  /// Records what TorchScript lacks, and gives the nearest type that it has, if any.
  Type lacking(std::string_view what, const std::optional<Type>& nearest = std::nullopt) {
    if (declared_.problem.empty()) declared_.problem = what;
    is_unknown_ |= !nearest;
    return nearest.value_or(kAny);
  }

  Type inferred() {
    declared_.infer = is_unknown_ = true;
    return kAny;
  }

  Type type_of(const Entity& annotation) {
    constexpr int kMostParts = 500;  // A string can name an alias that contains the string.
    if (++parts_ > kMostParts) return lacking("a recursive type");
    switch (annotation.kind) {
      case Entity::Kind::Data:
        if (annotation.value.is_none()) return kNone;
        if (!annotation.value.is_string()) return lacking(repr(annotation.value));
        return type_of(*program_.sources.evaluate_text(annotation.value.string(), scope_));
      case Entity::Kind::Builtin:
        return plain(annotation.name);
      case Entity::Kind::Generic:
        return generic(annotation);
      case Entity::Kind::NamedTuple:
      case Entity::Kind::Enum:
        return program_.record_type(annotation);
      case Entity::Kind::ModuleClass:
        return inferred();
      case Entity::Kind::Class:
        return constructed(annotation);
      default:
        return lacking(annotation.name);
    }
  }

  Type constructed(const Entity& cls) {
    if (equal(cls.value, true)) return lacking(fmt::format("the interface {}", unqualified(cls.name)));
    if (program_.sources.find(cls) == nullptr) return lacking(unqualified(cls.name));
    try {
      ObjectType& object = program_.constructed_type(cls);
      compile_declared(program_, object, "__init__");
      return object.type;
    } catch (const Fault&) {
      return lacking(unqualified(cls.name));
    }
  }

  Type plain(const std::string& name) {
    const auto* known = std::ranges::find(kBuiltinTypes, name, &std::pair<std::string_view, Type::Kind>::first);
    if (known != std::end(kBuiltinTypes)) return {known->second};
    if (name == "Size") return list_of(kInt);
    declared_.is_final |= name == "Final";
    return name == "Final" || name == "Infer" || name == "Module" ? inferred() : lacking(name);
  }

  Type generic(const Entity& annotation) {
    const std::string& name = annotation.name;
    const std::vector<const Entity*>& items = annotation.items;
    if (name == "Annotated" && !items.empty()) return type_of(*items[0]);
    if (name == "tuple" && items.size() == 2 && items[1]->name == "...") {
      return lacking("a tuple of any length", list_of(type_of(*items[0])));
    }
    std::vector<Type> arguments;
    for (const Entity* item : items) {
      const bool is_value = name == "Literal" && item->kind == Entity::Kind::Data;
      arguments.push_back(is_value ? program_.type_of(item->value).value_or(kAny) : type_of(*item));
    }
    if (name == "tuple") return {Type::Kind::Tuple, std::move(arguments)};
    if ((name == "Union" || name == "Literal") && !arguments.empty()) return union_of(arguments);
    if (arguments.size() == 2 && (name == "dict" || name == "Mapping")) {
      if (!is_hashable(arguments[0]))
        return lacking(fmt::format("a dict with keys of type {}", to_string(arguments[0])));
      return name == "dict" ? dict_of(arguments[0], arguments[1]) : lacking(name, dict_of(arguments[0], arguments[1]));
    }
    return arguments.size() == 1 ? of_one(annotation, arguments[0]) : lacking(name);
  }

  Type of_one(const Entity& annotation, const Type& argument) {
    const std::string& name = annotation.name;
    if (name == "Optional") return optional_of(argument);
    if (name == "Sequence") return lacking(name, list_of(argument));
    if (name == "BroadcastingList") declared_.list_size = static_cast<int>(annotation.value.to_int());
    if (name == "list" || name == "BroadcastingList") return list_of(argument);
    declared_.infer |= name == "Infer";
    declared_.is_final |= name == "Final";
    // Forked work runs at once, so a future is its result.
    return name == "Infer" || name == "Final" || name == "ClassVar" || name == "Future" ? argument : lacking(name);
  }

  Program& program_;
  const Entity& scope_;
  Declared declared_;
  bool is_unknown_ = false;
  int parts_ = 0;
};

bool is_type_checking(const Expr& test) {
  return (test.kind == Expr::Kind::Name || test.kind == Expr::Kind::Attribute) && test.text == "TYPE_CHECKING";
}

/// The annotation of `name` in the body of a class, or that of `self.name` in the body of a method.
const Expr* find_annotation(const std::vector<Stmt>& body, std::string_view self, std::string_view name) {
  for (const Stmt& stmt : body) {
    const Expr* found = nullptr;
    if (stmt.kind == Stmt::Kind::Assign && stmt.targets[0].text == name) {
      const Expr& target = stmt.targets[0];
      if (self.empty() ? target.kind != Expr::Kind::Name : target.operands.empty() || !target[0].is_name(self))
        continue;
      if (stmt.annotation) return &*stmt.annotation;
      const Expr& value = *stmt.value;
      if (value.kind == Expr::Kind::Call && value[0].text == "annotate" && value.operands.size() == 3) return &value[1];
    } else if (stmt.kind != Stmt::Kind::Def && stmt.kind != Stmt::Kind::Class) {
      if (stmt.kind != Stmt::Kind::If || !is_type_checking(*stmt.value)) found = find_annotation(stmt.body, self, name);
      if (found == nullptr) found = find_annotation(stmt.otherwise, self, name);
    }
    if (found != nullptr) return found;
  }
  return nullptr;
}

}  // namespace

Declared Program::declared(const Entity& annotation, const Entity& scope) {
  return AnnotationReader(*this, scope).read(annotation);
}

Declared Program::declared(const Expr* annotation, const Entity& scope, std::string_view name) {
  Declared written = annotation != nullptr ? declared(*sources.evaluate(*annotation, scope), scope) : Declared();
  if ((annotation != nullptr && (written.problem.empty() || written.infer)) || name.empty()) return written;
  // The source may use names of an enclosing function that has since returned.
  const Entity* evaluated = scope.handle != nullptr ? sources.host().annotation(scope, name) : nullptr;
  return evaluated != nullptr ? declared(*evaluated, scope) : written;
}

Declared Program::declared_attribute(const Entity& cls, const std::string& name) {
  const auto known = declared_attributes_.find({&cls, name});
  if (known != declared_attributes_.end()) return known->second;
  const auto says_something = [](const Declared& d) { return d.type || d.infer || !d.problem.empty(); };

  Declared found;
  bool is_listed = false;
  for (const Entity* base : cls.items) {
    if (base->handle == nullptr) continue;
    const Entity* constants = sources.host().member(*base, "__constants__");
    if (constants != nullptr && (constants->value.is_list() || constants->value.is_tuple())) {
      is_listed |= std::ranges::any_of(constants->value.items(), [&](const Value& item) { return equal(item, name); });
    }
    if (says_something(found)) continue;
    const Parsed* parsed = sources.find(*base);
    found = declared(parsed != nullptr ? find_annotation(parsed->stmt.body, {}, name) : nullptr, *base, name);
    const Entity* init = says_something(found) ? nullptr : sources.host().member(*base, "__init__");
    parsed = init != nullptr && init->kind == Entity::Kind::Function ? sources.find(*init) : nullptr;
    if (parsed == nullptr || parsed->stmt.parameters.empty()) continue;
    found = declared(find_annotation(parsed->stmt.body, parsed->stmt.parameters[0].name, name), *init);
  }
  found.is_final |= is_listed;
  return declared_attributes_[{&cls, name}] = found;
}

}  // namespace rush::scripting::staged
