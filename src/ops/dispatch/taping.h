#pragma once

// What the operator table asks of the tape, which a later layer defines.

#include "ops/dispatch/operator.h"

namespace rush {

namespace ops {
class Definitions;
}

namespace autograd {

struct Rule;

/// The rule for a built-in operator's gradient, or null. A composite with none gets the gradient of the operators that
/// it calls. The first call builds all the rules, so a program that needs no gradient shouldn't make it.
const Rule* rule_for(const ops::Operator& op);
/// Adds the operators through which model code controls gradients.
void define_operators(ops::Definitions& ops);

/// Whether gradients are enabled, and one of the arguments requires them.
bool must_tape(ops::Args args);
inline bool must_tape(std::initializer_list<Value> args) { return must_tape(ops::Args(args.begin(), args.size())); }

/// Runs a call for which that holds, and ties its results to its arguments.
Value tape(const ops::Operator& op, ops::Args args);
/// Likewise for the operator's in-place form, which stores the result in the first argument.
Value tape_in_place(const ops::Operator& op, ops::Args args);

/// `y`, which gives `x` a gradient of zeros and not none, although it doesn't depend on it. `x` may be undefined.
Tensor tied_to(const Tensor& x, const Tensor& y);

/// Runs a composite whose results may be views of its first argument.
Value take_views(const ops::Operator& op, ops::Args args);

/// The results of foreign code, made to raise in a backward pass unless the code's own operators were taped.
Value mark_opaque(const Value& result, std::string_view name, ops::Args args);

}  // namespace autograd
}  // namespace rush
