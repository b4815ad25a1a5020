#include "compiler/capture/value_guards.h"

#include <algorithm>

#include "core/nested.h"
#include "ops/dispatch/promotion.h"

namespace rush::compiler {
namespace {

constexpr int kMostGuardedCalls = 8;

bool holds_integers(const Value& value) {
  return value.is_tensor() && (is_integer(value.tensor().dtype()) || value.tensor().dtype() == DType::Bool);
}

bool reads_one_number(const std::string& name) {
  constexpr std::string_view kNames[] = {"aten::Int",  "aten::Bool",        "aten::Float",
                                         "aten::item", "aten::IntImplicit", "aten::ScalarImplicit"};
  return std::ranges::count(kNames, name) > 0;
}

}  // namespace

/// How many calls a guard needs to get the value. Nothing if it can't.
std::optional<int> ValueGuards::calls_behind(const Value& value) const {
  if (value.identity() == nullptr) return 0;
  if (value.is_list()) return std::ranges::all_of(value.items(), &Value::is_number) ? std::optional(0) : std::nullopt;
  if (!holds_integers(value)) return std::nullopt;
  if (!value.tensor().storage()->is_symbolic() || importer_.read_behind(value)) return 0;
  const auto call = calls_.find(value.identity());
  return call != calls_.end() ? std::optional(call->second.count) : std::nullopt;
}

void ValueGuards::note(const std::string& name, CallArguments arguments, const Value& result) {
  if (!holds_integers(result) || is_constant(result.tensor()) || importer_.read_behind(result)) return;
  Call call{name, {}, {arguments.keywords.begin(), arguments.keywords.end()}, result, 1};
  for (const Value& argument : arguments.values) {
    const std::optional<int> count = calls_behind(argument);
    if (!count || call.count + *count > kMostGuardedCalls) return;
    call.count += *count;
    call.arguments.push_back(argument.is_list() ? List(argument.items()) : argument);
  }
  calls_.emplace(result.identity(), std::move(call));
}

std::optional<Value> ValueGuards::read(const std::string& name, CallArguments arguments) {
  if (arguments.values.size() != 1 || !reads_one_number(name)) return std::nullopt;
  const Value& x = arguments.values[0];
  if (!x.is_tensor() || is_constant(x.tensor()) || !calls_behind(x)) return std::nullopt;
  const std::optional<size_t> read = guard({name, {x}});
  return read ? std::optional(importer_.found(*read)) : std::nullopt;
}

std::optional<size_t> ValueGuards::guard(const Call& call) {
  Read read{.from = Read::From::Call, .constant = call.name, .keywords = call.keywords};
  for (const Value& x : call.arguments) {
    if (x.is_tensor() && emitter_.has_touched(*x.tensor().storage())) return std::nullopt;
    if (!x.is_tensor() || !x.tensor().storage()->is_symbolic()) {
      read.operands.push_back({{}, x});
      continue;
    }
    std::optional<size_t> source = importer_.read_behind(x);
    if (!source) source = guard(calls_.at(x.identity()));
    if (!source) return std::nullopt;
    read.operands.push_back({source});
  }
  return importer_.guard_call(std::move(read));
}

}  // namespace rush::compiler
