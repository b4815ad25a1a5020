#include "ops/dispatch/define.h"

#include "ops/dispatch/table.h"

namespace rush::ops {

namespace {

std::string_view name_in(std::string_view schema) {
  const std::string_view with_overload = schema.substr(0, schema.find('('));
  return with_overload.substr(0, with_overload.find('.'));
}

Operator operator_from(Operator::Kind kind, std::string_view schema, const detail::Erased& implementation) {
  Operator op = parse_schema(schema);
  op.kind = kind;
  op.body = implementation.body;
  op.body_in_place = implementation.body_in_place;
  op.prepare = implementation.prepare;
  op.is_builtin = true;
  return op;
}

}  // namespace

void Definitions::add(Kind kind, std::string_view schema, detail::Erased implementation) {
  table_.add(name_in(schema), [kind, schema = std::string(schema), implementation = std::move(implementation)] {
    Operator op = operator_from(kind, schema, implementation);
    check(implementation.parameter_count == op.signature.parameters.size() && op.is_primitive() == bool(op.prepare),
          "the function given for {} doesn't fit it", schema);
    return op;
  });
}

void Definitions::untyped(Kind kind, std::string_view schema, std::function<Value(Args)> body) {
  table_.add(name_in(schema), [kind, schema = std::string(schema), body = std::move(body)] {
    return operator_from(kind, schema, {.body = body});
  });
}

void Definitions::alias(std::string_view name, std::string_view original) { table_.alias(name, original); }

}  // namespace rush::ops
