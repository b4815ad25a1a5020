// Indexing, attributes and methods of tensors.

#include <algorithm>

#include "frontend/python/rules.h"
#include "rushlight/core/dtype.h"

namespace rush::scripting::staged {
namespace {

/// The view that the plain indices give, and the tensors that index that, with None for the other dimensions.
struct Indexed {
  StagedValue view;
  StagedValues advanced;
};

bool is_advanced(const Index& index) {
  return index.kind == Index::Kind::Item &&
         (index.parts[0].is(Kind::Tensor) || index.parts[0].is(Kind::List) || index.parts[0].is(Kind::Tuple));
}

/// Applies a plain index at `dim`, and gives how many dimensions of the result stand for it.
int64_t apply_plain(Body& body, StagedValue& view, int64_t dim, const Index& index) {
  const StagedValues& parts = index.parts;
  if (index.kind == Index::Kind::Slice) {
    if (std::ranges::all_of(parts, [](const StagedValue& part) { return part.is(Kind::None); })) return 1;
    view = call_operator(body, "aten::slice",
                         {{view, constant(dim), parts[0], parts[1], parts[2].is(Kind::None) ? constant(1) : parts[2]}});
    return 1;
  }
  if (parts[0].is(Kind::None)) {
    view = body.apply("aten::unsqueeze", {view, constant(dim)}, kTensor);
    return 1;
  }
  if (parts[0].is(Kind::Bool)) unsupported("a bool as the index of a tensor");
  view = body.apply("aten::select", {view, constant(dim), coerce(body, parts[0], kInt, "the index")}, kTensor);
  return 0;
}

Indexed apply_indices(Body& body, const StagedValue& tensor, const std::vector<Index>& indices) {
  const auto ellipsis = std::ranges::find(indices, Index::Kind::Ellipsis, &Index::kind);
  Indexed result{tensor};
  // What follows an ellipsis counts from the last dimension.
  int64_t dim = -1;
  StagedValues behind;
  const auto add = [&](const Index& index, StagedValues& advanced) {
    if (index.kind == Index::Kind::Ellipsis) reject("an index may have only one ellipsis");
    if (is_advanced(index)) {
      const StagedValue& item = index.parts[0];
      advanced.push_back(item.is(Kind::Tensor) ? item : call_operator(body, "aten::tensor", {{to_list(body, item)}}));
      return int64_t{1};
    }
    const int64_t kept = apply_plain(body, result.view, dim, index);
    if (kept > 0) advanced.push_back(constant({}));
    return kept;
  };
  for (auto index = indices.end(); ellipsis != indices.end() && --index != ellipsis;) dim -= add(*index, behind);
  dim = 0;
  for (const Index& index : std::span(indices.begin(), ellipsis)) dim += add(index, result.advanced);

  const auto is_tensor = [](const StagedValue& item) { return item.is(Kind::Tensor); };
  if (std::ranges::none_of(behind, is_tensor)) {
    while (!result.advanced.empty() && !is_tensor(result.advanced.back())) result.advanced.pop_back();
    if (!result.advanced.empty()) result.advanced = {make_list(body, result.advanced, optional_of(kTensor))};
    return result;
  }
  // The ellipsis stands for the dimensions that the others leave. A mask takes as many as it has.
  std::ranges::reverse(behind);
  StagedValue skipped = body.apply("aten::dim", {result.view}, kInt);
  for (const StagedValues* side : {&result.advanced, &behind}) {
    for (const StagedValue& item : *side) {
      const StagedValue is_mask =
          is_tensor(item) ? compare(body, "==", body.apply("prim::dtype", {item}, kInt), constant(DType::Bool))
                          : constant(false);
      skipped = binary(
          body, "-", skipped,
          body.choose({is_mask}, [&] { return body.apply("aten::dim", {item}, kInt); }, [] { return constant(1); }));
    }
  }
  const StagedValue list = shared(make_list(body, result.advanced, optional_of(kTensor)));
  for_each(body, range_series(body, constant(0), skipped, constant(1)), {},
           [&](const StagedValue&) { call_container_method(body, list, "append", {{constant({})}}); });
  for (const StagedValue& item : behind) call_container_method(body, list, "append", {{item}});
  result.advanced = {list};
  return result;
}

}  // namespace

StagedValue index_tensor(Body& body, const StagedValue& tensor, const std::vector<Index>& indices) {
  const Indexed indexed = apply_indices(body, tensor, indices);
  return indexed.advanced.empty() ? indexed.view
                                  : body.apply("aten::index", {indexed.view, indexed.advanced[0]}, kTensor);
}

void assign_to_tensor(Body& body, const StagedValue& tensor, const std::vector<Index>& indices,
                      const StagedValue& value) {
  const Indexed indexed = apply_indices(body, tensor, indices);
  const StagedValue source =
      value.is_number()
          ? call_operator(body, "aten::tensor", {{value, body.apply("prim::dtype", {tensor}, kInt)}, {"dtype"}})
          : coerce(body, value, kTensor, "what is assigned");
  if (indexed.advanced.empty()) {
    body.apply("aten::copy_", {indexed.view, source}, kTensor);
  } else {
    body.apply("aten::index_put_", {indexed.view, indexed.advanced[0], source}, kTensor);
  }
}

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
  return call_operator(body, "prim::" + name, {{tensor}});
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
  const std::string op = "aten::" + (name == "type"         ? "to"
                                     : name == "nelement"   ? "numel"
                                     : name == "ndimension" ? "dim"
                                                            : name);
  if (body.program.schemas.overloads(op).empty()) unsupported(fmt::format("the method '{}' of a tensor", name));
  return call_operator(body, op, call.after(tensor));
}

}  // namespace rush::scripting::staged
