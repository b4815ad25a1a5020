#include "ops/dispatch/taping.h"

#include <algorithm>
#include <utility>

#include "base/check.h"
#include "base/context.h"
#include "core/nested.h"
#include "core/storage.h"
#include "ops/autograd/operator_grad_fn.h"
#include "ops/autograd/variable.h"
#include "ops/autograd/views.h"
#include "ops/dispatch/derived.h"
#include "rushlight/autograd/autograd.h"
#include "rushlight/ops/functions.h"

namespace rush::autograd {
namespace {

bool needs_gradient(const Value& value) { return value.is_tensor() && value.tensor().requires_grad(); }

bool takes_gradient(const Value& value) { return value.is_tensor() && is_differentiable(value.tensor().dtype()); }

Value run_untaped(const ops::Operator& op, ops::Args args) {
  const NoGrad no_grad;
  return ops::dispatch(op, args);
}

void tell_recorder(ops::Args args, Recorder::Taping use) {
  Recorder* recorder = context().recorder;
  if (recorder == nullptr) return;
  for (const Value& arg : args) for_each_tensor(arg, [&](const Tensor& x) { recorder->before_taping(x, use); });
}

void tape_write(const ops::Operator& op, ops::Args args) {
  const Tensor& target = args[0].tensor();
  const Tensor& source = args[1].tensor();
  tell_recorder(args.first(1), Recorder::Taping::Written);
  check_writable(target);
  Edge edge = edge_of(source);
  run_untaped(op, args);
  note_write(target, std::move(edge), source.dtype(), Overwritten::Lost);
}

}  // namespace

bool must_tape(ops::Args args) {
  return context().grad_enabled && std::ranges::any_of(args, [](const Value& arg) {
           return arg.is_list() ? std::ranges::any_of(arg.items(), needs_gradient) : needs_gradient(arg);
         });
}

Value tape(const ops::Operator& op, ops::Args args) {
  tell_recorder(args, Recorder::Taping::Read);
  if (op.kind == ops::Operator::Kind::Write) {
    tape_write(op, args);
    return {};
  }
  const Rule* rule = rule_for(op);
  if (op.kind == ops::Operator::Kind::Reader && rule == nullptr) {
    tell_recorder(args, Recorder::Taping::Opaque);
    return mark_opaque(op.body(args), op.name(), args);
  }
  if (rule != nullptr && rule->stand_in) return rule->stand_in(args);

  Value outcome = run_untaped(op, args);
  if (rule != nullptr && rule->is_constant) return outcome;
  const ops::Args results = outcome.is_tuple() ? outcome.items() : ops::Args(&outcome, 1);
  if (std::ranges::none_of(results, takes_gradient)) return outcome;
  const auto grad_fn = std::make_shared<OperatorGradFn>(op.name(), Inputs(args), results.size());
  if (rule != nullptr) grad_fn->prepare(*rule, op.signature, args, results);
  for (size_t i = 0; i < results.size(); ++i) {
    if (takes_gradient(results[i])) start_family(results[i].tensor(), {grad_fn, i});
  }
  return outcome;
}

Value tape_in_place(const ops::Operator& op, ops::Args args) {
  const Tensor& self = args[0].tensor();
  const uint64_t first_grad_fn = GradFn::next_number();
  const Tensor result = ops::dispatch(op, args).tensor();
  if (result.storage() == self.storage()) return ops::store_in_place(op, self, result);

  tell_recorder(args.first(1), Recorder::Taping::Written);
  check_writable(self);
  Saved::preserve(*self.storage(), first_grad_fn);
  {
    const NoGrad no_grad;
    ops::store_in_place(op, self, result);
  }
  note_write(self, edge_of(result), result.dtype(), Overwritten::Consumed);
  // That frees the result. A storage that holds a history mustn't be saved by it.
  if (self.storage()->history() == nullptr && self.dtype() == result.dtype()) Saved::redirect(result, self);
  return self;
}

Tensor tied_to(const Tensor& x, const Tensor& y) {
  return x.defined() && must_tape({x}) ? y + to(sum(narrow(unsqueeze(x, 0), 0, 0, 0)), y.dtype()) : y;
}

Value take_views(const ops::Operator& op, ops::Args args) {
  Value outcome = op.body(args);
  if (!needs_gradient(args[0]) || !needs_gradient(outcome)) return outcome;
  const Tensor& source = args[0].tensor();
  const Tensor& view = outcome.tensor();
  const bool is_new_view = view.storage() == source.storage() && view.identity() != source.identity();
  if (!is_new_view || op.name() == "aten::as_strided" || !Region::of(source).may_overlap()) return outcome;

  // Where elements share a place, a view's region doesn't tell which of them it took. The same view of a dense tensor
  // does. Only `as_strided` means places and not elements, and a list of views is made of single ones.
  const Tensor dense(Storage::symbolic(checked_mul(source.numel(), size_of(source.dtype()))),
                     TensorType::contiguous(source.dtype(), source.sizes()));
  std::vector<Value> on_dense(args.begin(), args.end());
  on_dense[0] = dense;
  variable_of(view).edge = view_edge(edge_of(source), Region::of(dense), Region::of(op.body(on_dense).tensor()));
  return outcome;
}

Value mark_opaque(const Value& result, std::string_view name, ops::Args args) {
  if (result.is_sequence()) return result.map_items([&](const Value& item) { return mark_opaque(item, name, args); });
  if (!takes_gradient(result) || result.tensor().requires_grad()) return result;
  return with_edge(result.tensor(), {std::make_shared<OperatorGradFn>(std::string(name), Inputs(args), 1)});
}

}  // namespace rush::autograd
