#pragma once

#include "cli/commands.h"

namespace rush::cli {

/// Gives a model a new head for that many classes, and makes trainable what else the request names. Returns whether the
/// head's input can be computed once: the rest is frozen, and the model's result is the head's.
bool adapt(const ScriptModule& model, const Training& request, const Tensor& example, int64_t classes);

/// The scores in a model's result: the result itself, or else its "logits" or its first item.
Tensor scores_in(const Value& result);

}  // namespace rush::cli
