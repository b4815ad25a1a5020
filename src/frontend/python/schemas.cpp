#include "frontend/python/schemas.h"

#include "ops/dispatch/derived.h"
#include "ops/dispatch/overloads.h"
#include "ops/dispatch/table.h"

namespace rush::scripting::staged {
namespace {

/// "values" and "indices", of "-> (Tensor values, Tensor indices)".
std::shared_ptr<const TupleNames> names_of_results(std::string_view schema) {
  TupleNames names;
  for (size_t end = schema.rfind("->"); (end = schema.find_first_of(",)", end + 1)) != schema.npos;) {
    const size_t start = schema.find_last_of(" (", end) + 1;
    if (schema[start - 1] == ' ') names.fields.emplace_back(schema.substr(start, end - start));
  }
  return std::make_shared<const TupleNames>(std::move(names));
}

}  // namespace

Schemas::Schemas(std::span<const std::string> custom) {
  std::vector<std::string> all = ops::OperatorTable::builtin().schemas();
  all.insert(all.begin(), custom.begin(), custom.end());
  for (const std::string& schema : all) {
    Signature signature = ops::parse_python_schema(schema).signature;
    // A nested tensor runs as a pair, but code sees a tensor.
    if (signature.name == "aten::_nested_tensor_from_mask") signature.result = {Type::Kind::Tensor};
    if (signature.name == "aten::to_padded_tensor") signature.parameters[0].type = {Type::Kind::Tensor};
    std::vector<Overload>& known = overloads_[signature.name];
    known.push_back({schema, std::move(signature), names_of_results(schema)});
  }
  // `add_` is defined for lists, and derived for tensors.
  for (auto& [name, known] : overloads_) {
    const auto base = overloads_.find(ops::derivation_of(name).base);
    if (base != overloads_.end() && base->first != name)
      known.insert(known.end(), base->second.begin(), base->second.end());
  }
}

std::span<const Schemas::Overload> Schemas::overloads(const std::string& name) const {
  auto found = overloads_.find(name);
  if (found == overloads_.end()) found = overloads_.find(ops::derivation_of(name).base);
  return found == overloads_.end() ? std::span<const Overload>() : found->second;
}

}  // namespace rush::scripting::staged
