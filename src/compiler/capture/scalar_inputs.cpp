#include "compiler/capture/scalar_inputs.h"

#include <algorithm>

#include "ops/dispatch/derived.h"

namespace rush::compiler {
namespace {

/// For these, a number and a tensor of the first argument's dtype that holds it give the same result.
bool takes_tensor_for_number(const std::string& name) {
  constexpr std::string_view kNames[] = {"aten::add",       "aten::sub",       "aten::rsub", "aten::mul",
                                         "aten::div",       "aten::eq",        "aten::ne",   "aten::lt",
                                         "aten::le",        "aten::gt",        "aten::ge",   "aten::lerp",
                                         "aten::clamp_min", "aten::clamp_max", "aten::clamp"};
  const auto [base, form] = ops::derivation_of(name);
  return std::ranges::count(kNames, form == ops::Derivation::Form::InPlace ? base : name) > 0;
}

bool gives_number(const ops::Operator& op) {
  const auto is_number = [](const Type& type) {
    return type.kind >= Type::Kind::Bool && type.kind <= Type::Kind::Number;
  };
  const Type& result = op.signature.result;
  return op.kind == ops::Operator::Kind::Composite &&
         (result.kind == Type::Kind::Union ? std::ranges::all_of(result.arguments, is_number) : is_number(result));
}

const ops::Operator* resolve_builtin(const std::string& name, CallArguments arguments) {
  std::vector<Value> bound;
  const ops::OperatorTable& table = ops::OperatorTable::builtin();
  const ops::Operator* op = table.resolve(name, arguments, bound);
  return op != nullptr ? op : table.resolve(ops::derivation_of(name).base, arguments, bound);
}

}  // namespace

Value call_with_scalar_inputs(Importer& importer, const std::string& name, CallArguments arguments,
                              FunctionRef<Value(CallArguments)> call) {
  Values examples(arguments.values.begin(), arguments.values.end());
  for (Value& x : examples) x = Importer::is_scalar_input(x) ? importer.found(*importer.read_behind(x)) : x;
  if (std::ranges::count(examples, nullptr, &Value::identity) == std::ssize(examples)) {
    const ops::Operator* op = arguments.keywords.empty() ? resolve_builtin(name, ops::Args(examples)) : nullptr;
    if (op == nullptr || !gives_number(*op)) refuse_dynamic_value();
    return importer.from_call(name, arguments.values);
  }

  if (!examples[0].is_tensor() || !takes_tensor_for_number(name)) refuse_dynamic_value();
  const DType dtype = examples[0].tensor().dtype();
  for (size_t i = 1; i < examples.size(); ++i) {
    const bool fits =
        dtype == DType::Float32 || dtype == DType::Float64 || (dtype == DType::Int64 && examples[i].is_int());
    // Another tensor could decide the dtype that the number is converted to.
    if (examples[i].is_tensor() && examples[i].tensor().dtype() != dtype) refuse_dynamic_value();
    if (!Importer::is_scalar_input(arguments.values[i])) continue;
    if (!fits) refuse_dynamic_value();
    examples[i] = importer.from_call("rush::wrap_number", Values{arguments.values[i], dtype});
  }
  const CallArguments on_tensors(examples, arguments.keywords);
  if (resolve_builtin(name, on_tensors) == nullptr) refuse_dynamic_value();
  return call(on_tensors);
}

}  // namespace rush::compiler
