// Where two arms of a branch meet.

#include <algorithm>

#include "frontend/python/rules.h"
#include "frontend/python/spelling.h"

namespace rush::scripting::staged {
namespace {

class Merger {
 public:
  Merger(Body& body, Arm& yes, Arm& no) : body_(body), arms_{&yes, &no} {}

  Scope run() {
    std::set<std::string> names;
    for (const Arm* arm : arms_) {
      for (const auto& [name, binding] : arm->scope.names) names.insert(name);
    }
    Scope merged;
    for (const std::string& name : names) {
      if (Binding binding = merge(name)) merged.names.emplace(name, std::move(binding));
    }
    return merged;
  }

 private:
  static Binding hold(StagedValue operand) { return std::make_shared<const StagedValue>(std::move(operand)); }

  static Binding lookup(const Scope& scope, std::string_view name) {
    const auto found = scope.names.find(name);
    return found == scope.names.end() ? nullptr : found->second;
  }

  static bool is_flag(std::string_view name) {
    return name == Scope::kSkips || name == Scope::kStops || name == Scope::kReturns;
  }

  /// Whether nothing that runs after this arm will read the variable.
  static bool is_dead(const Scope& scope, std::string_view name) {
    if (name.starts_with(Scope::kSaved)) return scope.find(Scope::kSaved) == nullptr;
    return name.starts_with('$') ? name == Scope::kResult && scope.find(name) == nullptr : scope.has_left();
  }

  Binding merge(const std::string& name) {
    const bool dead[] = {is_dead(arms_[0]->scope, name), is_dead(arms_[1]->scope, name)};
    Binding ends[] = {lookup(arms_[0]->scope, name), lookup(arms_[1]->scope, name)};
    if (dead[0] && dead[1]) return nullptr;
    if (dead[0] || dead[1]) return survivor(name, ends[dead[0] ? 1 : 0], dead[0] ? 1 : 0);
    if (ends[0] == ends[1]) return ends[0];
    if (name.find('.') != name.npos)
      return ends[0] && ends[1] && same_type(ends[0]->type, ends[1]->type) ? ends[0] : nullptr;
    for (Binding& end : ends) {
      if (!end && !is_flag(name)) return hold(missing("isn't assigned in every branch that leads here"));
      if (!end) end = hold(constant(false));
      if (end->form == StagedValue::Form::Missing) return end;
    }

    const auto original = [](const Binding& end) { return end->unrefined ? end->unrefined : end; };
    if (original(ends[0]) == original(ends[1]) && !same_type(ends[0]->type, ends[1]->type)) return original(ends[0]);
    if (ends[0]->constant && ends[1]->constant && ends[0]->code == ends[1]->code) return ends[0];
    if (ends[0]->form == StagedValue::Form::Entity && ends[0]->entity == ends[1]->entity) return ends[0];
    const Binding outer = name == Scope::kResult ? nullptr : lookup(body_.scope, name);
    for (const int side : {0, 1}) {
      if (!outer || !outer->is_value() || !ends[side]->is(Type::Kind::Tensor) || !ends[1 - side]->is_number()) continue;
      body_.within(*arms_[side], [&] { ends[side] = hold(as_earlier_number(body_, outer->type, *ends[side])); });
    }
    return both(name, *ends[0], *ends[1]);
  }

  /// Carries a variable out of the only arm after which it matters.
  Binding survivor(std::string_view name, const Binding& end, int live) {
    const bool is_saved = name.starts_with(Scope::kSaved);
    const bool is_outer =
        end == lookup(body_.scope, name) || (is_saved && end == lookup(body_.scope, name.substr(Scope::kSaved.size())));
    if (!end || is_outer || end->constant || name.find('.') != name.npos) return end;
    if (end->form == StagedValue::Form::Entity || end->form == StagedValue::Form::Missing) return end;
    if (!end->is_value()) return hold(missing(fmt::format("is {}, which can't leave its branch", describe(*end))));

    StagedValue merged = variable_like(*end, end->type);
    merged.unrefined = end->unrefined == lookup(body_.scope, name) ? end->unrefined : nullptr;
    for (const int side : {0, 1}) {
      body_.within(*arms_[side], [&] {
        body_.declare(merged.code, merged.type, side == live ? end->code : uninitialized(end->type).code);
      });
    }
    return hold(std::move(merged));
  }

  Binding both(std::string_view name, const StagedValue& a, const StagedValue& b) {
    std::optional<Type> type = a.is_value() && b.is_value() ? common_type(body_, name, a, b) : std::nullopt;
    if (!type && name == Scope::kResult) {
      reject(fmt::format("the function returns {} in one branch and {} in another. Annotate its result with a Union",
                         describe(a), describe(b)),
             {a, b});
    }
    if (!type) {
      StagedValue clash = missing(fmt::format("is {} in one branch and {} in the other", describe(a), describe(b)));
      clash.items = {a, b};
      return hold(std::move(clash));
    }
    const StagedValue merged = variable_like(a.is(Type::Kind::None) ? b : a, *type);
    for (const int side : {0, 1}) {
      body_.within(*arms_[side],
                   [&] { body_.declare(merged.code, *type, convert(body_, side == 0 ? a : b, *type).code); });
    }
    return hold(merged);
  }

  StagedValue variable_like(const StagedValue& model, const Type& type) {
    return {.type = type, .code = body_.temporary(), .text = model.text, .empty_display = model.empty_display};
  }

  Body& body_;
  Arm* arms_[2];
};

}  // namespace

std::optional<Type> common_type(Body& body, std::string_view name, const StagedValue& a, const StagedValue& b) {
  if (std::optional<Type> type = unify(a.type, b.type)) return type;
  if (name.starts_with(Scope::kSaved)) name.remove_prefix(Scope::kSaved.size());
  const auto declared = body.declared.find(name);
  if (declared != body.declared.end() && accepts(declared->second, a.type) && accepts(declared->second, b.type)) {
    return declared->second;
  }
  guess_again(body, a, b.type);
  guess_again(body, b, a.type);
  return std::nullopt;
}

void Body::join(const StagedValue& flag, Arm yes, Arm no) {
  // Whatever follows an arm that raises is reached only through the other, which can then stay out of the `if`.
  Code after;
  if (yes.scope.raised || no.scope.raised) {
    Arm& rest = yes.scope.raised ? no : yes;
    after = std::exchange(rest.code, {});
    scope = std::move(rest.scope);
  } else {
    scope = Merger(*this, yes, no).run();
  }
  if (!yes.code.empty() || !no.code.empty()) emit(fmt::format("if {}:", flag.code), std::move(yes.code));
  if (!no.code.empty()) emit("else:", std::move(no.code));
  std::ranges::move(after, std::back_inserter(code));
}

}  // namespace rush::scripting::staged
