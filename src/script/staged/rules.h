#pragma once

#include <span>

#include "core/format.h"
#include "script/staged/body.h"
#include "script/staged/spelling.h"

// The rules of the language, by the file that defines them. Each checks types, emits code into a Body, and throws a
// Fault for what doesn't compile.

namespace rush::scripting::staged {

using Kind = Type::Kind;
using Form = Operand::Form;

// statements.cpp

/// Compiles the requested function into `body.code`, and gives its result.
Operand compile_function(Body& body);
void compile_block(Body& body, std::span<const Stmt> block);
void emit_raise(Body& body, std::string_view exception, const Operand& message);
/// `message` is evaluated only if the condition fails, and may be null.
void compile_assertion(Body& body, const Expr& condition, const Expr* message);

// assignments.cpp

void compile_assignment(Body& body, const Stmt& stmt);
void compile_augmented(Body& body, const Stmt& stmt);
void compile_delete(Body& body, const Expr& target);
void assign(Body& body, const Expr& target, const Operand& value);
/// `value` as the annotation has it. `subject` is for messages.
Operand annotated(Body& body, const Operand& value, const Declared& declared, std::string_view subject);
/// Throws if TorchScript can't express the annotation and it isn't to be inferred.
void require_expressible(const Declared& declared, std::string_view subject);

// merge.cpp

/// The type of the variable `name` where it may be `a` or `b`.
std::optional<Type> common_type(Body& body, std::string_view name, const Operand& a, const Operand& b);

// loops.cpp

using Visit = FunctionRef<void(const Operand&)>;

void compile_loop(Body& body, const Stmt& loop);
/// `break` or `continue`.
void leave_trip(Body& body, bool stops);
/// Compiles `trip` for each item. It may assign the variables in `assigned`.
void for_each(Body& body, const Series& series, const Names& assigned, Visit trip);

// conditions.cpp

Condition test(Body& body, const Expr& expr);
/// `bool(operand)`.
Operand truth(Body& body, const Operand& operand);
Operand negation(Body& body, const Operand& flag);
Operand is_none(Body& body, const Operand& operand);
/// The operand, which is known to be of the type.
Operand narrow(Body& body, const Operand& operand, const Type& type);
/// `and` and `or`, which give one of their operands.
Operand short_circuit(Body& body, const Expr& expr);

// comparisons.cpp

Operand compare(Body& body, std::string_view symbol, const Operand& a, const Operand& b);
/// A comparison, or a chain of them.
Operand evaluate_comparison(Body& body, const Expr& expr);

// expressions.cpp

Operand evaluate(Body& body, const Expr& expr);
/// The same, but it must exist at run time.
Operand evaluate_value(Body& body, const Expr& expr);
Operand as_value(Body& body, const Operand& operand);
/// Data becomes a value, and any other entity stays what it is.
Operand load(Body& body, const Entity& entity);
Operand load(Body& body, const Value& value, const Type& type);
/// The operand's value, which has to be known by now. `subject` is for messages.
Value require_constant(const Operand& operand, const Type& type, std::string_view subject);

// displays.cpp

/// A tuple, a list, a dict or a comprehension.
Operand display(Body& body, const Expr& expr);
/// The items of a display or the arguments of a call, with what is starred spread out as far as is known.
Call evaluate_items(Body& body, std::span<const Expr> items);
Operand make_list(Body& body, const Operands& items, const std::optional<Type>& item_type = std::nullopt);
/// Of keys and values in turn.
Operand make_dict(Body& body, const Operands& parts, const std::optional<Type>& type = std::nullopt);
/// `[]` or `{}`, of the type that its first use calls for.
Operand empty_display(Body& body, const Expr& expr, Kind kind);
/// If the operand is an empty display whose type is still a guess, starts again with `type` for it.
void guess_again(Body& body, const Operand& operand, const Type& type);
/// A list of what `fill` passes to the function that it is given.
Operand collect(Body& body, FunctionRef<void(Visit)> fill);
/// Compiles `steps` for each combination that the clauses of a comprehension let through.
void comprehend(Body& body, std::span<const Expr> clauses, Body::Steps steps);
/// One list of all the items, where those at the positions in `spread` are lists themselves.
Operand concatenate(Body& body, const Operands& items, std::span<const size_t> spread);

// series.cpp

Series series_of(Body& body, const Operand& operand);
/// The items, if their number is known by now.
std::optional<Operands> known_items(Body& body, const Operand& operand);
/// The items of something that must have `count` of them.
Operands unpack(Body& body, const Operand& operand, size_t count);
Operand to_list(Body& body, const Operand& operand);
Series range_series(Body& body, const Operand& start, const Operand& stop, const Operand& step);
Series zip_series(Body& body, std::vector<Series> parts);

// conversions.cpp

/// How freely a value may be converted: where it is stored, returned or passed to a function, or to an operator.
enum class Leniency : uint8_t { Store, Operator };

/// 0 if the operand is of the type, more the further it has to be converted, and nothing if it can't be.
std::optional<int> conversion_cost(const Operand& operand, const Type& type, Leniency leniency = Leniency::Store);
/// The conversion must be possible. What the type accepts as it is keeps its own type.
Operand convert(Body& body, const Operand& operand, const Type& type);
/// Converts, or rejects the operand as `subject`.
Operand coerce(Body& body, const Operand& operand, const Type& type, std::string_view subject,
               Leniency leniency = Leniency::Store);
/// A stand-in for a value that is never read.
Operand uninitialized(const Type& type);

// arithmetic.cpp

Operand unary(Body& body, std::string_view symbol, const Operand& operand);
Operand binary(Body& body, std::string_view symbol, const Operand& a, const Operand& b);
/// `a symbol= b`, which changes a tensor or a list in place.
Operand in_place(Body& body, std::string_view symbol, const Operand& a, const Operand& b);
/// The type in which arithmetic on two numbers is done.
Type promoted(const Type& a, const Type& b);

// text.cpp

/// An f-string.
Operand formatted(Body& body, const Expr& expr);
/// The message of an exception or a warning. If that can't be compiled, its source stands for it.
Operand message_of(Body& body, const Expr& expr);

// attributes.cpp

/// Nothing if there is no such attribute.
std::optional<Operand> find_attribute(Body& body, const Operand& owner, const std::string& name);
Operand get_attribute(Body& body, const Operand& owner, const std::string& name);
void set_attribute(Body& body, const Operand& owner, const std::string& name, const Operand& value,
                   const Declared& declared = {});
Operand read_attribute(Body& body, const Operand& owner, const Attribute& attribute);
/// Calls the method if the operand is an object whose own code defines it.
std::optional<Operand> call_special(Body& body, const Operand& operand, const std::string& method,
                                    Operands arguments = {});

// modules.cpp

/// Whether it is or derives from one of PyTorch's containers, such as `Sequential`.
bool is_container(const Entity& cls);
/// Whether it is one of those containers itself, whose methods are built in.
bool is_stock_container(const Entity& cls);
/// What a container holds, or the children of any other module.
std::vector<const Attribute*> contents(const ObjectType& object);
/// What a loop over a container goes through.
Operand iterate_module(Body& body, const Operand& container);
Operand index_module(Body& body, const Operand& container, const Operand& key);
bool is_module_method(const ObjectType& object, std::string_view name);
Operand call_module_method(Body& body, const Operand& module, const std::string& name);
/// Calls `forward` with the hooks.
Operand call_module(Body& body, const Operand& module, const Call& call);
/// Calls the module that a Choice picks.
Operand call_choice(Body& body, const Operand& choice, const Call& call, size_t first = 0);

// subscripts.cpp

/// One index of a subscript, evaluated.
struct Index {
  enum class Kind : uint8_t { Item, Slice, Ellipsis };

