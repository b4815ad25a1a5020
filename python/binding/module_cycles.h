// Lets Python's collector find cycles that pass through modules, as when a module's own method is its child's hook.
#pragma once

#include <memory>

#include "binding/module.h"

namespace rush::python {

/// A Python function that a module holds as a hook.
struct HookFunction {
  Held in_list;                            ///< The collector breaks a cycle by emptying the list.
  std::shared_ptr<const uint64_t> holder;  ///< The module's version counter, which names it. Null once it is removed.
};

/// The result is for the hook alone to own.
std::shared_ptr<HookFunction> hold_hook(const nn::Module& module, nb::handle function);

/// Must follow the definition of the class.
void show_references_to_collector(nb::handle module_type);

}  // namespace rush::python
