// What another library calls while it is being traced.

#include "base/settings.h"
#include "core/layout.h"
#include "frontend/trace/path_recorder.h"
#include "ops/dispatch/dispatch.h"
#include "ops/dispatch/subscript.h"
#include "program/module/cloner.h"
#include "rushlight/jit/trace.h"

namespace rush::tracing {
namespace {

ops::IndexBound symbol_for_item(const Tensor& x) { return {.symbol = symbol("aten::Int", Arguments::of(x)).object()}; }

ops::IndexBound to_bound(const Value& part) {
  if (part.is_tensor()) return symbol_for_item(part.tensor());
  if (part.is_object()) return {.symbol = part.object()};
  return part.is_none() ? ops::IndexBound() : ops::IndexBound{part.to_int()};
}

ops::Terms to_terms(const std::vector<SymbolicIndex>& indices) {
  ops::Terms terms;
  for (const SymbolicIndex& index : indices) {
    if (const auto* plain = std::get_if<Index>(&index)) {
      terms.push_back(ops::to_term(*plain));
    } else if (const auto* range = std::get_if<SymbolicSlice>(&index)) {
      terms.push_back({ops::TermKind::Slice, to_bound(range->start), to_bound(range->stop), to_bound(range->step)});
    } else {
      terms.push_back({ops::TermKind::Position, {.symbol = std::get<std::shared_ptr<Object>>(index)}});
    }
  }
  return terms;
}

}  // namespace

bool is_active() { return context().tracer != nullptr; }

bool is_in_another_mode() { return is_active() && PathRecorder::current().is_in_another_mode(); }

nn::Ref<> clone_as_recorded(const nn::Ref<>& module) {
  return nn::as_module(nn::Cloner(nn::Cloner::Parameters::Copied).clone(nn::as_value(module)))->self();
}

Tensor unheard_copy(const Tensor& tensor) {
  const Unheard unheard;
  const SharedThreads threads;  // Most of the time goes on first touching the new pages, which threads do side by side.
  return ops::call("aten::clone", tensor.detach());
}

Tensor unheard_twin(const Tensor& tensor) {
  const Unheard unheard;
  const Tensor span = unheard_copy(tensor.detach().view_at({extent(tensor.type())}, {1}, tensor.offset()));
  return span.view_at(tensor.sizes(), tensor.strides(), 0);
}

void start_again() { PathRecorder::current().abandon(); }

Value symbol(std::string_view name, const Arguments& arguments) {
  return PathRecorder::current().symbol(name, arguments);
}

Value value_of(const Value& symbol, bool guard, std::string_view why) {
  return PathRecorder::current().value_of(symbol, guard, why);
}

Tensor get_item(const Tensor& x, const std::vector<SymbolicIndex>& indices) {
  return ops::get_elements(x, to_terms(indices), symbol_for_item);
}

void set_item(const Tensor& x, const std::vector<SymbolicIndex>& indices, const Value& value) {
  ops::set_elements(x, to_terms(indices), value, symbol_for_item);
}

void enter(const nn::Ref<>& module, const Value& arguments) { PathRecorder::current().enter(module, arguments); }
void leave(const Value& result) { PathRecorder::current().leave(result); }

}  // namespace rush::tracing
