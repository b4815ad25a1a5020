#include "frontend/trace/portable_calls.h"

#include "core/placement.h"
#include "frontend/trace/structure.h"
#include "ops/dispatch/derived.h"
#include "ops/dispatch/dispatch.h"
#include "ops/dispatch/table.h"

namespace rush::tracing {
namespace {

/// That of the operator which takes the arguments, or from which their in-place form is derived.
const Signature* signature_for(std::string_view name, CallArguments arguments) {
  const ops::OperatorTable& table = ops::OperatorTable::builtin();
  std::vector<Value> bound;
  const ops::Operator* op = table.resolve(name, arguments, bound);
  if (op == nullptr) op = table.resolve(ops::derivation_of(name).base, arguments, bound);
  return op != nullptr ? &op->signature : nullptr;
}

}  // namespace

PortableCall make_portable(std::string_view name, CallArguments given, CallArguments plain, const Value& result) {
  std::vector<Value> values(given.values.begin(), given.values.end());
  std::vector<std::string> keywords(given.keywords.begin(), given.keywords.end());
  // An int is as good as a bool, unless it would promote the result.
  const bool must_stay_bool = result.is_tensor() && result.tensor().dtype() == DType::Bool;
  bool is_changed = false;
  std::vector<std::pair<size_t, Type>> wider_lists;
  std::optional<size_t> dtype_argument;
  const auto respell = [&](const Parameter& parameter, size_t argument) {
    const auto takes = [&](Type::Kind kind) { return find_kind(parameter.type, kind) != nullptr; };
    if (parameter.name == "dtype") dtype_argument = argument;
    if (argument == kLeftOut) return true;
    if (parameter.type.kind == Type::Kind::List && values[argument].is_list()) {
      const Type::Kind item = parameter.type.arguments[0].kind;
      if (item == Type::Kind::Optional || item == Type::Kind::Number)
        wider_lists.emplace_back(argument, parameter.type);
    }
    if (!values[argument].is_bool() || !takes(Type::Kind::Number)) return true;
    Value& flag = values[argument];
    flag = must_stay_bool && takes(Type::Kind::Tensor) && !takes(Type::Kind::List)
               ? Value(ops::call("aten::scalar_tensor", flag, kw("dtype", DType::Bool)))
               : Value(int64_t{flag.to_bool()});
    is_changed = true;
    return true;
  };
  if (const Signature* signature = signature_for(name, plain)) {
    place(*signature, {given.positional_count(), given.keywords}, respell);
  }
  if (is_changed && must_stay_bool && dtype_argument) {
    if (*dtype_argument == kLeftOut) keywords.emplace_back("dtype");
    (*dtype_argument == kLeftOut ? values.emplace_back() : values[*dtype_argument]) = DType::Bool;
  }
  return {arguments_from(values, keywords), std::move(wider_lists)};
}

}  // namespace rush::tracing
