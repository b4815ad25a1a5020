#pragma once

#include <string_view>
#include <vector>

#include "program/ir/function.h"
#include "rushlight/module/module.h"

namespace rush::scripting {

/// The methods that a module's `code()` defines. Equal texts share their functions, which are never freed.
const std::vector<const ir::Function*>& methods_of(const nn::Module& module);

/// One of those. `forward` answers for all its forms.
const ir::Function& method_of(const nn::Module& module, std::string_view name);

}  // namespace rush::scripting
