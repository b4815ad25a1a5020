#include "frontend/python/sources.h"

#include <algorithm>

#include "base/fork.h"
#include "core/format.h"
#include "frontend/python/fault.h"
#include "program/source/lexer.h"

namespace rush::scripting::staged {

const Parsed* Sources::find(const Entity& definition) {
  if (const auto known = parsed_.find(&definition); known != parsed_.end()) {
    return known->second ? &*known->second : nullptr;
  }
  Host::Source source = definition.handle != nullptr ? host_.source(definition) : Host::Source();
  std::vector<Stmt> statements;
  try {
    if (!source.text.empty()) statements = parse_python(source.text, source.file, source.line);
  } catch (const SyntaxError& error) {
    Fault fault(error.problem);
    fault.locate(source.file, source.text, error.span);
    throw Fault(fault);
  }
  std::optional<Parsed>& parsed = parsed_[&definition];
  if (statements.empty()) return nullptr;
  return &parsed.emplace(Parsed{&definition, std::move(source), std::move(statements[0])});
}

const Parsed& Sources::function(const Entity& function) {
  const std::string_view name = unqualified(function.name);
  if (name == "<lambda>") unsupported("'lambda'", "Write the function with 'def'");
  const Parsed* parsed = find(function);
  if (parsed == nullptr) fail<Fault>("the source of {} can't be found. Define it in a file", name);
  if (parsed->stmt.kind == Stmt::Kind::Unsupported) unsupported(fmt::format("{}, in {},", parsed->stmt.name, name));
  if (parsed->stmt.kind != Stmt::Kind::Def) {
    fail<Fault>("{}:{} no longer defines {}. Import the file again", parsed->source.file, parsed->source.line, name);
  }
  return *parsed;
}

Inherited Sources::inherited(const Entity& cls, std::string_view name, const Entity* after) const {
  const auto skipped = std::ranges::find(cls.items, after);
  for (const Entity* base : std::span(skipped == cls.items.end() ? cls.items.begin() : skipped + 1, cls.items.end())) {
    const auto listed = std::ranges::find(base->members, name, &Entity::Member::name);
    if (base->handle == nullptr && listed != base->members.end()) return {listed->entity, base};
    if (const Entity* found = base->handle != nullptr ? host_.member(*base, name) : nullptr) return {found, base};
  }
  return {};
}

const Entity* Sources::member(const Entity& owner, std::string_view name) {
  if (owner.kind == Entity::Kind::Namespace || owner.kind == Entity::Kind::CustomTuple)
    return host_.member(owner, name);
  if (owner.kind == Entity::Kind::Enum) {
    for (const Value& member : owner.value.items()) {
      if (member.is_tuple() && member[0].string() == name) return keep({.kind = Entity::Kind::Data, .value = member});
    }
  }
  const bool is_class = owner.kind >= Entity::Kind::Class && owner.kind <= Entity::Kind::Enum;
  return is_class ? inherited(owner, name).entity : nullptr;
}

const Entity* well_known(std::string_view name) {
  const auto& known = made_once([] {
    std::map<std::string_view, Entity> entities;
    const auto add = [&](std::string_view spelling, std::string_view meaning) {
      entities[spelling] = {.kind = Entity::Kind::Builtin, .name = std::string(meaning)};
    };
    for (const char* same :
         {"Any", "Final", "Infer", "Literal", "Mapping", "NoneType", "Optional", "Sequence", "Tensor", "Union", "bool",
          "complex", "dict", "float", "int", "list", "number", "str", "tuple"}) {
      add(same, same);
    }
    add("List", "list");
    add("Dict", "dict");
    add("Tuple", "tuple");
    add("Device", "device");
    return entities;
  });
  const auto found = known.find(name);
  return found == known.end() ? nullptr : &found->second;
}

const Entity& unwrapped(const Entity& function) {
  const bool wraps = function.kind >= Entity::Kind::Unused && function.kind <= Entity::Kind::Property;
  return wraps ? unwrapped(*function.items[0]) : function;
}

bool derives_from(const Entity& cls, std::string_view base) {
  return std::ranges::any_of(cls.items, [&](const Entity* item) { return item->name == base; });
}

std::string_view number_operator(std::string_view symbol) {
  constexpr std::pair<std::string_view, std::string_view> kOperators[] = {
      {"+", "aten::add"},       {"-", "aten::sub"},       {"*", "aten::mul"},         {"/", "aten::div"},
      {"//", "aten::floordiv"}, {"%", "aten::remainder"}, {"**", "aten::pow"},        {"&", "aten::__and__"},
      {"|", "aten::__or__"},    {"^", "aten::__xor__"},   {"<<", "aten::__lshift__"}, {">>", "aten::__rshift__"},
      {"==", "aten::eq"},       {"!=", "aten::ne"},       {"<", "aten::lt"},          {"<=", "aten::le"},
      {">", "aten::gt"},        {">=", "aten::ge"},       {"@", "aten::matmul"}};
  const auto* found = std::ranges::find(kOperators, symbol, &std::pair<std::string_view, std::string_view>::first);
  if (found == std::end(kOperators)) unsupported(fmt::format("the operator {}", symbol));
  return found->second;
}

}  // namespace rush::scripting::staged
