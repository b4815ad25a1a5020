#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "base/function_ref.h"
#include "frontend/python/program.h"

namespace rush::scripting::staged {

/// A line of generated source. If it ends in a colon, it has a block.
struct Line {
  std::string text;
  int number = 0;  ///< Of the user's line that it comes from.
  std::vector<Line> body;
};
using Code = std::vector<Line>;

using Binding = std::shared_ptr<const StagedValue>;

/// What is known at one point of a function.
///
/// Archives have no `break`, `continue` or early `return`, so those assign variables too, and what follows them is
/// put under a test of `kSkips`. The usual merging of branches then folds away all that isn't needed.
struct Scope {
  static constexpr std::string_view kSkips = "$skips";      ///< The rest of the loop's body or the function.
  static constexpr std::string_view kStops = "$stops";      ///< The innermost loop.
  static constexpr std::string_view kReturns = "$returns";  ///< From the function.
  static constexpr std::string_view kResult = "$result";
  /// Alone, it marks that a `break` or a `continue` may have run. Before a name, it holds the variable as it was then.
  static constexpr std::string_view kSaved = "$:";

  /// Also, under dotted names, the types to which tests and assignments have narrowed attributes.
  std::map<std::string, Binding, std::less<>> names;
  bool raised = false;

  const StagedValue* find(std::string_view name) const;
  /// One of the first three variables above.
  StagedValue flag(std::string_view name) const;
  bool has_left() const { return raised || flag(kSkips).is_known(true); }
};

/// The type that a variable or an attribute has if a test comes out one way.
struct Fact {
  std::string name;
  Type type;
};

struct Condition {
  StagedValue flag;
  std::vector<Fact> if_true;
  std::vector<Fact> if_false;
};

/// One side of a branch, or the body of a loop, compiled but not yet placed.
struct Arm {
  Code code;
  Scope scope;
};

/// The state of compiling one function for certain types. The rules of the language, in `rules.h`, work on it.
class Body {
 public:
  using Steps = FunctionRef<void()>;

  struct Place {
    std::string_view span;
    int line = 0;
  };

  Body(Program& program, const Request& request, std::string types)
      : program(program), request(request), types(std::move(types)) {}

  Program& program;
  const Request& request;
  const std::string types;  ///< Those of its parameters, spelled out.

  Code code;  ///< Of the block being compiled.
  Scope scope;
  Place place;                  ///< After an error, it is where that arose.
  bool* loop_breaks = nullptr;  ///< Whether the innermost loop has a `break`. Null outside any.
  int unrollable_loops = 0;     ///< How many of the loops around have a known length.
  bool in_message = false;      ///< Of an exception or a warning, where formats needn't be kept to.

  std::map<std::string, Type, std::less<>> declared;  ///< The annotated variables.
  std::set<const Expr*> filled_displays;              ///< The empty ones whose guessed types have been relied on.
  std::set<std::string> assigns;                      ///< Attributes.
  std::vector<AttributeKey> suspects;

  const Entity& function() const { return *request.source->entity; }

  std::string temporary() { return "_" + std::to_string(temporaries_++); }
  void emit(std::string text, Code block = {}) { code.push_back({std::move(text), place.line, std::move(block)}); }
  /// Emits `expression`, and gives its value.
  StagedValue let(Type type, const std::string& expression);
  /// Emits a call of an operator such as "aten::add", unless its result is a constant.
  StagedValue apply(std::string_view op, const StagedValues& arguments, Type result,
                    const std::vector<std::string>& keywords = {});
  /// Emits the first assignment of a variable that will be assigned again.
  void declare(const std::string& name, const Type& type, const std::string& value);

  void bind(std::string_view name, StagedValue operand);
  void set_flags(const StagedValue& skips, const StagedValue& stops, const StagedValue& returns);
  /// Forgets all the variables that `break`, `continue` and `return` assign.
  void clear_exits();
  void assume(const std::vector<Fact>& facts);
  /// Forgets what was known of any attribute with this name.
  void note_assigned(const std::string& attribute);
  /// Notes that the code depends on the operand's value.
  void suspect(const StagedValue& operand);

  /// Runs `steps` with `arm` for the current block and scope.
  void within(Arm& arm, Steps steps);
  Arm arm(const std::vector<Fact>& facts, Steps steps);
  /// Emits an `if`, and merges the scopes of its arms. merge.cpp
  void join(const StagedValue& flag, Arm yes, Arm no);
  /// Compiles only the side that is taken, if that is known.
  void branch(const Condition& condition, Steps yes, Steps no);
  StagedValue choose(const Condition& condition, FunctionRef<StagedValue()> yes, FunctionRef<StagedValue()> no);
  /// Compiles `steps` to run unless a `break`, a `continue` or a `return` has.
  void unless_skipped(Steps steps);

 private:
  int temporaries_ = 0;
};

/// Gives a variable another value for as long as it lives.
template <typename T>
class Override {
 public:
  Override(T& variable, T value) : variable_(variable), before_(std::exchange(variable, std::move(value))) {}
  Override(const Override&) = delete;
  Override& operator=(const Override&) = delete;
  ~Override() { variable_ = std::move(before_); }

 private:
  T& variable_;
  T before_;
};

/// The operand as it is once a variable or a container refers to it.
StagedValue shared(StagedValue operand);

}  // namespace rush::scripting::staged
