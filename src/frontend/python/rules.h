#pragma once

#include <span>

#include "core/conversions.h"
#include "core/format.h"
#include "frontend/python/body.h"
#include "frontend/python/spelling.h"

// The rules of the language, by the file that defines them. Each checks types, emits code into a Body, and throws a
// Fault for what doesn't compile.

namespace rush::scripting::staged {

using Kind = Type::Kind;
using Form = StagedValue::Form;

// statements.cpp

/// Compiles the requested function into `body.code`, and gives its result.
StagedValue compile_function(Body& body);
void compile_block(Body& body, std::span<const Stmt> block);
void emit_raise(Body& body, std::string_view exception, const StagedValue& message);
/// `message` is evaluated only if the condition fails, and may be null.
void compile_assertion(Body& body, const Expr& condition, const Expr* message);

// assignments.cpp

void compile_assignment(Body& body, const Stmt& stmt);
void compile_augmented(Body& body, const Stmt& stmt);
void compile_delete(Body& body, const Expr& target);
void assign(Body& body, const Expr& target, const StagedValue& value);
/// `value` as the annotation has it. `subject` is for messages.
StagedValue annotated(Body& body, const StagedValue& value, const Declared& declared, std::string_view subject);
/// Throws if TorchScript can't express the annotation and it isn't to be inferred.
void require_expressible(const Declared& declared, std::string_view subject);

// merge.cpp

/// The type of the variable `name` where it may be `a` or `b`.
std::optional<Type> common_type(Body& body, std::string_view name, const StagedValue& a, const StagedValue& b);

// loops.cpp

using Visit = FunctionRef<void(const StagedValue&)>;

void compile_loop(Body& body, const Stmt& loop);
/// `break` or `continue`.
void leave_trip(Body& body, bool stops);
/// Compiles `trip` for each item. It may assign the variables in `assigned`.
void for_each(Body& body, const Series& series, const Names& assigned, Visit trip);

// conditions.cpp

Condition test(Body& body, const Expr& expr);
/// `bool(operand)`.
StagedValue truth(Body& body, const StagedValue& operand);
StagedValue negation(Body& body, const StagedValue& flag);
StagedValue is_none(Body& body, const StagedValue& operand);
/// The operand, which is known to be of the type.
StagedValue narrow(Body& body, const StagedValue& operand, const Type& type);
/// `and` and `or`, which give one of their operands.
StagedValue short_circuit(Body& body, const Expr& expr);

// comparisons.cpp

StagedValue compare(Body& body, std::string_view symbol, const StagedValue& a, const StagedValue& b);
/// A comparison, or a chain of them.
StagedValue evaluate_comparison(Body& body, const Expr& expr);

// expressions.cpp

StagedValue evaluate(Body& body, const Expr& expr);
/// The same, but it must exist at run time.
StagedValue evaluate_value(Body& body, const Expr& expr);
StagedValue as_value(Body& body, const StagedValue& operand);
/// Data becomes a value, and any other entity stays what it is.
StagedValue load(Body& body, const Entity& entity);
StagedValue load(Body& body, const Value& value, const Type& type);
/// The operand's value, which has to be known by now. `subject` is for messages.
Value require_constant(const StagedValue& operand, const Type& type, std::string_view subject);

// displays.cpp

/// A tuple, a list, a dict or a comprehension.
StagedValue display(Body& body, const Expr& expr);
/// The items of a display or the arguments of a call, with what is starred spread out as far as is known.
Call evaluate_items(Body& body, std::span<const Expr> items);
StagedValue make_list(Body& body, const StagedValues& items, const std::optional<Type>& item_type = std::nullopt);
/// Of keys and values in turn.
StagedValue make_dict(Body& body, const StagedValues& parts, const std::optional<Type>& type = std::nullopt);
/// `[]` or `{}`, of the type that its first use calls for.
StagedValue empty_display(Body& body, const Expr& expr, Kind kind);
/// If the operand is an empty display whose type is still a guess, starts again with `type` for it.
void guess_again(Body& body, const StagedValue& operand, const Type& type);
/// A list of what `fill` passes to the function that it is given.
StagedValue collect(Body& body, FunctionRef<void(Visit)> fill);
/// Compiles `steps` for each combination that the clauses of a comprehension let through.
void comprehend(Body& body, std::span<const Expr> clauses, Body::Steps steps);
/// One list of all the items, where those at the positions in `spread` are lists themselves.
StagedValue concatenate(Body& body, const StagedValues& items, std::span<const size_t> spread);

// series.cpp

Series series_of(Body& body, const StagedValue& operand);
/// The items, if their number is known by now.
std::optional<StagedValues> known_items(Body& body, const StagedValue& operand);
/// The items of something that must have `count` of them.
StagedValues unpack(Body& body, const StagedValue& operand, size_t count);
StagedValue to_list(Body& body, const StagedValue& operand);
Series range_series(Body& body, const StagedValue& start, const StagedValue& stop, const StagedValue& step);
Series zip_series(Body& body, std::vector<Series> parts);

// conversions.cpp

/// 0 if the operand is of the type, more the further it has to be converted, and nothing if it can't be.
std::optional<int> conversion_cost(const StagedValue& operand, const Type& type, Leniency leniency = Leniency::Store);
/// The conversion must be possible. What the type accepts as it is keeps its own type.
StagedValue convert(Body& body, const StagedValue& operand, const Type& type);
/// In TorchScript a variable that held a number takes a tensor's one element. That is a last resort here, since Python
/// differs. Otherwise it returns `value` as it is.
StagedValue as_earlier_number(Body& body, const Type& earlier, const StagedValue& value);
/// Converts, or rejects the operand as `subject`.
StagedValue coerce(Body& body, const StagedValue& operand, const Type& type, std::string_view subject,
                   Leniency leniency = Leniency::Store);
/// A stand-in for a value that is never read.
StagedValue uninitialized(const Type& type);

// arithmetic.cpp

StagedValue unary(Body& body, std::string_view symbol, const StagedValue& operand);
StagedValue binary(Body& body, std::string_view symbol, const StagedValue& a, const StagedValue& b);
/// `a symbol= b`, which changes a tensor or a list in place.
StagedValue in_place(Body& body, std::string_view symbol, const StagedValue& a, const StagedValue& b);
/// The method by which a class defines an operator, such as "__add__" for "+", or "__iadd__" with the prefix "i".
std::string special_method(std::string_view symbol, std::string_view prefix = {});
/// The type in which arithmetic on two numbers is done.
Type promoted(const Type& a, const Type& b);

// text.cpp

/// An f-string.
StagedValue formatted(Body& body, const Expr& expr);
/// The message of an exception or a warning. If that can't be compiled, its source stands for it.
StagedValue message_of(Body& body, const Expr& expr);

// attributes.cpp

/// Nothing if there is no such attribute.
std::optional<StagedValue> find_attribute(Body& body, const StagedValue& owner, const std::string& name);
StagedValue get_attribute(Body& body, const StagedValue& owner, const std::string& name);
void set_attribute(Body& body, const StagedValue& owner, const std::string& name, const StagedValue& value,
                   const Declared& declared = {});
StagedValue read_attribute(Body& body, const StagedValue& owner, const Attribute& attribute);
/// Calls the method if the operand is an object whose own code defines it.
std::optional<StagedValue> call_special(Body& body, const StagedValue& operand, const std::string& method,
                                        StagedValues arguments = {});
/// Compiles a method that a `with` or an operator will call by itself, and so emits no call.
StagedValue compile_implied_call(Body& body, const StagedValue& object, const std::string& method,
                                 StagedValues arguments = {});

// modules.cpp

/// Whether it is or derives from one of PyTorch's containers, such as `Sequential`.
bool is_container(const Entity& cls);
/// Whether it is one of those containers itself, whose methods are built in.
bool is_stock_container(const Entity& cls);
/// What a container holds, or the children of any other module. Those that are None count.
std::vector<const Attribute*> contents(const ObjectType& object);
/// What a loop over a container goes through.
StagedValue iterate_module(Body& body, const StagedValue& container);
StagedValue index_module(Body& body, const StagedValue& container, const StagedValue& key);
bool is_module_method(const ObjectType& object, std::string_view name);
StagedValue call_module_method(Body& body, const StagedValue& module, const std::string& name);
/// Calls `forward` with the hooks.
StagedValue call_module(Body& body, const StagedValue& module, const Call& call);
/// Calls the module that a Choice picks.
StagedValue call_choice(Body& body, const StagedValue& choice, const Call& call, size_t first = 0);

// subscripts.cpp

/// One index of a subscript, evaluated.
struct Index {
  enum class Kind : uint8_t { Item, Slice, Ellipsis };

