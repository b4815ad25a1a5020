// Subscripts of tensors.

#include <algorithm>

#include "frontend/python/rules.h"
#include "ops/dispatch/subscript_rules.h"
#include "rushlight/core/dtype.h"

namespace rush::scripting::staged {
namespace {

using ops::TermKind;
using StagedTerm = ops::Term<StagedValue, StagedValue>;

/// The emitter for `subscript_rules.h` that writes each call as code. What is known while compiling folds away.
struct CodeEmitter {
  using Tensor = StagedValue;
  using Bound = StagedValue;
  using Int = StagedValue;
  using Flag = StagedValue;
  using List = StagedValue;

  static StagedValue integer(int64_t number) { return constant(number); }
  static StagedValue flag(bool holds) { return constant(holds); }
  static bool is_none(const StagedValue& bound) { return bound.is(Kind::None); }
  static void require(bool holds, std::string_view message) {
    if (!holds) reject(std::string(message));
  }

  StagedValue call(std::string_view op, const auto&... items) const { return body.apply(op, {items...}, kTensor); }
  StagedValue rank(const StagedValue& x) const { return body.apply("aten::dim", {x}, kInt); }
  StagedValue position_in(const StagedValue& x) const { return convert(body, x, kInt); }
  StagedValue is_mask(const StagedValue& x) const {
    const StagedValue dtype = body.apply("prim::dtype", {x}, kInt);
    const auto is = [&](DType wanted) { return compare(body, "==", dtype, constant(wanted)); };
    return body.apply("aten::__or__", {is(DType::Bool), is(DType::UInt8)}, kBool);
  }

  StagedValue add(const StagedValue& a, const StagedValue& b) const {
    return a.code == "0" ? b : body.apply("aten::add", {a, b}, kInt);
  }
  StagedValue subtract(const StagedValue& a, const StagedValue& b) const {
    return b.code == "0" ? a : body.apply("aten::sub", {a, b}, kInt);
  }
  StagedValue is_zero(const StagedValue& a) const { return compare(body, "==", a, constant(0)); }

  StagedValue choose(const StagedValue& holds, FunctionRef<StagedValue()> yes, FunctionRef<StagedValue()> no) const {
    return body.choose({holds}, yes, no);
  }

  /// The variables pass through the scope, which merges what the two arms assign.
  void branch(const StagedValue& holds, Body::Steps yes, Body::Steps no, auto&... assigned) const {
    const std::vector<StagedValue*> variables = {&assigned...};
    std::vector<std::string> names(variables.size());
    for (size_t i = 0; i < names.size(); ++i) body.bind(names[i] = "?" + body.temporary(), *variables[i]);
    const auto load_variables = [&] {
      for (size_t i = 0; i < names.size(); ++i) *variables[i] = *body.scope.find(names[i]);
    };
    const auto run = [&](Body::Steps steps) {
      load_variables();
      steps();
      for (size_t i = 0; i < names.size(); ++i) {
        if (variables[i]->code != body.scope.find(names[i])->code) body.bind(names[i], *variables[i]);
      }
    };
    body.branch({holds}, [&] { run(yes); }, [&] { run(no); });
    load_variables();
    for (const std::string& name : names) body.scope.names.erase(name);
  }

  StagedValue new_list() const { return shared(make_list(body, {}, optional_of(kTensor))); }
  void append(const StagedValue& list, const StagedValue& x) const {
    call_container_method(body, list, "append", {{x}});
  }
  void append_nones(const StagedValue& list, const StagedValue& count) const {
    repeat(count, [&] { append(list, constant({})); });
  }

  StagedValue cast_like(const StagedValue& x, const StagedValue& y) const { return call("aten::type_as", y, x); }
  StagedValue number_like(const StagedValue& x, const StagedValue& number) const {
    return call("aten::new_full", x, make_list(body, {}, kInt), number);
  }

  StagedValue without_leading_ones(const StagedValue& x, const StagedValue& wanted_rank) const {
    StagedValue result = body.let(kTensor, x.code);
    repeat(subtract(rank(x), wanted_rank),
           [&] { body.emit(fmt::format("{} = {}", result.code, call("aten::squeeze", result, constant(0)).code)); });
    return result;
  }

  void repeat(const StagedValue& count, Body::Steps steps) const {
    if (count.code == "1") return steps();
    for_each(body, range_series(body, constant(0), count, constant(1)), {}, [&](const StagedValue&) { steps(); });
  }

  Body& body;
};

/// Of a bool, or of a sequence of positions or bools.
StagedValue to_index_tensor(Body& body, const StagedValue& item) {
  guess_again(body, item, list_of(kInt));
  const StagedValue data = item.is(Kind::Bool) ? item : to_list(body, item);
  const Type* element = &data.type;
  while (element->kind == Kind::List) element = element->arguments.data();
  // An empty list has no values to take a dtype from.
  if (element->kind == Kind::Int)
    return call_operator(body, "aten::tensor", {{data, constant(DType::Int64)}, {"dtype"}});
  return call_operator(body, "aten::tensor", {{data}});
}

StagedTerm to_term(Body& body, const Index& index) {
  if (index.kind == Index::Kind::Ellipsis) return {TermKind::Ellipsis};
  if (index.kind == Index::Kind::Slice) {
    const auto part = [&](size_t i, const Type& type) {
      const StagedValue& given = index.parts[i];
      return given.is(Kind::None) ? given : coerce(body, given, type, "the bound of the slice", Leniency::Operator);
    };
    return {TermKind::Slice, part(0, optional_of(kInt)), part(1, optional_of(kInt)), part(2, kInt)};
  }
  const StagedValue& item = index.parts[0];
  if (item.is(Kind::None)) return {TermKind::NewAxis};
  if (item.is(Kind::Tensor)) return {.kind = TermKind::Tensor, .tensor = item};
  if (item.is(Kind::Bool) || item.is(Kind::List) || item.is(Kind::Tuple))
    return {.kind = TermKind::Tensor, .tensor = to_index_tensor(body, item)};
  return {TermKind::Position, coerce(body, item, kInt, "the index")};
}

std::vector<StagedTerm> to_terms(Body& body, const std::vector<Index>& indices) {
  std::vector<StagedTerm> terms;
  terms.reserve(indices.size());
  for (const Index& index : indices) terms.push_back(to_term(body, index));
  return terms;
}

}  // namespace

StagedValue index_tensor(Body& body, const StagedValue& tensor, const std::vector<Index>& indices) {
  return ops::Subscript(CodeEmitter{body}, tensor, to_terms(body, indices)).get();
}

void assign_to_tensor(Body& body, const StagedValue& tensor, const std::vector<Index>& indices,
                      const StagedValue& value) {
  const ops::Subscript subscript(CodeEmitter{body}, tensor, to_terms(body, indices));
  value.is_number() ? subscript.fill(value) : subscript.set(coerce(body, value, kTensor, "what is assigned"));
}

}  // namespace rush::scripting::staged
