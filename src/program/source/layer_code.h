#pragma once

#include "program/ir/function.h"
#include "rushlight/module/module.h"

namespace rush::scripting {

/// The `forward` that a module's `code()` defines. Equal texts share one function, which is never freed.
const ir::Function& forward_of(const nn::Module& module);

}  // namespace rush::scripting
