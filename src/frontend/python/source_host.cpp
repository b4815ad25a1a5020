#include "frontend/python/source_host.h"

#include <algorithm>
#include <limits>
#include <numbers>

#include "base/check.h"
#include "frontend/python/fault.h"
#include "ops/dispatch/table.h"
#include "program/source/lexer.h"
#include "rushlight/core/dtype.h"
#include "rushlight/module/fields.h"

namespace rush::scripting {
namespace {

constexpr const char* kFunctional = R"(import torch
def relu(input, inplace=False): return torch.relu_(input) if inplace else torch.relu(input)
def dropout(input, p=0.5, training=True): return torch.dropout(input, p, training)
def normalize(input, p=2.0, dim=1, eps=1e-12):
    return input / torch.linalg.vector_norm(input, p, dim, True).clamp_min(eps)
def batch_norm(input, running_mean, running_var, weight=None, bias=None, training=False, momentum=0.1, eps=1e-5):
    return torch.batch_norm(input, weight, bias, running_mean, running_var, training, momentum, eps, True)
def embedding(input, weight): return torch.embedding(weight, input)
def interpolate(input, size=None, scale_factor=None, mode="nearest", align_corners=None):
    return torch.__interpolate(input, size, scale_factor, mode, align_corners, None, False)
def mse_loss(input, target): return torch.mse_loss(input, target)
def cross_entropy(input, target): return torch.cross_entropy_loss(input, target)
)";

constexpr std::string_view kBuiltins =
    " abs all any divmod enumerate getattr hasattr isinstance len max min pow print range reversed round sorted sum "
    "zip ";

constexpr std::pair<std::string_view, const char*> kKnownNames[] = {{"torch.jit.annotate", "annotate"},
                                                                    {"torch.jit.is_scripting", "true"},
                                                                    {"torch.jit.is_tracing", "false"},
                                                                    {"torch.jit.isinstance", "isinstance"},
                                                                    {"torch.no_grad", "no_grad"},
                                                                    {"torch.enable_grad", "enable_grad"},
                                                                    {"torch.device", "device"},
                                                                    {"torch.dtype", "dtype"},
                                                                    {"torch.Size", "Size"},
                                                                    {"torch._assert", "assert"},
                                                                    {"typing.cast", "cast"},
                                                                    {"warnings.warn", "warn"},
                                                                    {"collections.OrderedDict", "dict"}};

constexpr std::pair<std::string_view, DType> kDTypeAliases[] = {{"float", DType::Float32}, {"double", DType::Float64},
                                                                {"half", DType::Float16},  {"long", DType::Int64},
                                                                {"int", DType::Int32},     {"short", DType::Int16}};

std::optional<Value> named_constant(std::string_view package, std::string_view name) {
  if (package == "typing" && name == "TYPE_CHECKING") return false;
  if (package != "torch" && package != "math") return std::nullopt;
  if (name == "pi") return std::numbers::pi;
  if (name == "e") return std::numbers::e;
  if (name == "inf") return std::numeric_limits<double>::infinity();
  if (name == "nan") return std::numeric_limits<double>::quiet_NaN();
  for (const auto& [spelling, dtype] : kDTypeAliases) {
    if (spelling == name) return dtype;
  }
  const std::optional<DType> dtype = dtype_named(name);
  return dtype ? std::optional<Value>(*dtype) : std::nullopt;
}

std::string operator_in(std::string_view package, std::string_view name) {
  if (package == "torch" || package == "math" || package == "torch.nn.functional") return fmt::format("aten::{}", name);
  if (package == "torch.linalg" || package == "torch.fft" || package == "torch.special")
    return fmt::format("aten::{}_{}", package.substr(6), name);
  return package.starts_with("torch.ops.") && package != "torch.ops.rush"
             ? fmt::format("{}::{}", package.substr(10), name)
             : "";
}

}  // namespace

SourceHost::SourceHost(std::string text, std::string file, const Dict& attributes)
    : own_{std::move(text), std::move(file)}, functional_{kFunctional, "torch.nn.functional"} {
  class_ = {.kind = Entity::Kind::ModuleClass, .name = "__torch__.Script", .items = {&class_, &helpers_}};
  read(functional_);
  read(own_);
  check(!class_.members.empty(), "{} defines no function", own_.name);
  if (!own_.globals.contains("forward")) class_.members.push_back({"forward", class_.members.back().entity});

  module_ = {.kind = Entity::Kind::Instance, .items = {&class_}};
  if (attributes.find("training") == nullptr)
    module_.members.push_back({"training", constants_.keep({.kind = Entity::Kind::Data, .value = true})});
  for (const auto& [name, value] : attributes.entries()) {
    using Role = Entity::Member::Role;
    const Value own = value.is_tensor() ? value.tensor().dense_copy(value.tensor().dtype()) : value;
    const bool is_parameter = value.is_tensor() && nn::Parameter::backs(value.tensor());
    module_.members.push_back({name.string(), constants_.keep({.kind = Entity::Kind::Data, .value = own}),
                               is_parameter        ? Role::Parameter
                               : value.is_tensor() ? Role::Buffer
                                                   : Role::Attribute});
  }
}

