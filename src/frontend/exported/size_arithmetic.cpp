#include "frontend/exported/size_arithmetic.h"

#include <algorithm>
#include <array>

#include "core/format.h"

namespace rush::archive::exported {
namespace {

struct Meaning {
  std::string_view op;
  size_t arity;  // An operator of two is folded over any more.
  std::array<std::string_view, 5> names;
};

constexpr Meaning kMeanings[] = {
    {"aten::add", 2, {"add", "+", "Add"}},
    {"aten::sub", 2, {"sub", "-"}},
    {"aten::mul", 2, {"mul", "*", "Mul"}},
    {"aten::div", 2, {"truediv", "/", "Rational", "IntTrueDiv", "FloatTrueDiv"}},
    {"aten::floordiv", 2, {"floordiv", "//", "FloorDiv", "CleanDiv"}},
    {"aten::remainder", 2, {"mod", "%", "Mod", "PythonMod"}},
    {"aten::pow", 2, {"pow", "**", "Pow", "PowByNatural", "FloatPow"}},
    {"aten::eq", 2, {"eq", "=="}},
    {"aten::ne", 2, {"ne", "!="}},
    {"aten::lt", 2, {"lt", "<"}},
    {"aten::le", 2, {"le", "<="}},
    {"aten::gt", 2, {"gt", ">"}},
    {"aten::ge", 2, {"ge", ">="}},
    {"aten::__and__", 2, {"and_", "&", "and"}},
    {"aten::__or__", 2, {"or_", "|", "or"}},
    {"aten::__xor__", 2, {"xor", "^"}},
    {"aten::__lshift__", 2, {"lshift", "<<"}},
    {"aten::__rshift__", 2, {"rshift", ">>"}},
    {"prim::max", 2, {"sym_max", "max", "Max"}},
    {"prim::min", 2, {"sym_min", "min", "Min"}},
    {"aten::sum", 1, {"sym_sum"}},
    {"aten::neg", 1, {"neg", "-"}},
    {"prim::abs", 1, {"abs", "Abs"}},
    {"aten::__not__", 1, {"sym_not", "not", "not_"}},
    {"aten::Int", 1, {"sym_int", "trunc", "int", "TruncToInt"}},
    {"aten::Float", 1, {"sym_float", "float", "ToFloat"}},
    {"aten::floor", 1, {"floor", "FloorToInt"}},
    {"aten::ceil", 1, {"ceil", "ceiling", "CeilToInt"}},
    {"aten::round", 1, {"round", "RoundToInt"}},
    {"aten::sqrt", 1, {"sym_sqrt", "_sym_sqrt", "sqrt", "OpaqueUnaryFn_sqrt"}},
};

ir::Register choose(scripting::Builder& builder, ir::Register condition, ir::Register yes, ir::Register no) {
  return builder.add(
      {.kind = ir::Node::Kind::If, .inputs = {condition}, .blocks = {{.results = {yes}}, {.results = {no}}}});
}

}  // namespace

std::optional<ir::Register> apply_to_numbers(scripting::Builder& builder, std::string_view function,
                                             const scripting::Registers& operands) {
  const std::string_view name = unqualified(function);
  if (name.empty() || operands.empty()) return std::nullopt;
  if (operands.size() == 1 && (name == "pos" || name == "+" || name == "Integer")) return operands[0];
  if (operands.size() == 3 && name == "sym_ite") return choose(builder, operands[0], operands[1], operands[2]);
  for (const auto& [op, arity, names] : kMeanings) {
    if (arity != std::min<size_t>(operands.size(), 2) || std::ranges::find(names, name) == names.end()) continue;
    ir::Register result = arity == 1 ? builder.op(std::string(op), operands) : operands[0];
    for (size_t i = 1; i < operands.size(); ++i) result = builder.op(std::string(op), {result, operands[i]});
    return result;
  }
  return std::nullopt;
}

}  // namespace rush::archive::exported