  Kind kind;
  StagedValues parts;  ///< The item, or the start, the stop and the step.
};

std::vector<Index> evaluate_indices(Body& body, const StagedValue& container, const Expr& index);
StagedValue get_item(Body& body, const StagedValue& container, const std::vector<Index>& indices);
void set_item(Body& body, const StagedValue& container, const std::vector<Index>& indices, const StagedValue& value);

// tensor_subscripts.cpp

StagedValue index_tensor(Body& body, const StagedValue& tensor, const std::vector<Index>& indices);
void assign_to_tensor(Body& body, const StagedValue& tensor, const std::vector<Index>& indices,
                      const StagedValue& value);

// tensors.cpp

std::optional<StagedValue> tensor_attribute(Body& body, const StagedValue& tensor, const std::string& name);
StagedValue call_tensor_method(Body& body, const StagedValue& tensor, const std::string& name, const Call& call);

// containers.cpp

/// A method of a list or a dict.
StagedValue call_container_method(Body& body, const StagedValue& container, const std::string& name, const Call& call);
/// Compiles the `__lt__` by which a list of objects is sorted.
void compile_ordering(Body& body, const StagedValue& list);
/// `value` as an item of a list, or as the value under `key` in a dict.
StagedValue as_item_of(Body& body, const StagedValue& container, const StagedValue& value,
                       const StagedValue* key = nullptr);

// operators.cpp

/// Chooses an overload by the schemas, and converts the arguments for it.
StagedValue call_operator(Body& body, const std::string& name, const Call& call);

// calls.cpp

StagedValue evaluate_call(Body& body, const Expr& expr);
StagedValue invoke(Body& body, const StagedValue& callee, const Call& call);

// functions.cpp

/// Calls a Function or a wrapper of one. If `method` isn't empty, it is that method of the first argument.
StagedValue call_function(Body& body, const Entity& function, const Call& given, const std::string& method = {});
/// The argument for each of the names, or null where there is none. Only the first `positional` may come by position.
std::vector<const StagedValue*> place_arguments(std::string_view callee, const std::vector<std::string_view>& names,
                                                size_t positional, const Call& call);
/// What the annotation of a parameter of `function` says, where a default of None makes it optional.
Declared declared_parameter(Program& program, const Entity& function, const ParameterDecl& parameter);
/// Null if it has no default.
const Entity* default_of(Program& program, const Entity& function, const ParameterDecl& parameter);
/// All but the parameters' types.
Request request_for(Program& program, const Entity& function, ObjectType* owner);

// loaded_code.cpp

StagedValue call_loaded_method(Body& body, const StagedValue& owner, const std::string& name, const Call& call);
StagedValue call_loaded_function(Body& body, const Entity& function, const Call& call);

// builtins.cpp

/// Nothing unless the function needs to see how its arguments are written.
std::optional<StagedValue> call_special_form(Body& body, const std::string& name, const Expr& call);
StagedValue call_builtin(Body& body, const std::string& name, const Call& call);

}  // namespace rush::scripting::staged
