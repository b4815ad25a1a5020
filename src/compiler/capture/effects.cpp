#include "compiler/capture/effects.h"

#include "base/check.h"
#include "base/context.h"
#include "core/format.h"
#include "core/view.h"
#include "ops/autograd/variable.h"

namespace rush::compiler {
namespace {

Tensor view_of_input(const Tensor& input, const Reconstruction& how) {
  const Tensor& like = how.like.tensor();
  const int64_t start = input.offset() * size_of(input.dtype());
  check(start % size_of(like.dtype()) == 0, "a {} tensor at offset {} can't be viewed as {}", input.type(),
        input.offset(), like.dtype());
  Tensor view(input.storage(), like.type(), start / size_of(like.dtype()) + like.offset());
  if (how.is_detached) return autograd::with_edge(view, {});
  if (input.variable()) autograd::follow(input, view);
  return view;
}

Value assemble(const Reconstruction& how, const std::vector<Value>& made) {
  std::vector<Value> parts;
  parts.reserve(how.parts.size());
  for (const size_t part : how.parts) parts.push_back(made[part]);
  if (how.like.is_tuple()) return Tuple(std::move(parts), how.like.tuple().names());
  if (how.like.is_list()) return List(std::move(parts));
  if (how.like.is_dict()) {
    std::vector<Dict::Entry> entries;
    for (size_t i = 0; i < parts.size(); i += 2) entries.emplace_back(std::move(parts[i]), std::move(parts[i + 1]));
    return Dict(std::move(entries));
  }
  const auto instance = std::make_shared<ir::Instance>(ir::Instance::of(how.like).cls());
  for (size_t slot = 0; slot < parts.size(); ++slot) instance->set(slot, std::move(parts[slot]));
  return std::shared_ptr<Object>(instance);
}

Value make_value(const Reconstruction& how, const Found& found, Effects::Outputs outputs,
                 const std::vector<Value>& made) {
  switch (how.kind) {
    case Reconstruction::Kind::Fixed:
      return how.like.is_object() ? nn::as_value(nn::as_module(how.like)->self()) : how.like;
    case Reconstruction::Kind::Found:
      return *found[how.index];
    case Reconstruction::Kind::InputView:
      return view_of_input(found[how.index]->tensor(), how);
    case Reconstruction::Kind::OutputView:
      return Tensor(outputs[how.index], how.like.tensor().type(), how.like.tensor().offset());
    case Reconstruction::Kind::Assembled:
      break;
  }
  return assemble(how, made).declare(how.like.declared_type());
}

void assign(const Effects::Assignment& assignment, const std::vector<Value>& made) {
  const std::vector<size_t>& at = assignment.arguments;
  if (assignment.edit == nullptr) return ir::Instance::of(made[at[0]]).set(assignment.slot, made[at[1]]);
  Values args;
  for (const size_t value : at) args.push_back(made[value]);
  assignment.edit->body(args);
}

}  // namespace

void Effects::reconstruct(const Found& found, Outputs outputs, std::vector<Value>& made) const {
  made.clear();
  for (const Reconstruction& how : values) made.push_back(make_value(how, found, outputs, made));
}

void Effects::apply(std::vector<Value>& made, interpret::Registers& registers) const {
  for (const Assignment& assignment : assignments) assign(assignment, made);
  for (const ir::Register r : releases) registers[r] = Value();
  for (const Binding& binding : bindings) registers[binding.target] = made[binding.value];
  context().grad_enabled = grad_enabled;
  made.clear();
}

void Effects::assign_before(uint32_t position, const std::vector<Value>& made) const {
  for (const Assignment& assignment : assignments) {
    if (assignment.position <= position) assign(assignment, made);
  }
}

}  // namespace rush::compiler
