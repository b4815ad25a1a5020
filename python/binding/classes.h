#pragma once

#include "binding/runtime.h"

// The parts of the extension that only its entry point needs to know of.

namespace rush::python {

void bind_autograd(nb::module_& extension);
void bind_tensordict(nb::module_& extension);
/// The built-in layers and the optimizers, which `rushlight.nn` and `rushlight.optim` give PyTorch's signatures.
void bind_training(nb::module_& extension);
void bind_distributed(nb::module_& extension);
void bind_tracing(nb::module_& extension);
void bind_scripting(nb::module_& extension);
void bind_drawing(nb::module_& extension);
void bind_quantization(nb::module_& extension);
void bind_graphs(nb::module_& extension);

}  // namespace rush::python
