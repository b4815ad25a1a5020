#include "rushlight/nn/layer.h"

#include <algorithm>
#include <cmath>

#include "base/check.h"
#include "core/conform.h"
#include "ops/dispatch/dispatch.h"
#include "program/interpreter/interpreter.h"
#include "program/module/tree.h"
#include "program/source/layer_code.h"

namespace rush::nn::detail {

Value Coded::invoke(std::string_view method, const Arguments& arguments) {
  if (!has_method(method)) fail("{} has no method '{}'", type_name(), is_forward(method) ? "forward" : method);
  const ir::Function* function = nullptr;
  Values values;
  try {
    check(!code().empty(), "{} has no code", type_name());
    function = &scripting::method_of(*this, method);
    values = conform_arguments(as_value(self()), function->signature(), arguments);
  } catch (const Error&) {
    if (std::optional<Value> result = call_without_code(arguments)) return *std::move(result);
    throw;
  }
  return interpret::Interpreter(ops::OperatorTable::builtin()).call(*function, std::move(values));
}

Arity Coded::arity() const {
  return has_method("forward") ? ir::arity_of(scripting::method_of(*this, "forward")) : Arity();
}

std::string Coded::returning(std::string_view expression, std::string_view statements) {
  return fmt::format("def forward(self, input: Tensor) -> Tensor:\n{}  return {}", statements, expression);
}

Parameter uniform_parameter(const Dims& sizes, int64_t fan_in) {
  const double bound = fan_in > 0 ? 1 / std::sqrt(fan_in) : 0;
  return ops::call("aten::uniform", ops::call("aten::empty", sizes), -bound, bound);
}

}  // namespace rush::nn::detail
