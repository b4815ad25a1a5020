// The copies of a model that quantizing works on.
#pragma once

#include "rushlight/jit/script_module.h"

namespace rush::quantization {

/// By way of a temporary file.
ScriptModule saved_and_loaded(const nn::Module& model, const LoadOptions& options);

/// One whose code all has source, and which runs on the CPU. It may share the model's parameters.
ScriptModule plain_copy(const nn::Ref<>& model, const LoadOptions& options);

}  // namespace rush::quantization
