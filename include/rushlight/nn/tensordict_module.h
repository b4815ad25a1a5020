#pragma once

#include "rushlight/module/def.h"
#include "rushlight/tensordict/tensordict.h"

namespace rush::nn {

/// Calls a module on entries of a TensorDict, and sets the results in that same dict. An out key "_" drops its result.
struct TensorDictModule : Def<TensorDictModule> {
  TensorDictModule(const Ref<>& module, TensorDict::Keys in_keys, TensorDict::Keys out_keys)
      : module(module), in_keys(std::move(in_keys)), out_keys(std::move(out_keys)) {}

  void fields(Fields& f) override { f("module", module); }
  TensorDict forward(const TensorDict& dict);

  Child<> module;
  TensorDict::Keys in_keys;
  TensorDict::Keys out_keys;
};

/// Passes a TensorDict through its modules in order.
struct TensorDictSequential : Def<TensorDictSequential> {
  explicit TensorDictSequential(const std::vector<Ref<>>& modules);

  void fields(Fields& f) override { f("module", module); }
  TensorDict forward(const TensorDict& dict);

  Child<> module;            ///< A ModuleList.
  TensorDict::Keys in_keys;  ///< What its modules read and no earlier one sets.
  TensorDict::Keys out_keys;
};

/// A module's parameters and buffers, nested as its submodules are. They aren't copied.
TensorDict from_module(const Ref<>& module);
/// Makes the tensors the module's own, and returns those that it had. It changes nothing if a key doesn't fit.
TensorDict to_module(const TensorDict& tensors, const Ref<>& module);

}  // namespace rush::nn
