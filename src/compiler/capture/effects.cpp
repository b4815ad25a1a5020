#include "compiler/capture/effects.h"

#include "base/check.h"
#include "base/context.h"
#include "core/format.h"
#include "core/view.h"
#include "ops/autograd/variable.h"

namespace rush::convert {
namespace {

Tensor view_of_input(const Tensor& input, const Tensor& like) {
  const int64_t start = input.offset() * size_of(input.dtype());
  check(start % size_of(like.dtype()) == 0, "a {} tensor at offset {} can't be viewed as {}", input.type(),
        input.offset(), like.dtype());
  Tensor view(input.storage(), like.type(), start / size_of(like.dtype()) + like.offset());
  // A plan makes no view that needs gradients. Any other belongs to the input's family, unless it was detached.
  if (like.variable()) return autograd::with_edge(view, {});
  if (input.variable()) autograd::follow(input, view);
  return view;
}

Value assemble(const Recipe& recipe, const std::vector<Value>& made) {
  std::vector<Value> parts;
  parts.reserve(recipe.parts.size());
  for (const size_t part : recipe.parts) parts.push_back(made[part]);
  if (recipe.like.is_tuple()) return Tuple(std::move(parts), recipe.like.tuple().names());
  if (recipe.like.is_list()) return List(std::move(parts));
  if (recipe.like.is_dict()) {
    std::vector<Dict::Entry> entries;
    for (size_t i = 0; i < parts.size(); i += 2) entries.emplace_back(std::move(parts[i]), std::move(parts[i + 1]));
    return Dict(std::move(entries));
  }
  const auto instance = std::make_shared<ir::Instance>(ir::Instance::of(recipe.like).cls());
  for (size_t slot = 0; slot < parts.size(); ++slot) instance->set(slot, std::move(parts[slot]));
  return std::shared_ptr<Object>(instance);
}

}  // namespace

void Effects::apply(const Found& found, std::span<const std::shared_ptr<Storage>> outputs,
                    interpret::Registers& registers, std::vector<Value>& made) const {
  made.clear();
  for (const Recipe& recipe : recipes) {
    switch (recipe.kind) {
      case Recipe::Kind::Fixed:
        made.push_back(recipe.like.is_object() ? nn::as_value(nn::as_module(recipe.like)->self()) : recipe.like);
        break;
      case Recipe::Kind::Found:
        made.push_back(*found[recipe.index]);
        break;
      case Recipe::Kind::InputView:
        made.emplace_back(view_of_input(found[recipe.index]->tensor(), recipe.like.tensor()));
        break;
      case Recipe::Kind::OutputView:
        made.emplace_back(Tensor(outputs[recipe.index], recipe.like.tensor().type(), recipe.like.tensor().offset()));
        break;
      case Recipe::Kind::Assembled:
        made.push_back(assemble(recipe, made));
    }
  }
  // `found` points into the slots and the registers, so they change only now.
  for (const Assignment& assignment : assignments) {
    ir::Instance::of(made[assignment.object]).set(assignment.slot, made[assignment.recipe]);
  }
  for (const ir::Register r : releases) registers[r] = Value();
  for (const Binding& binding : bindings) registers[binding.target] = made[binding.recipe];
  context().grad_enabled = grad_enabled;
  made.clear();
}

}  // namespace rush::convert