void SourceHost::read(File& file) {
  std::vector<Stmt> statements;
  try {
    statements = parse_python(file.text, file.name);
  } catch (const SyntaxError& error) {
    staged::Fault fault(error.problem);
    fault.locate(file.name, file.text, error.span);
    throw Error(fault.what());
  }
  const Entity scope{.handle = &sources_.emplace_back(Source{file.text})};
  for (const Stmt& stmt : statements) {
    if (stmt.kind == Stmt::Kind::Def) {
      define(file, stmt);
    } else if (stmt.kind == Stmt::Kind::Import) {
      for (const Expr& name : stmt.extras) file.globals[std::string(name.text)] = imported(name.value.string());
    } else if (stmt.kind == Stmt::Kind::Assign && stmt.value && stmt.targets[0].kind == Expr::Kind::Name) {
      file.globals[std::string(stmt.targets[0].text)] = constants_.evaluate(*stmt.value, scope);
    } else {
      const bool is_docstring = stmt.kind == Stmt::Kind::Expression && stmt.value->kind == Expr::Kind::Literal;
      const bool is_guarded = stmt.kind == Stmt::Kind::If &&
                              (stmt.value->span.starts_with("__name__") || stmt.value->text == "TYPE_CHECKING");
      check<UnsupportedError>(is_docstring || is_guarded,
                              "{}:{}: only functions, imports and constants can be scripted without Python", file.name,
                              stmt.line);
    }
  }
}

void SourceHost::define(File& file, const Stmt& def) {
  const std::string name(def.name);
  for (const Expr& decorator : def.decorators) {
    check<UnsupportedError>(decorator.text == "script" || decorator.text == "export",
                            "{}:{}: the decorator '{}' needs Python", file.name, decorator.line, decorator.span);
  }
  const Source& source = sources_.emplace_back(Source{file.text, file.name, def.line, name});
  const Entity* function = file.globals[name] =
      constants_.keep({.kind = Entity::Kind::Function, .name = "__torch__.functions." + name, .handle = &source});
  if (&file != &own_) return;
  const bool takes_self = !def.parameters.empty() && def.parameters[0].name == "self";
  const Entity* method =
      takes_self ? function : constants_.keep({.kind = Entity::Kind::StaticMethod, .items = {function}});
  (name.starts_with('_') ? helpers_ : class_).members.push_back({name, method});
}

const Entity* SourceHost::imported(const std::string& path) {
  const Entity*& entity = imports_[path];
  if (entity != nullptr) return entity;
  const size_t dot = path.rfind('.');
  const std::string package = dot == path.npos ? "" : path.substr(0, dot);
  const std::string name = path.substr(dot + 1);
  for (const auto& [spelling, meaning] : kKnownNames) {
    if (spelling == path) return entity = constants_.keep({.kind = Entity::Kind::Builtin, .name = meaning});
  }
  if (const std::optional<Value> value = named_constant(package, name))
    return entity = constants_.keep({.kind = Entity::Kind::Data, .value = *value});
  if (package == "torch.nn.functional" && functional_.globals.contains(name)) return entity = functional_.globals[name];
  if (const std::string op = operator_in(package, name);
      !op.empty() && (package.starts_with("torch.ops.") || ops::OperatorTable::builtin().has(op))) {
    return entity = constants_.keep({.kind = Entity::Kind::Operator, .name = op});
  }
  entity = dot != path.npos ? staged::well_known(name) : nullptr;
  return entity = entity != nullptr ? entity
                                    : constants_.keep({.kind = Entity::Kind::Namespace, .name = path, .handle = this});
}

const Entity* SourceHost::member(const Entity& owner, std::string_view name) {
  return imported(fmt::format("{}.{}", owner.name, name));
}

const Entity* SourceHost::global(const Entity& definition, std::string_view name) {
  const File& file = source(definition).text.data() == own_.text.data() ? own_ : functional_;
  if (const auto found = file.globals.find(name); found != file.globals.end()) return found->second;
  if (name == "torch" || name == "math" || name == "F")
    return imported(name == "F" ? "torch.nn.functional" : std::string(name));
  const bool is_builtin = kBuiltins.find(fmt::format(" {} ", name)) != kBuiltins.npos;
  return is_builtin ? constants_.keep({.kind = Entity::Kind::Builtin, .name = std::string(name)}) : nullptr;
}

Value SourceHost::call(const Entity& function, const Entity* /*self*/, std::span<const Value> /*arguments*/) {
  fail<UnsupportedError>("only Python can run {}", function.name);
}

}  // namespace rush::scripting
