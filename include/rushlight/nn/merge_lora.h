#pragma once

#include "rushlight/module/ref.h"

namespace rush::nn {

/// Adds the correction of each `LoRA` in the model to the weight of the layer that it wraps, and puts that layer back
/// in its place, so the state dict has its first keys again. Returns the model, or its base if it is itself a `LoRA`.
///
/// Throws, and changes nothing, if the model would then compute something else: where another layer shares such a
/// weight, or where a layer's result isn't linear in it.
Ref<> merge_lora(const Ref<>& model);

}  // namespace rush::nn
