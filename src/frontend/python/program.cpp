// Writes functions and classes into the files of an archive.

#include "frontend/python/program.h"

#include <algorithm>

#include "base/fork.h"
#include "core/format.h"
#include "frontend/python/rules.h"
#include "frontend/python/spelling.h"

namespace rush::scripting::staged {
namespace {

/// Appends the text of `code`, and the line of the user's file that each of its lines comes from.
void print_code(const Code& code, size_t depth, std::string& text, std::vector<int>& lines) {
  const Code& pass = made_once([] { return Code{{"pass"}}; });
  for (const Line& line : code.empty() ? pass : code) {
    text.append(2 * depth, ' ').append(line.text).append("\n");
    lines.push_back(line.number);
    if (line.text.ends_with(':')) print_code(line.body, depth + 1, text, lines);
  }
}

std::string spell_parameters(Program& program, const Request& request) {
  std::vector<std::string> parts;
  if (request.owner != nullptr) parts.push_back("self: " + spell(request.owner->type));
  const std::vector<ParameterDecl>& declared = request.source->stmt.parameters;
  // A default may be given only if every positional parameter after it has one too.
  size_t first_default = 0;
  for (size_t i = 0; i < declared.size(); ++i) {
    if (request.parameters[i].is_value() && !request.defaults[i] && !declared[i].keyword_only) first_default = i + 1;
  }
  bool keyword_only = false;
  for (size_t i = request.takes_self ? 1 : 0; i < declared.size(); ++i) {
    const Type& type = request.parameters[i].type;
    if (!request.parameters[i].is_value()) continue;
    if (declared[i].keyword_only && !std::exchange(keyword_only, true)) parts.emplace_back("*");
    parts.push_back(fmt::format("{}: {}", parameter_name(declared[i].name), spell(type)));
    if (i >= first_default && request.defaults[i]) parts.back() += "=" + program.literal(*request.defaults[i], type);
  }
  return join(parts);
}

std::string declare_attributes(Program& program, const ObjectType& object) {
  std::vector<std::string> parameters;
  std::vector<std::string> buffers;
  std::string fields;
  std::string constants;
  bool has_odd_names = false;
  for (const Attribute& attribute : object.attributes) {
    const std::string& name = attribute.name();
    if (attribute.is_constant()) {
      constants += fmt::format("  {} : Final[{}] = {}\n", name, spell(attribute.type),
                               program.literal(attribute.value, attribute.type));
    }
    if (!attribute.is_field()) continue;
    if (attribute.role == Entity::Member::Role::Parameter) parameters.push_back(spell_scalar(name));
    if (attribute.role == Entity::Member::Role::Buffer) buffers.push_back(spell_scalar(name));
    if (is_identifier(name)) {
      fields += fmt::format("  {} : {}\n", name, spell(attribute.type));
    } else {
      if (!std::exchange(has_odd_names, true)) fields += "  __annotations__ = []\n";
      fields += fmt::format("  __annotations__[{}] = {}\n", spell_scalar(name), spell(attribute.type));
    }
  }
  if (!object.is_module()) return fields + constants;
  return fmt::format("  __parameters__ = [{}]\n  __buffers__ = [{}]\n{}{}", join(parameters), join(buffers), fields,
                     constants);
}

}  // namespace

std::string Program::unique_name(std::string_view qualified) {
  std::string package;
  for (size_t dot = 0; (dot = qualified.find('.')) != qualified.npos; qualified.remove_prefix(dot + 1)) {
    package += identifier(qualified.substr(0, dot)) + ".";
  }
  const std::string last = identifier(qualified);
  if (names_.insert(package + last).second) return package + last;
  return *names_.insert(fmt::format("{}___torch_mangle_{}.{}", package, names_.size(), last)).first;
}

void Program::define(const std::string& name, std::string_view text) { output.files[file_defining(name)] += text; }

const Specialisation& Program::specialise(const Request& request) {
  const Parsed& source = *request.source;
  ObjectType* owner = request.owner;
  const std::string types =
      join(std::span(request.parameters).subspan(request.takes_self ? 1 : 0), [](const StagedValue& p) {
        return p.is_value() ? spell(p.type) : fmt::format("{}", static_cast<const void*>(p.entity));
      });
  const std::string key =
      fmt::format("{} {} {} {} ({})", static_cast<const void*>(&source), owner != nullptr ? spell(owner->type) : "",
                  request.name, request.without_grad, types);
  if (const auto known = specialisations_.find(key); known != specialisations_.end()) return known->second;

  constexpr size_t kDeepestCall = 100;
  if (std::ranges::count(in_progress_, std::pair<const Parsed*, const ObjectType*>(&source, owner)) > 0) {
    unsupported(fmt::format("recursion, as in this call of {},", source.source.label), "Use a loop");
  }
  if (in_progress_.size() == kDeepestCall) fail<Fault>("calls are nested more than {} deep", kDeepestCall);
  in_progress_.emplace_back(&source, owner);
  const std::shared_ptr<void> leave(nullptr, [this](void*) { in_progress_.pop_back(); });
  Body body(*this, request, types);
  const StagedValue result = compile_function(body);

  // The first form of a method has the method's own name, so a module of any other type can stand in for its owner.
  std::string name = owner == nullptr ? unique_name(source.entity->name) : identifier(request.name);
  const bool is_public = owner != nullptr && !request.name.empty() && owner->method_names.insert(name).second;
  if (owner != nullptr && !is_public) {
    for (int form = 1; !owner->method_names.insert(name = identifier(source.stmt.name) + std::to_string(form)).second;)
      ++form;
  }
  Origin& origin = output.origins[owner != nullptr ? fmt::format("{}.{}", spell(owner->type), name) : name];
  origin = {.label = source.source.label, .file = source.source.file};
  const std::string header =
      fmt::format("def {}({}) -> {}:", unqualified(name), spell_parameters(*this, request), spell(result.type));
  std::string text;
  print_code({{header, source.stmt.line, std::move(body.code)}}, owner != nullptr ? 1 : 0, text, origin.lines);
  if (owner != nullptr) {
    owner->methods += text;
  } else {
    define(name, text);
  }
  return specialisations_[key] = {name, result.type, result.constant, std::move(body.assigns), result.result_names};
}

std::string Program::grad_mode_class() {
  if (!grad_mode_class_.empty()) return grad_mode_class_;
  grad_mode_class_ = unique_name("__torch__.rushlight.GradMode");
  define(grad_mode_class_, fmt::format(R"(class GradMode:
  enabled : bool
  def __init__(self: {0}, enabled: bool) -> NoneType:
    self.enabled = enabled
    return None
  def __enter__(self: {0}) -> NoneType:
    before = torch.is_grad_enabled()
    torch.set_grad_enabled(self.enabled)
    self.enabled = before
    return None
  def __exit__(self: {0}, kind: Any, error: Any, traceback: Any) -> NoneType:
    torch.set_grad_enabled(self.enabled)
    return None
)",
                                       grad_mode_class_));
  return grad_mode_class_;
}

Compiled Program::finish() && {
  for (ObjectType& object : objects_) {
    if (object.is_linked) continue;
    const std::string name = spell(object.type);
    // This is how an archive marks a module that can be indexed.
    if (is_container(*object.cls) && object.method_names.insert("__len__").second) {
      object.methods += fmt::format("  def __len__(self: {}) -> int:\n    return {}\n", name, contents(object).size());
    }
    const std::string body = declare_attributes(*this, object) + object.hook_lists + object.methods;
    define(name, fmt::format("class {}{}:\n{}", unqualified(name), object.is_module() ? "(Module)" : "",
                             body.empty() ? "  pass\n" : body));
  }
  return std::move(output);
}

}  // namespace rush::scripting::staged
