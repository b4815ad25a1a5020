// Attributes and methods of tensors.

#include <algorithm>

#include "frontend/python/rules.h"
#include "rushlight/core/dtype.h"

namespace rush::scripting::staged {
namespace {

/// A method's tensor is the operator's `self`, which isn't always first: `x.where(c, y)` is `where(c, x, y)`.
Call with_receiver(const std::string& method, const StagedValue& tensor, Call call) {
  if (method != "where" && method != "polygamma") return call.after(tensor);
  if (call.positional_count() > 0) {
    call.values.insert(call.values.begin() + 1, tensor);
  } else {
    call.values.push_back(tensor);
    call.keywords.emplace_back("self");
  }
  return call;
}

}  // namespace

std::optional<StagedValue> tensor_attribute(Body& body, const StagedValue& tensor, const std::string& name) {
  constexpr std::pair<std::string_view, const char*> kRenamed[] = {
      {"shape", "aten::size"},      {"ndim", "aten::dim"},
      {"T", "aten::numpy_T"},       {"H", "aten::matrix_H"},
      {"mT", "aten::mT"},           {"mH", "aten::mH"},
      {"real", "aten::real"},       {"imag", "aten::imag"},
      {"is_leaf", "aten::is_leaf"}, {"retains_grad", "aten::retains_grad"}};
  for (const auto& [spelling, op] : kRenamed) {
    if (spelling == name) return call_operator(body, op, {{tensor}});
  }
  constexpr std::string_view kProperties[] = {"data",     "device", "dtype",  "grad",
                                              "itemsize", "layout", "nbytes", "requires_grad"};
  const bool is_property = std::ranges::count(kProperties, name) > 0 ||
                           (name.starts_with("is_") && body.program.schemas.knows("prim::" + name));
  if (!is_property) return std::nullopt;
  StagedValue value = call_operator(body, "prim::" + name, {{tensor}});
  value.is_dtype = name == "dtype";
  return value;
}

StagedValue call_tensor_method(Body& body, const StagedValue& tensor, const std::string& name, const Call& call) {
  constexpr std::pair<std::string_view, DType> kCasts[] = {
      {"float", DType::Float32},     {"double", DType::Float64},   {"half", DType::Float16},
      {"bfloat16", DType::BFloat16}, {"long", DType::Int64},       {"int", DType::Int32},
      {"short", DType::Int16},       {"char", DType::Int8},        {"byte", DType::UInt8},
      {"bool", DType::Bool},         {"cfloat", DType::Complex64}, {"cdouble", DType::Complex128}};
  for (const auto& [spelling, dtype] : kCasts) {
    if (spelling == name) return call_operator(body, "aten::to", call.after(constant(dtype)).after(tensor));
  }
  if (name == "tolist") return {.form = Form::Unlisted, .items = {tensor}};
  if (name == "__getitem__") return call_operator(body, "aten::index", call.after(tensor));
  if (name == "view" && call.values.size() == 1 && call.values[0].is_dtype)
    return call_operator(body, "aten::view", {{tensor, call.values[0]}, {"dtype"}});
  const std::string op = "aten::" + (name == "type"         ? "to"
                                     : name == "nelement"   ? "numel"
                                     : name == "ndimension" ? "dim"
                                                            : name);
  if (!body.program.schemas.knows(op)) unsupported(fmt::format("the method '{}' of a tensor", name));
  return call_operator(body, op, with_receiver(name, tensor, call));
}

}  // namespace rush::scripting::staged
