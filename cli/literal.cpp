#include "cli/literal.h"

#include <algorithm>
#include <charconv>

#include "cli/json.h"

namespace rush::cli {
namespace {

using Kind = Type::Kind;

template <typename T>
std::optional<T> parse_number(std::string_view text) {
  T number;
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && stop == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

/// JSON, or a single value as Python spells it.
std::optional<Value> parse_untyped(std::string_view text) {
  if (text == "None") return Value();
  if (text == "True" || text == "False") return text == "True";
  if (const std::optional<int64_t> number = parse_int(text)) return *number;
  if (const std::optional<double> number = parse_number<double>(text)) return *number;
  return from_json(text);
}

/// Appends the numbers of nested lists, and says whether the lists have these sizes.
bool collect(const Value& value, const Dims& sizes, int64_t dim, std::vector<Value>& numbers) {
  if (dim == sizes.size()) return numbers.emplace_back(value).is_number();
  return value.is_list() && value.items().size() == sizes[dim] &&
         std::ranges::all_of(value.items(), [&](const Value& item) { return collect(item, sizes, dim + 1, numbers); });
}

std::optional<Value> as_tensor(const Value& value, std::optional<DType> dtype) {
  Dims sizes;
  for (const Value* first = &value; first != nullptr && first->is_list(); first = first->items().data()) {
    sizes.push_back(first->items().size());
    if (first->items().empty()) break;
  }
  std::vector<Value> numbers;
  if (!collect(value, sizes, 0, numbers)) return std::nullopt;
  const Tensor exact = tensor_of(numbers, sizes);
  return exact.dense_copy(dtype.value_or(exact.dtype() == DType::Float64 ? DType::Float32 : exact.dtype()));
}

std::optional<Value> as_type(const Value& value, const Type& type);

std::optional<Value> as_sequence(const Value& value, const Type& type) {
  const bool is_list = type.kind == Kind::List;
  if (!value.is_list() || (!is_list && value.items().size() != type.arguments.size())) return std::nullopt;
  std::vector<Value> items;
  for (const Value& item : value.items()) {
    const std::optional<Value> typed = as_type(item, type.arguments[is_list ? 0 : items.size()]);
    if (!typed) return std::nullopt;
    items.push_back(*typed);
  }
  return is_list ? Value(List(std::move(items))) : Tuple(std::move(items), type.names);
}

/// JSON's keys are all strings, so each is a literal in turn.
std::optional<Value> as_dict(const Value& value, const Type& type) {
  if (!value.is_dict()) return std::nullopt;
  Dict dict;
  for (const auto& [key, item] : value.dict().entries()) {
    const std::optional<Value> typed_key = parse_literal(key.string(), type.arguments[0]);
    const std::optional<Value> typed_item = as_type(item, type.arguments[1]);
    if (!typed_key || !typed_item) return std::nullopt;
    dict.set(*typed_key, *typed_item);
  }
  return dict;
}

std::optional<Value> as_type(const Value& value, const Type& type) {
  if (is_instance(value, type)) return value;
  switch (type.kind) {
    case Kind::Bool:
      return equal(value, 0) || equal(value, 1) ? std::optional<Value>(equal(value, 1)) : std::nullopt;
    case Kind::Float:
      return value.is_int() ? std::optional<Value>(value.to_float()) : std::nullopt;
    case Kind::Device:
      return value.is_string() ? std::optional<Value>(Device{value.string()}) : std::nullopt;
    case Kind::Tensor:
      return as_tensor(value, std::nullopt);
    case Kind::List:
    case Kind::Tuple:
      return as_sequence(value, type);
    case Kind::Dict:
      return as_dict(value, type);
    case Kind::Enum:
      if (!value.is_list() || value.items().size() != 2) return std::nullopt;
      return Tuple(value.items(), type.names);
    case Kind::Optional:
    case Kind::Union:
      for (const Type& member : type.arguments) {
        if (std::optional<Value> typed = as_type(value, member)) return typed;
      }
      return std::nullopt;
    default:
      return std::nullopt;
  }
}

}  // namespace

std::optional<int64_t> parse_int(std::string_view text) { return parse_number<int64_t>(text); }

std::optional<DType> take_dtype_suffix(std::string_view& text) {
  const size_t colon = text.rfind(':');
  const std::optional<DType> dtype = colon == text.npos ? std::nullopt : dtype_named(text.substr(colon + 1));
  if (dtype) text = text.substr(0, colon);
  return dtype;
}

Tensor tensor_of(std::span<const Value> numbers, const Dims& sizes) {
  const auto read_all = [&]<typename T>(T (Value::*read)() const) {
    Tensor tensor = Tensor::empty(sizes, dtype_of<T>());
    std::ranges::transform(numbers, tensor.mutable_data<T>(), read);
    return tensor;
  };
  if (std::ranges::any_of(numbers, &Value::is_complex)) return read_all(&Value::to_complex);
  if (numbers.empty() || std::ranges::any_of(numbers, &Value::is_float)) return read_all(&Value::to_float);
  return std::ranges::any_of(numbers, &Value::is_int) ? read_all(&Value::to_int) : read_all(&Value::to_bool);
}

std::optional<Value> parse_literal(const std::string& text, const Type& type) {
  if (type.kind == Kind::String) return text;
  std::string_view rest = text;
  const std::optional<DType> dtype = takes(type, Kind::Tensor) ? take_dtype_suffix(rest) : std::nullopt;
  std::optional<Value> value = parse_untyped(rest);
  if (value) value = dtype ? as_tensor(*value, dtype) : as_type(*value, type);
  return value ? value : as_type(text, type);
}

}  // namespace rush::cli
