#include "program/ir/function.h"

namespace rush::ir {

Function::Function(std::string qualified_name, std::string file, Signature signature, std::function<Graph()> lower)
    : qualified_name_(std::move(qualified_name)),
      file_(std::move(file)),
      signature_(std::move(signature)),
      lower_(std::move(lower)) {}

const Graph& Function::graph() const {
  if (!lowered_.load(std::memory_order_acquire)) {
    // Not std::call_once, which hangs on some platforms once its callable has thrown.
    const std::lock_guard lock(lowering_);
    if (!lowered_) {
      graph_ = lower_();
      finish(graph_);
      lowered_.store(true, std::memory_order_release);
    }
  }
  return graph_;
}

}  // namespace rush::ir
