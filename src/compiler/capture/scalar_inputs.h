#pragma once

#include "compiler/capture/importer.h"

namespace rush::compiler {

/// Converts the call of an operator that has the placeholder of a number among its arguments, or ends the plan.
///
/// Arithmetic on numbers gives another placeholder, and a comparison gives a guard. Beside a tensor, the number becomes
/// a tensor with no dimensions, and `call` then gets those arguments.
Value call_with_scalar_inputs(Importer& importer, const std::string& name, CallArguments arguments,
                              FunctionRef<Value(CallArguments)> call);

}  // namespace rush::compiler
