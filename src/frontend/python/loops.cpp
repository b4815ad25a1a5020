// Loops. Those over items of different types are unrolled.

#include <algorithm>

#include "frontend/python/rules.h"

namespace rush::scripting::staged {
namespace {

constexpr int64_t kMostUnrolled = 4096;

/// At the end of a trip, brings back the variables of the paths that left it early.
void resume(Body& body) {
  if (body.scope.raised || body.scope.find(Scope::kSaved) == nullptr) return;
  const auto is_saved = [](const auto& entry) { return entry.first.starts_with(Scope::kSaved); };
  const StagedValue returns = body.scope.flag(Scope::kReturns);
  const auto restore = [&] {
    std::erase_if(body.scope.names, [](const auto& entry) { return !entry.first.starts_with('$'); });
    for (const auto& entry : std::map(body.scope.names)) {
      if (is_saved(entry) && entry.first != Scope::kSaved)
        body.scope.names[entry.first.substr(Scope::kSaved.size())] = entry.second;
    }
    std::erase_if(body.scope.names, is_saved);
    body.bind(Scope::kSkips, constant(false));
  };
  body.branch({body.scope.flag(Scope::kSkips)}, restore, [&] {
    std::erase_if(body.scope.names, is_saved);
    body.bind(Scope::kSkips, constant(false));
  });
  body.bind(Scope::kSkips, returns);
}

void unroll(Body& body, const Series& series, int64_t first, Visit trip) {
  for (int64_t i = first; i < series.length.constant->to_int() && !body.scope.raised; ++i) {
    const StagedValue stops = body.scope.flag(Scope::kStops);
    if (!stops.is_known(false)) {
      const bool only_returns = stops.code == body.scope.flag(Scope::kReturns).code;
      return body.branch(
          {stops},
          [&] {
            if (only_returns) body.bind(Scope::kSkips, constant(true));
          },
          [&] {
            body.clear_exits();
            unroll(body, series, i, trip);
          });
    }
    trip(series.item(constant(i)));
    resume(body);
  }
}

/// A loop that remains one. The variables that it assigns are carried from trip to trip.
class Repetition {
 public:
  /// It goes through `series`, or else runs while `condition` holds.
  Repetition(Body& body, const Series* series, const Expr* condition)
      : body_(body), series_(series), condition_(condition) {}

  void compile(const Names& assigned, Visit trip) {
    for (const std::string_view name : assigned) {
      const StagedValue* entry = body_.scope.find(name);
      if (entry != nullptr && entry->is_value())
        carried_.push_back({std::string(name), *entry, entry->type, body_.temporary()});
    }
    const Condition first = condition_ != nullptr ? test(body_, *condition_) : Condition{constant(true)};
    if (first.flag.is_known(false)) return;
    // A trip may show that a variable needs a wider type, or that what was known of an attribute doesn't last.
    constexpr int kMostAttempts = 16;
    for (int attempt = 0; attempt < kMostAttempts; ++attempt) {
      is_settled_ = true;
      Arm inside = body_.arm({}, [&] { compile_trip(first, trip); });
      if (!inside.scope.has_left()) {
        const auto is_lost = [&](const auto& entry) {
          const StagedValue* end = inside.scope.find(entry.first);
          return entry.first.find('.') != std::string::npos &&
                 (end == nullptr || !accepts(entry.second->type, end->type));
        };
        if (std::erase_if(body_.scope.names, is_lost) > 0) is_settled_ = false;
      }
      if (is_settled_) return place(first.flag, std::move(inside.code), assigned);
    }
    reject("the types of this loop's variables keep changing");
  }

 private:
  struct Carried {
    std::string name;
    StagedValue entry;
    Type type;
    std::string code;
  };

  void bind_carried() {
    for (const Carried& each : carried_) {
      StagedValue variable = runtime(each.type, each.code);
      variable.empty_display = each.entry.empty_display;
      body_.bind(each.name, std::move(variable));
    }
  }

  void compile_trip(const Condition& first, Visit trip) {
    breaks_ = false;
    const Override inside(body_.loop_breaks, &breaks_);
    bind_carried();
    if (condition_ != nullptr && !first.if_true.empty()) body_.assume(test(body_, *condition_).if_true);
    trip(series_ != nullptr ? series_->item(runtime(kInt, counter_)) : StagedValue());
    resume(body_);
    if (body_.scope.raised) return;

    const StagedValue stops = body_.scope.flag(Scope::kStops);
    may_stop_ = !stops.is_known(false);
    if (const StagedValue* result = body_.scope.find(Scope::kResult)) {
      result_type_ = result->type;
      body_.emit(fmt::format("{} = {}", returns_, body_.scope.flag(Scope::kReturns).code));
      body_.emit(fmt::format("{} = {}", result_, result->code));
    }
    if (body_.scope.has_left()) return body_.emit(goes_on_ + " = False");
    carry_over();
    bind_carried();
    if (series_ != nullptr && !may_stop_) return;
    if (series_ != nullptr) body_.emit(fmt::format("{0} = torch.add({0}, 1)", counter_));
    body_.clear_exits();
    const StagedValue more = body_.choose({stops}, [] { return constant(false); }, [&] { return has_more(); });
    body_.emit(fmt::format("{} = {}", goes_on_, more.code));
  }