  Kind kind;
  Operands parts;  ///< The item, or the start, the stop and the step.
};

std::vector<Index> evaluate_indices(Body& body, const Operand& container, const Expr& index);
Operand get_item(Body& body, const Operand& container, const std::vector<Index>& indices);
void set_item(Body& body, const Operand& container, const std::vector<Index>& indices, const Operand& value);

// tensors.cpp

Operand index_tensor(Body& body, const Operand& tensor, const std::vector<Index>& indices);
void assign_to_tensor(Body& body, const Operand& tensor, const std::vector<Index>& indices, const Operand& value);
std::optional<Operand> tensor_attribute(Body& body, const Operand& tensor, const std::string& name);
Operand call_tensor_method(Body& body, const Operand& tensor, const std::string& name, const Call& call);

// containers.cpp

/// A method of a list or a dict.
Operand call_container_method(Body& body, const Operand& container, const std::string& name, const Call& call);
/// `value` as an item of a list, or as the value under `key` in a dict.
Operand as_item_of(Body& body, const Operand& container, const Operand& value, const Operand* key = nullptr);

// operators.cpp

/// Chooses an overload by the schemas, and converts the arguments for it.
Operand call_operator(Body& body, const std::string& name, Call call);

// calls.cpp

Operand evaluate_call(Body& body, const Expr& expr);
Operand invoke(Body& body, const Operand& callee, const Call& call);

// functions.cpp

/// Calls a Function or a wrapper of one. If `method` isn't empty, it is that method of the first argument.
Operand call_function(Body& body, const Entity& function, const Call& given, const std::string& method = {});
/// The argument for each of the names, or null where there is none. Only the first `positional` may come by position.
std::vector<const Operand*> place_arguments(std::string_view callee, const std::vector<std::string_view>& names,
                                            size_t positional, const Call& call);
/// What the annotation of a parameter of `function` says, where a default of None makes it optional.
Declared declared_parameter(Program& program, const Entity& function, const ParameterDecl& parameter);
/// Null if it has no default.
const Entity* default_of(Program& program, const Entity& function, const ParameterDecl& parameter);
/// All but the parameters' types.
Request request_for(Program& program, const Entity& function, ObjectType* owner);

// builtins.cpp

/// Nothing unless the function needs to see how its arguments are written.
std::optional<Operand> call_special_form(Body& body, const std::string& name, const Expr& call);
Operand call_builtin(Body& body, const std::string& name, const Call& call);

}  // namespace rush::scripting::staged
