// Making plans ahead of the first call.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/mutex.h"
#include "compiler/capture/guards.h"

namespace rush {

class Engine;

/// Makes the plans of a call by dry runs of it. `arguments` starts with the module.
void precompile(Engine& engine, const ir::Function& method, const Values& arguments);

/// The calls that a real-time model has been compiled for. Any thread may use it.
class CompiledCalls {
 public:
  /// Precompiles a call and remembers it. If that or an edit has outdated the plans of earlier calls, as when this
  /// method writes to a buffer that they had folded, it precompiles those again.
  void add(Engine& engine, const ir::Function& method, const Values& arguments);

  /// Whether one of them has this module and method, and arguments that one plan would serve.
  bool includes(const ir::Function& method, const Values& arguments);

 private:
  struct Call {
    std::weak_ptr<ir::Instance> module;  // It owns the engine.
    std::string method;
    Value arguments;          // A list of copies, since the caller's tensors may wrap memory that is gone.
    compiler::Guards guards;  // On the arguments after the module, as registers.
  };

  std::vector<std::shared_ptr<const Call>> living_calls();

  Mutex mutex_;
  std::vector<std::shared_ptr<const Call>> calls_;
};

}  // namespace rush
