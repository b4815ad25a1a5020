#pragma once

#include <span>
#include <string>
#include <vector>

#include "program/ir/instance.h"
#include "rushlight/base/error.h"

namespace rush::interpret {

/// Where one call in progress has got to.
struct Site {
  const ir::Function* function;
  const nn::Module* module;  ///< The nearest module among this call's `self` and its callers'.
  const ir::Node* node;
};

/// The calls in progress, outermost first.
using Trace = RecycledVector<Site>;

/// Such as "ResNet.forward (resnet.py:41)".
std::string describe(const Site& site);

/// The dotted path from `root` to the module that the innermost site belongs to.
std::string module_path(const nn::Module& root, const Site& site);

/// Adds the module's path and the calls to an error's message.
void explain(Error& error, const nn::Module& root, const Trace& trace);

}  // namespace rush::interpret
