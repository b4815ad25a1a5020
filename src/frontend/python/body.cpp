#include "frontend/python/body.h"

#include <algorithm>

#include "frontend/python/spelling.h"
#include "ops/dispatch/table.h"

namespace rush::scripting::staged {
namespace {

std::optional<Value> fold(std::string_view op, const StagedValues& arguments, const Type& result,
                          const std::vector<std::string>& keywords) {
  const bool is_scalar = result.kind >= Type::Kind::Bool && result.kind <= Type::Kind::Device;
  if (!is_scalar || arguments.empty() || !(op.starts_with("aten::") || op.starts_with("prim::"))) return std::nullopt;
  std::vector<Value> values;
  for (const StagedValue& argument : arguments) {
    if (!argument.constant) return std::nullopt;
    values.push_back(*argument.constant);
  }
  try {
    const Value value = ops::OperatorTable::builtin().call(op, {values, keywords});
    return is_instance(value, result) ? std::optional(value) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;  // It is an error only if it runs.
  }
}

/// PyTorch's importer knows the conversions only by Python's names for them.
std::string spell_callee(std::string_view op) {
  if (op == "aten::Int") return "int";
  if (op == "aten::Float") return "float";
  if (op == "aten::Bool") return "bool";
  if (op == "aten::Complex") return "complex";
  return op == "prim::Print" ? "print" : spell_operator(op);
}

}  // namespace

const StagedValue* Scope::find(std::string_view name) const {
  const auto found = names.find(name);
  return found == names.end() ? nullptr : found->second.get();
}

StagedValue Scope::flag(std::string_view name) const {
  const StagedValue* found = find(name);
  return found != nullptr ? *found : constant(false);
}

StagedValue shared(StagedValue operand) {
  operand.is_fresh = false;
  if (operand.is(Type::Kind::List) || operand.is(Type::Kind::Dict)) {
    operand.has_items = false;
    operand.items.clear();
  }
  for (StagedValue& item : operand.items) item = shared(std::move(item));
  return operand;
}

StagedValue Body::let(Type type, const std::string& expression) {
  if (type.kind == Type::Kind::None) {
    emit(expression);
    return constant({});
  }
  std::string name = temporary();
  emit(fmt::format("{} = {}", name, expression));
  return runtime(std::move(type), std::move(name));
}

StagedValue Body::apply(std::string_view op, const StagedValues& arguments, Type result,
                        const std::vector<std::string>& keywords) {
  if (const std::optional<Value> value = fold(op, arguments, result, keywords)) return constant(*value);
  return let(std::move(result), fmt::format("{}({})", spell_callee(op), spell(arguments, keywords)));
}

void Body::declare(const std::string& name, const Type& type, const std::string& value) {
  // Naming a module's class would tie the code to it.
  const bool is_evident = type.kind == Type::Kind::Class || type.kind == Type::Kind::Tensor;
  emit(is_evident ? fmt::format("{} = {}", name, value) : fmt::format("{} : {} = {}", name, spell(type), value));
}

void Body::bind(std::string_view name, StagedValue operand) {
  const std::string prefix = fmt::format("{}.", name);
  for (auto fact = scope.names.lower_bound(prefix); fact != scope.names.end() && fact->first.starts_with(prefix);) {
    fact = scope.names.erase(fact);
  }
  scope.names[std::string(name)] = std::make_shared<const StagedValue>(shared(std::move(operand)));
}

void Body::set_flags(const StagedValue& skips, const StagedValue& stops, const StagedValue& returns) {
  bind(Scope::kSkips, skips);
  bind(Scope::kStops, stops);
  bind(Scope::kReturns, returns);
}

void Body::clear_exits() {
  std::erase_if(scope.names, [](const auto& entry) { return entry.first.starts_with('$'); });
}

void Body::assume(const std::vector<Fact>& facts) {
  for (const auto& [name, type] : facts) {
    if (name.find('.') != name.npos) {
      scope.names[name] = std::make_shared<const StagedValue>(StagedValue{.type = type});
      continue;
    }
    const auto variable = scope.names.find(name);
    if (variable == scope.names.end() || !variable->second->is_value() || accepts(type, variable->second->type))
      continue;
    const Binding before = variable->second;
    StagedValue refined = type.kind == Type::Kind::None
                              ? constant({})
                              : let(type, fmt::format("unchecked_cast({}, {})", spell(type), before->code));
    refined.attribute = before->attribute;
    refined.unrefined = before->unrefined ? before->unrefined : before;
    variable->second = std::make_shared<const StagedValue>(std::move(refined));
  }
}

void Body::note_assigned(const std::string& attribute) {
  assigns.insert(attribute);
  const std::string part = fmt::format(".{}.", attribute);
  std::erase_if(scope.names, [&](const auto& entry) { return (entry.first + '.').find(part) != std::string::npos; });
}

void Body::suspect(const StagedValue& operand) {
  const Attribute* attribute = operand.attribute;
  if (attribute == nullptr || operand.constant || attribute->name() == "training") return;
  if (is_numeric(attribute->type) || operand.is(Type::Kind::String) || operand.is(Type::Kind::Enum)) {
    suspects.push_back(attribute->key);
  }
}

void Body::within(Arm& arm, Steps steps) {
  const Override outer_code(code, std::move(arm.code));
  const Override outer_scope(scope, std::move(arm.scope));
  const Place outer_place = place;
  steps();
  arm = {std::move(code), std::move(scope)};
  place = outer_place;
}

Arm Body::arm(const std::vector<Fact>& facts, Steps steps) {
  Arm arm = {.scope = scope};
  within(arm, [&] {
    assume(facts);
    steps();
  });
  return arm;
}

void Body::branch(const Condition& condition, Steps yes, Steps no) {
  if (condition.flag.constant) {
    const bool taken = condition.flag.is_known(true);
    assume(taken ? condition.if_true : condition.if_false);
    return taken ? yes() : no();
  }
  Arm first = arm(condition.if_true, yes);
  join(condition.flag, std::move(first), arm(condition.if_false, no));
}

StagedValue Body::choose(const Condition& condition, FunctionRef<StagedValue()> yes, FunctionRef<StagedValue()> no) {
  if (condition.flag.constant) {
    StagedValue taken;
    branch(condition, [&] { taken = yes(); }, [&] { taken = no(); });
    return taken;
  }
  const std::string name = "?" + temporary();
  branch(condition, [&] { bind(name, yes()); }, [&] { bind(name, no()); });
  const StagedValue chosen = *scope.names.extract(name).mapped();
  if (chosen.form == StagedValue::Form::Missing) reject("the expression " + chosen.text, chosen.items);
  return chosen;
}

void Body::unless_skipped(Steps steps) {
  if (scope.raised) return;
  branch(
      {scope.flag(Scope::kSkips)}, [&] { bind(Scope::kSkips, constant(true)); },
      [&] {
        clear_exits();
        steps();
      });
}

}  // namespace rush::scripting::staged
