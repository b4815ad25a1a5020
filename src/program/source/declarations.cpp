#include "program/source/declarations.h"

#include <algorithm>

#include "base/check.h"
#include "program/source/builder.h"
#include "program/source/constants.h"
#include "program/source/types.h"

namespace rush::scripting {
namespace {

using Role = ir::Field::Role;

/// Finds a member by a name or a position that is known only at run time.
ir::Graph member_lookup(const std::vector<ir::Field>& fields) {
  Builder builder;
  const ir::Register self = builder.parameter();
  const ir::Register key = builder.op("aten::str", {builder.parameter()});
  ir::Node members = {.kind = ir::Node::Kind::MakeDict};
  for (const ir::Field& field : fields) {
    if (field.type.kind != Type::Kind::Class && field.role != Role::Parameter) continue;
    members.inputs.insert(members.inputs.end(), {builder.constant(field.name), builder.attribute(self, field.name)});
  }
  const ir::Register member = builder.op("aten::__getitem__", {builder.add(std::move(members)), key});
  return std::move(builder).finish(member);
}

class ClassReader {
 public:
  ClassReader(Library& library, const Definition& definition) : library_(library), definition_(definition) {
    cls_->name = definition.name;
    cls_->library = &library;
    cls_->is_module = definition.kind == Definition::Kind::Module;
  }

  std::shared_ptr<const ir::Class> run() && {
    for (const Stmt& stmt : definition_.source->body) {
      try {
        member(stmt);
      } catch (Error& error) {
        error.add_note(fmt::format("in class {} ({}:{})", definition_.source->name, definition_.file, stmt.line));
        throw;
      }
    }
    cls_->pre_hooks = functions_named(pre_hooks_);
    cls_->hooks = functions_named(hooks_);
    std::erase_if(cls_->methods, [&](const ir::Function* method) {
      return std::ranges::count(cls_->pre_hooks, method) + std::ranges::count(cls_->hooks, method) > 0;
    });
    // PyTorch indexes a ModuleList or a ModuleDict with an instruction of its own, and so saves no method for that.
    if (cls_->is_module && cls_->find_method("__len__") != nullptr && cls_->find_method("__getitem__") == nullptr) {
      cls_->methods.push_back(&library_.add_function(definition_, {.name = "__getitem__", .parameters = {{"key"}}},
                                                     [cls = cls_] { return member_lookup(cls->fields()); }));
    }
    return std::move(cls_);
  }

 private:
  void member(const Stmt& stmt) {
    if (stmt.kind == Stmt::Kind::Pass) return;
    if (stmt.kind == Stmt::Kind::Def) return cls_->methods.push_back(&library_.add_function(definition_, stmt));
    check<FileError>(stmt.kind == Stmt::Kind::Assign, "a class holds only attributes and methods");
    const Expr& target = stmt.targets[0];
    // This is how a field is declared if its name, such as "0", is no identifier.
    if (target.kind == Expr::Kind::Subscript && target[0].is_name("__annotations__") && stmt.value) {
      return field(target[1].value.string(), *stmt.value);
    }
    check<FileError>(target.kind == Expr::Kind::Name && (stmt.value || stmt.annotation), "an attribute has no name");
    const std::string name(target.text);
    if (!stmt.value) return field(name, *stmt.annotation);

    Value value = evaluate_constant(library_, *stmt.value);
    if (stmt.annotation) {
      cls_->constants.emplace(name, std::move(value));
    } else {
      name_list(name, value.items());
    }
  }

  void name_list(std::string_view list, const std::vector<Value>& names) {
    if (list == "__parameters__" || list == "__buffers__") {
      for (const Value& name : names) roles_[name.string()] = list == "__buffers__" ? Role::Buffer : Role::Parameter;
    } else if (list == "__forward_pre_hooks__") {
      pre_hooks_ = names;
    } else if (list == "__forward_hooks__") {
      hooks_ = names;
    } else {
      check<FileError>(list == "__annotations__", "the attribute '{}' has no type", list);
    }
  }

  void field(const std::string& name, const Expr& annotation) {
    const auto role = roles_.find(name);
    cls_->add_field({name, resolve_type(library_, annotation), role == roles_.end() ? Role::Attribute : role->second});
  }

  std::vector<const ir::Function*> functions_named(const std::vector<Value>& names) const {
    std::vector<const ir::Function*> functions;
    for (const Value& name : names) {
      functions.push_back(cls_->find_method(name.string()));
      check<FileError>(functions.back() != nullptr, "{} doesn't define its hook {}", cls_->name, name.string());
    }
    return functions;
  }

  Library& library_;
  const Definition& definition_;
  std::shared_ptr<ir::Class> cls_ = std::make_shared<ir::Class>();
  std::map<std::string, Role> roles_;
  std::vector<Value> pre_hooks_;
  std::vector<Value> hooks_;
};

}  // namespace

std::shared_ptr<const ir::Class> declare_class(Library& library, const Definition& definition) {
  return ClassReader(library, definition).run();
}

Signature declare_signature(Library& library, const Stmt& def, bool is_method) {
  check<FileError>(!is_method || !def.parameters.empty(), "the method {} doesn't take self", def.name);
  Signature signature = {.name = std::string(def.name)};
  for (size_t i = is_method ? 1 : 0; i < def.parameters.size(); ++i) {
    const ParameterDecl& declared = def.parameters[i];
    Parameter& parameter = signature.parameters.emplace_back();
    parameter.name = declared.name;
    parameter.type = declared.annotation ? resolve_type(library, *declared.annotation) : Type{Type::Kind::Tensor};
    parameter.keyword_only = declared.keyword_only;
    if (declared.default_value) {
      parameter.default_value = as_declared(evaluate_constant(library, *declared.default_value), parameter.type);
    }
  }
  if (def.annotation) signature.result = resolve_type(library, *def.annotation);
  return signature;
}

}  // namespace rush::scripting
