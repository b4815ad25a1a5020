// What another library calls while it is being traced.

#include "base/settings.h"
#include "frontend/trace/path_recorder.h"
#include "ops/dispatch/dispatch.h"
#include "rushlight/jit/trace.h"

namespace rush::tracing {

bool is_active() { return context().tracer != nullptr; }

Tensor unheard_copy(const Tensor& tensor) {
  const Unheard unheard;
  const SharedThreads threads;  // Most of the time goes on first touching the new pages, which threads do side by side.
  return ops::call("aten::clone", tensor.detach());
}

Value symbol(std::string_view name, const Arguments& arguments) {
  return PathRecorder::current().symbol(name, arguments);
}

Value value_of(const Value& symbol, bool guard, std::string_view why) {
  return PathRecorder::current().value_of(symbol, guard, why);
}

void enter(const nn::Ref<>& module, const Value& arguments) { PathRecorder::current().enter(module, arguments); }
void leave(const Value& result) { PathRecorder::current().leave(result); }

}  // namespace rush::tracing
