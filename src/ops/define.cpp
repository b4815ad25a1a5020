#include "ops/define.h"

#include "ops/table.h"
#include "ops/taping.h"

namespace rush::ops {

void Definitions::add(Kind kind, std::string_view schema, detail::Erased implementation) {
  Operator op = parse_schema(schema);
  op.kind = kind;
  op.body = std::move(implementation.body);
  op.prepare = std::move(implementation.prepare);
  check(implementation.parameter_count == op.signature.parameters.size() && op.is_primitive() == bool(op.prepare),
        "the function given for {} doesn't fit it", schema);
  op.gradient = autograd::rule_for(op);
  table_.add(std::move(op));
}

void Definitions::untyped(Kind kind, std::string_view schema, std::function<Value(Args)> body) {
  Operator op = parse_schema(schema);
  op.kind = kind;
  op.body = std::move(body);
  op.gradient = autograd::rule_for(op);
  table_.add(std::move(op));
}

void Definitions::alias(std::string_view name, std::string_view original) { table_.alias(name, original); }

}  // namespace rush::ops
