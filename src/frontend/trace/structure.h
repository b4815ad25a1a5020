#pragma once

#include <functional>
#include <optional>
#include <string>

#include "base/function_ref.h"
#include "program/source/builder.h"
#include "rushlight/core/signature.h"

// Values as nested containers with tensors for leaves. Dicts are compared by key, and walked in the first's order.

namespace rush::tracing {

/// A copy of the containers, with each other value changed. `path` is as Python would index it.
Value map_leaves(const Value& value, FunctionRef<Value(const Value& leaf, const std::string& path)> change,
                 const std::string& path = {});

/// Changes each tensor, within TensorDicts too.
Value map_every_tensor(const Value& value, const std::function<Tensor(const Tensor&)>& change);
Arguments map_every_tensor(const Arguments& arguments, const std::function<Tensor(const Tensor&)>& change);

/// The arguments of a call that passes the last of the values by name.
Arguments arguments_from(std::span<const Value> values, std::span<const std::string> keywords);

/// The value with no tensor's memory in it.
Value outline_of(const Value& value);
/// Such as "{'a': Tensor, 'n': 3}".
std::string show_outline(const Value& value);
/// Whether they have the same containers and scalars. `pair`, if given, hears of each pair of tensors.
bool is_alike(const Value& a, const Value& b, const std::function<void(const Tensor&, const Tensor&)>& pair = nullptr);

/// A register, and the type that saved code takes it to have.
struct Typed {
  ir::Register value;
  Type type;
};

/// Writes code that reads the attribute at a dotted path.
ir::Register member_at(scripting::Builder& builder, ir::Register owner, std::string_view path);
/// Writes code that tests whether values are like their outlines. Nothing means that they always are.
std::optional<ir::Register> test_alike(scripting::Builder& builder, const std::vector<std::pair<Typed, Value>>& pairs);
/// Writes code that takes the tensors out of a value that has passed the test.
void extract_tensors(scripting::Builder& builder, const Typed& subject, const Value& outline,
                     scripting::Registers& tensors);

}  // namespace rush::tracing
