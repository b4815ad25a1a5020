#include "ops/dispatch/define.h"

#include "ops/dispatch/table.h"

namespace rush::ops {

namespace {

std::string_view name_in(std::string_view schema) {
  const std::string_view with_overload = schema.substr(0, schema.find('('));
  return with_overload.substr(0, with_overload.find('.'));
}

}  // namespace

Operator Definitions::Definition::make() const {
  Operator op = parse_schema(schema);
  op.kind = kind;
  op.body = implementation.body;
  op.body_in_place = implementation.body_in_place;
  op.prepare = implementation.prepare;
  op.is_builtin = true;
  const size_t count = op.signature.parameters.size();
  check(implementation.parameter_count.value_or(count) == count && op.is_primitive() == bool(op.prepare),
        "the function given for {} doesn't fit it", op.schema);
  return op;
}

void Definitions::add(Kind kind, std::string_view schema, detail::Erased implementation) {
  definitions_.push_back({kind, std::pmr::string(schema, &memory_), std::move(implementation)});
  table_.add(name_in(schema), [&definition = definitions_.back()] { return definition.make(); });
}

void Definitions::untyped(Kind kind, std::string_view schema, std::function<Value(Args)> body) {
  add(kind, schema, {.body = std::move(body)});
}

void Definitions::alias(std::string_view name, std::string_view original) { table_.alias(name, original); }

}  // namespace rush::ops
