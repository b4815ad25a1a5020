#include "cli/json.h"

#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>

#include "cli/failure.h"

namespace rush::cli {
namespace {

using Json = nlohmann::ordered_json;

void check_depth(int depth) {
  constexpr int kDeepest = 200;
  if (depth > kDeepest) fail("the value is nested more than {} levels deep", kDeepest);
}

Value decode(const Json& json, int depth) {
  check_depth(depth);
  if (json.is_array()) {
    const List list;
    for (const Json& item : json) list.edit().push_back(decode(item, depth + 1));
    return list;
  }
  if (json.is_object()) {
    const Dict dict;
    for (const auto& entry : json.items()) dict.set(entry.key(), decode(entry.value(), depth + 1));
    return dict;
  }
  if (json.is_boolean()) return json.get<bool>();
  if (json.is_string()) return json.get<std::string>();
  const bool is_huge = json.is_number_unsigned() && json.get<uint64_t>() > std::numeric_limits<int64_t>::max();
  if (json.is_number_float() || is_huge) return json.get<double>();
  return json.is_null() ? Value() : json.get<int64_t>();
}

Json encode_number(bool flag) { return flag; }
Json encode_number(int64_t number) { return number; }
Json encode_number(double number) {
  if (std::isfinite(number)) return number;
  return std::isnan(number) ? "NaN" : number > 0 ? "Infinity" : "-Infinity";
}
/// With the fewest digits that identify the float32: 0.1, where widening would give 0.10000000149011612.
Json encode_number(float number) { return encode_number(std::stod(fmt::format("{}", number))); }
Json encode_number(std::complex<double> z) { return Json::array({encode_number(z.real()), encode_number(z.imag())}); }

template <typename T>
Json nest(const T*& next, const Dims& sizes, int64_t dim) {
  if (dim == sizes.size()) return encode_number(*next++);
  Json items = Json::array();
  for (int64_t i = 0; i < sizes[dim]; ++i) items.push_back(nest(next, sizes, dim + 1));
  return items;
}

template <typename T>
Json elements_as(const Tensor& tensor) {
  const Tensor dense = tensor.dense_copy(dtype_of<T>());
  const T* next = dense.data<T>();
  return nest(next, tensor.sizes(), 0);
}

Json elements(const Tensor& tensor) {
  if (tensor.dtype() == DType::Bool) return elements_as<bool>(tensor);
  if (is_integer(tensor.dtype())) return elements_as<int64_t>(tensor);
  if (is_complex(tensor.dtype())) return elements_as<std::complex<double>>(tensor);
  return tensor.dtype() == DType::Float64 ? elements_as<double>(tensor) : elements_as<float>(tensor);
}

Json encode(const Value& value, int depth) {
  check_depth(depth);
  if (value.is_none()) return nullptr;
  if (value.is_bool()) return value.to_bool();
  if (value.is_int()) return value.to_int();
  if (value.is_float()) return encode_number(value.to_float());
  if (value.is_complex()) return encode_number(value.to_complex());

  Json json = Json::object();
  if (value.is_tensor()) {
    json["dtype"] = name_of(value.tensor().dtype());
    json["shape"] = encode(value.tensor().sizes(), depth);
    json["values"] = elements(value.tensor());
  } else if (value.is_dict()) {
    for (const auto& [key, item] : value.dict().entries()) json[to_string(key)] = encode(item, depth + 1);
  } else if (value.is_tuple() && value.tuple().names()) {
    for (const std::string& field : value.tuple().names()->fields) json[field] = encode(value[field], depth + 1);
  } else if (value.is_sequence()) {
    json = Json::array();
    for (const Value& item : value.items()) json.push_back(encode(item, depth + 1));
  } else {
    json = to_string(value);
  }
  return json;
}

}  // namespace

std::optional<Value> from_json(std::string_view text) {
  const Json json = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  return json.is_discarded() ? std::nullopt : std::optional(decode(json, 0));
}

void print_json(const Value& value) {
  fmt::print("{}\n", encode(value, 0).dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace));
}

}  // namespace rush::cli