  StagedValue has_more() {
    return series_ != nullptr ? body_.apply("aten::lt", {runtime(kInt, counter_), series_->length}, kBool)
                              : test(body_, *condition_).flag;
  }

  void carry_over() {
    std::vector<std::string> targets;
    StagedValues values;
    for (Carried& each : carried_) {
      const StagedValue* found = body_.scope.find(each.name);
      if (found == nullptr || found->form == Form::Missing)
        reject(fmt::format("'{}' {}", each.name, found != nullptr ? found->text : "is lost"));
      const StagedValue end = as_earlier_number(body_, each.type, as_value(body_, *found));
      if (!accepts(each.type, end.type) && !widen(each, end)) continue;
      targets.push_back(each.code);
      values.push_back(convert(body_, end, each.type));
    }
    if (!targets.empty()) body_.emit(fmt::format("{} = {}", join(targets), spell(values)));
  }

  /// Returns whether the type can stay as it is.
  bool widen(Carried& variable, const StagedValue& end) {
    StagedValue before = variable.entry;
    before.type = variable.type;
    std::optional<Type> wider = common_type(body_, variable.name, before, end);
    if (!wider && before.is(Kind::Int) && end.is(Kind::Float)) wider = kFloat;
    if (!wider)
      reject(fmt::format("'{}' is {} before the loop, and {} after a trip", variable.name, describe(before),
                         describe(end)),
             {before, end});
    if (same_type(*wider, variable.type)) return true;
    variable.type = *wider;
    return is_settled_ = false;
  }

  void place(const StagedValue& first, Code code, const Names& assigned) {
    for (const Carried& each : carried_)
      body_.declare(each.code, each.type, convert(body_, each.entry, each.type).code);
    if (result_type_) {
      body_.declare(result_, *result_type_, uninitialized(*result_type_).code);
      body_.emit(returns_ + " = False");
    }
    if (series_ != nullptr && !may_stop_) {
      body_.emit(fmt::format("for {} in range({}):", counter_, series_->length.code), std::move(code));
    } else {
      if (series_ != nullptr) body_.emit(counter_ + " = 0");
      body_.emit(fmt::format("{} = {}", goes_on_, series_ != nullptr ? has_more().code : first.code));
      body_.emit(fmt::format("while {}:", goes_on_), std::move(code));
    }
    for (const std::string_view name : assigned)
      body_.bind(name, missing("is assigned only inside a loop, which may not run"));
    bind_carried();
    if (!result_type_) return;
    const bool is_endless = condition_ != nullptr && condition_->kind == Expr::Kind::Literal && !breaks_;
    body_.bind(Scope::kResult, runtime(*result_type_, result_));
    body_.bind(Scope::kReturns, is_endless ? constant(true) : runtime(kBool, returns_));
  }

  Body& body_;
  const Series* series_;
  const Expr* condition_;
  std::vector<Carried> carried_;
  std::string counter_ = body_.temporary();
  std::string goes_on_ = body_.temporary();
  std::string returns_ = body_.temporary();
  std::string result_ = body_.temporary();
  std::optional<Type> result_type_;  // If it may return.
  bool breaks_ = false;
  bool may_stop_ = false;
  bool is_settled_ = false;
};

/// After a loop, only a `return` still skips anything.
void end_loop(Body& body) {
  const StagedValue returns = body.scope.flag(Scope::kReturns);
  body.set_flags(returns, returns, returns);
}

}  // namespace

void for_each(Body& body, const Series& series, const Names& assigned, Visit trip) {
  const bool is_known = series.length.constant && series.length.constant->to_int() <= kMostUnrolled;
  if (!series.unrolled) {
    Arm attempt{.scope = body.scope};
    try {
      const Override known(body.unrollable_loops, body.unrollable_loops + (is_known ? 1 : 0));
      body.within(attempt, [&] { Repetition(body, &series, nullptr).compile(assigned, trip); });
      std::ranges::move(attempt.code, std::back_inserter(body.code));
      body.scope = std::move(attempt.scope);
      return end_loop(body);
    } catch (const Fault& fault) {
      if (!fault.wants_constant || !is_known) throw;
    }
  }
  bool breaks = false;
  const Override inside(body.loop_breaks, &breaks);
  unroll(body, series, 0, trip);
  end_loop(body);
}

void compile_loop(Body& body, const Stmt& loop) {
  if (!loop.otherwise.empty()) unsupported("'else' after a loop");
  const Names assigned = assigned_names(loop);
  if (loop.kind == Stmt::Kind::While) {
    Repetition(body, nullptr, &*loop.value).compile(assigned, [&](const StagedValue&) {
      compile_block(body, loop.body);
    });
    return end_loop(body);
  }
  for_each(body, series_of(body, evaluate(body, *loop.value)), assigned, [&](const StagedValue& item) {
    assign(body, loop.targets[0], item);
    compile_block(body, loop.body);
  });
}

void leave_trip(Body& body, bool stops) {
  if (body.loop_breaks == nullptr) reject("this must be inside a loop");
  *body.loop_breaks |= stops;
  for (const auto& [name, binding] : std::map(body.scope.names)) {
    if (!name.starts_with('$') && name.find('.') == name.npos)
      body.scope.names[std::string(Scope::kSaved) + name] = binding;
  }
  body.bind(Scope::kSaved, constant(true));
  body.set_flags(constant(true), constant(stops), constant(false));
}

}  // namespace rush::scripting::staged
