#include "ops/dispatch/overloads.h"

#include "ops/dispatch/dispatch.h"
#include "rushlight/ops/call.h"
#include "rushlight/ops/python_operator.h"

namespace rush {
namespace ops {

size_t spreadable_list(const Signature& signature) {
  const std::vector<Parameter>& parameters = signature.parameters;
  const size_t count = std::ranges::count(parameters, false, &Parameter::keyword_only);
  const bool has_subject =
      count == 2 && (parameters[0].type.kind == Type::Kind::Tensor || parameters[0].type.kind == Type::Kind::String);
  const bool ends_in_list = (count == 1 || has_subject) &&
                            find_kind(parameters[count - 1].type, Type::Kind::List) != nullptr &&
                            parameters[count - 1].type.kind != Type::Kind::Union;
  return ends_in_list ? count - 1 : kNotPacked;
}

Operator parse_python_schema(std::string_view schema) {
  Operator op = parse_schema(schema);
  // A dtype is an int here, so `x.view(6)` would fit this overload. Callers that know of a dtype pass it by name.
  if (schema.starts_with("aten::view.dtype(")) op.signature.parameters.back().keyword_only = true;
  return op;
}

std::optional<int> cost_to_convert(const Value& value, const Type& type, int list_size, Leniency leniency) {
  if (type.kind == Type::Kind::Optional) return cost_to_convert(value, type.arguments[0], list_size, leniency);
  if (type.kind != Type::Kind::List) return conversion_cost(plain_kind(value), type.kind, leniency);
  const bool repeats = list_size > 0 && (value.is_int() || value.is_float());
  if (!repeats && !value.is_sequence()) return std::nullopt;
  int most = 0;
  for (const Value& item : repeats ? std::span(&value, 1) : std::span(value.items())) {
    const std::optional<int> cost = cost_to_pass(item, type.arguments[0], 0, leniency);
    if (!cost) return std::nullopt;
    most = std::max(most, *cost);
  }
  return most + kContainerCost;
}

Value convert_argument(const Value& value, const Type& type, int list_size) {
  if (is_instance(value, type)) return value;
  if (type.kind == Type::Kind::Optional) return convert_argument(value, type.arguments[0], list_size);
  if (type.kind != Type::Kind::List) return convert_plain(value, type.kind);
  std::vector<Value> items = value.is_sequence() ? value.items() : std::vector<Value>(list_size, value);
  for (Value& item : items) item = convert_argument(item, type.arguments[0], 0);
  return List(std::move(items));
}

}  // namespace ops

namespace {

/// The value with numbers in place of its tensors. A tensor that would lose elements or gradients stays, and the table
/// then refuses the call.
Value with_tensors_read(const Value& value) {
  if (value.is_sequence()) return value.map_items(with_tensors_read);
  const bool is_number = value.is_tensor() && value.tensor().numel() == 1 && !value.tensor().requires_grad();
  return is_number ? ops::call<Value>("aten::item", value) : value;
}

/// A trace saves a call as it was made, and TorchScript takes no int for a float.
Value with_int_widened(const Value& value, const Type& type) {
  const bool is_widened = value.is_int() && find_kind(type, Type::Kind::Float) != nullptr && !is_instance(value, type);
  return is_widened ? Value(static_cast<double>(value.to_int())) : value;
}

}  // namespace

struct PythonOperator::Overloads : std::vector<ops::Operator> {};

PythonOperator::PythonOperator(std::string name, const std::vector<std::string>& schemas) : name_(std::move(name)) {
  const auto overloads = std::make_shared<Overloads>();
  for (const std::string& schema : schemas) overloads->push_back(ops::parse_python_schema(schema));
  overloads_ = overloads;
}

Value PythonOperator::operator()(const Arguments& arguments) const {
  Values values(arguments.values().begin(), arguments.values().end());
  std::vector<std::string> keywords = arguments.keywords();
  ops::respell_keywords(*overloads_, keywords, std::span(values).last(keywords.size()));

  const CallShape call{values.size() - keywords.size(), keywords};
  const auto cost_at = [&](size_t argument, const Parameter& parameter, bool is_packed, Leniency leniency) {
    const Type& type = is_packed ? find_kind(parameter.type, Type::Kind::List)->arguments[0] : parameter.type;
    return ops::cost_to_pass(values[argument], type, is_packed ? 0 : parameter.list_size, leniency);
  };
  const auto match = ops::choose_overload<ops::Caller::Python>(
      *overloads_, call, [&](size_t argument, const Parameter& parameter, bool is_packed) {
        return cost_at(argument, parameter, is_packed, Leniency::Operator);
      });
  if (match.cost == 0 && keywords.empty()) return call_operator(name_, arguments);

  // The table makes the other conversions, or says why it can't.
  if (match.cost > 0) {
    ops::visit_arguments(match.overload->signature, ops::without_out(call), match.packed_from,
                         [&](size_t argument, const Parameter& parameter, bool is_packed) {
                           if (!cost_at(argument, parameter, is_packed, Leniency::Dispatch))
                             values[argument] = with_tensors_read(values[argument]);
                           values[argument] = with_int_widened(values[argument], parameter.type);
                           return true;
                         });
  }
  Arguments plain;
  const size_t unpacked = std::min(match.packed_from, call.positional);
  for (size_t i = 0; i < unpacked; ++i) plain.add(std::move(values[i]));
  if (unpacked < call.positional) plain.add(std::vector(values.begin() + unpacked, values.begin() + call.positional));
  for (size_t k = 0; k < keywords.size(); ++k) plain.add(kw(keywords[k], std::move(values[call.positional + k])));
  return call_operator(name_, plain);
}

}  // namespace rush
