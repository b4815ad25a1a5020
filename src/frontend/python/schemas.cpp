#include "frontend/python/schemas.h"

#include "base/check.h"
#include "base/context.h"
#include "base/fork.h"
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

Schemas::Overload read_overload(const std::string& schema) {
  return {schema, ops::parse_python_schema(schema).signature, names_of_results(schema)};
}

Schemas::Table read_builtin_overloads() {
  const ContextScope scope;
  context() = {};  // Default values outlive whichever model happens to ask first.
  Schemas::Table table;
  for (const std::string& schema : ops::OperatorTable::builtin().schemas()) {
    Schemas::Overload overload = read_overload(schema);
    Signature& signature = overload.signature;
    // A nested tensor runs as a pair, but code sees a tensor.
    if (signature.name == "aten::_nested_tensor_from_mask") signature.result = {Type::Kind::Tensor};
    if (signature.name == "aten::to_padded_tensor") signature.parameters[0].type = {Type::Kind::Tensor};
    std::vector<Schemas::Overload>& known = table[signature.name];
    // Among overloads that fit equally well the first counts, and this one would lose the type of its result.
    const bool is_after_any = !known.empty() && known.back().schema.starts_with("aten::dequantize.any");
    known.insert(known.end() - (is_after_any ? 1 : 0), std::move(overload));
  }
  return table;
}

}  // namespace

Schemas::Schemas(Host& host, std::span<const std::string> custom) : host_(host) {
  for (const std::string& schema : custom) {
    const Overload overload = read_overload(schema);
    custom_[overload.signature.name].push_back(overload);
  }
}

std::span<const Schemas::Overload> Schemas::overloads(const std::string& name) const {
  const Table& builtin = made_once([] { return read_builtin_overloads(); });
  const auto [entry, is_new] = overloads_.try_emplace(name);
  std::vector<Overload>& found = entry->second;
  if (!is_new) return found;
  // `add_` is defined for lists, and derived for tensors.
  for (const std::string& form : {name, ops::derivation_of(name).base}) {
    for (const Table* table : {&custom_, &builtin}) {
      if (const auto known = table->find(form); known != table->end())
        found.insert(found.end(), known->second.begin(), known->second.end());
    }
  }
  return found;
}

std::span<const Schemas::Overload> Schemas::pytorch_overloads(const std::string& name) const {
  if (const auto known = pytorch_overloads_.find(name); known != pytorch_overloads_.end()) return known->second;
  std::vector<Overload> found;
  for (const std::string& schema : host_.schemas(name)) {
    try {
      found.push_back(read_overload(schema));
    } catch (const Error&) {
      continue;  // It has a type that no value here can have, such as a Stream.
    }
  }
  return pytorch_overloads_[name] = std::move(found);
}

}  // namespace rush::scripting::staged
