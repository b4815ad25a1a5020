// Attributes and methods of tensors.

#include "frontend/python/rules.h"
#include "rushlight/core/dtype.h"

namespace rush::scripting::staged {

std::optional<StagedValue> tensor_attribute(Body& body, const StagedValue& tensor, const std::string& name) {
  constexpr std::pair<std::string_view, const char*> kRenamed[] = {
      {"shape", "aten::size"}, {"ndim", "aten::dim"},  {"T", "aten::numpy_T"},
      {"H", "aten::matrix_H"}, {"mT", "aten::mT"},     {"mH", "aten::mH"},
      {"real", "aten::real"},  {"imag", "aten::imag"}, {"is_leaf", "aten::is_leaf"}};
  for (const auto& [spelling, op] : kRenamed) {
    if (spelling == name) return call_operator(body, op, {{tensor}});
  }
  const bool is_method = name == "max" || name == "min" || name == "abs" || name == "type" || name == "index";
  if (is_method || body.program.schemas.overloads("prim::" + name).empty()) return std::nullopt;
  StagedValue value = call_operator(body, "prim::" + name, {{tensor}});
  value.is_dtype = name == "dtype";
  return value;
}

StagedValue call_tensor_method(Body& body, const StagedValue& tensor, const std::string& name, const Call& call) {
  constexpr std::pair<std::string_view, DType> kCasts[] = {
      {"float", DType::Float32}, {"double", DType::Float64}, {"half", DType::Float16}, {"bfloat16", DType::BFloat16},
      {"long", DType::Int64},    {"int", DType::Int32},      {"short", DType::Int16},  {"char", DType::Int8},
      {"byte", DType::UInt8},    {"bool", DType::Bool}};
  for (const auto& [spelling, dtype] : kCasts) {
    if (spelling == name) return call_operator(body, "aten::to", {{tensor, constant(dtype)}});
  }
  if (name == "tolist") return {.form = Form::Unlisted, .items = {tensor}};
  if (name == "where" && call.values.size() == 2)
    return call_operator(body, "aten::where", {{call.values[0], tensor, call.values[1]}});
  if (name == "view" && call.values.size() == 1 && call.values[0].is_dtype)
    return call_operator(body, "aten::view", {{tensor, call.values[0]}, {"dtype"}});
  const std::string op = "aten::" + (name == "type"         ? "to"
                                     : name == "nelement"   ? "numel"
                                     : name == "ndimension" ? "dim"
                                                            : name);
  if (body.program.schemas.overloads(op).empty()) unsupported(fmt::format("the method '{}' of a tensor", name));
  return call_operator(body, op, call.after(tensor));
}

}  // namespace rush::scripting::staged
