#pragma once

#include <memory>
#include <string_view>

#include "base/function_ref.h"
#include "core/binding.h"
#include "rushlight/core/object.h"

namespace rush {

/// While the context holds a tracer, it hears of all that the running code does with tensors. Each `run` does the work
/// as if there were no tracer: the tracer steps out of the context for as long as it doesn't want to hear more.
class Tracer {
 public:
  using Fact = Tensor::Fact;
  using Run = FunctionRef<Value()>;

  /// An operator is called, before a composite expands.
  virtual Value call_operator(std::string_view name, CallArguments arguments, Run run) = 0;
  /// A hand-written module is called. The tracer stays in the context, so `run` must not report this call again.
  virtual Value call_module(const std::shared_ptr<Object>& module, CallArguments arguments, Run run) = 0;
  /// A method of a loaded, scripted or traced module is called. The trace keeps the call whole, with its control flow.
  virtual Value call_method(const std::shared_ptr<Object>& module, std::string_view method, CallArguments arguments,
                            Run run) = 0;

  /// Code learns something about a tensor. `dim` says which size.
  virtual void read(const Tensor& tensor, Fact fact, int64_t dim) = 0;

 protected:
  ~Tracer() = default;

  /// Only a marked tensor reports reads of anything but its elements.
  static void mark(const Tensor& tensor) { tensor.impl_->traced = true; }
};

}  // namespace rush
