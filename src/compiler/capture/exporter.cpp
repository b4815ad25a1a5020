#include "compiler/capture/exporter.h"

#include "base/check.h"
#include "base/context.h"
#include "program/module/tree.h"

namespace rush::compiler {

size_t Exporter::export_value(const Value& value, int depth) {
  using Kind = Reconstruction::Kind;
  constexpr int kDeepestResult = 64;
  check(depth < kDeepestResult, "a result is nested more than {} deep", kDeepestResult);
  if (const auto known = positions_.find(value.identity()); known != positions_.end()) return known->second;

  Reconstruction how{Kind::Fixed, value};
  if (const std::optional<size_t> read = importer_.read_behind(value)) {
    how = {Kind::Found, value, *read};
  } else if (value.is_tensor()) {
    const std::shared_ptr<Storage>& storage = value.tensor().storage();
    if (const std::optional<size_t> input = importer_.input_of(*storage)) {
      how = {Kind::InputView, value, importer_.guards().inputs[*input]};
    } else if (!storage->is_weight()) {
      how = {Kind::OutputView, value, emitter_.output_for(storage)};
    }
  } else if (value.identity() != nullptr && nn::as_module(value) == nullptr && !importer_.is_outside(value)) {
    how.kind = Kind::Assembled;
    for (size_t i = 0; i < part_count(value); ++i) {
      if (value.is_dict()) how.parts.push_back(export_value(value.dict().entries()[i].first, depth + 1));
      how.parts.push_back(export_value(part_of(value, i), depth + 1));
    }
    importer_.count_as_outside(value);
  }
  if (value.identity() != nullptr) positions_.emplace(value.identity(), effects_.values.size());
  effects_.values.push_back(std::move(how));
  return effects_.values.size() - 1;
}

bool Exporter::has_assembled(const Value& value) const {
  const auto found = positions_.find(value.identity());
  return found != positions_.end() && effects_.values[found->second].kind == Reconstruction::Kind::Assembled;
}

void Exporter::assign(const Value& object, size_t slot, const Value& value) {
  effects_.assignments.push_back({nullptr, {export_value(object), export_value(value)}, slot, emitter_.write_back()});
}

void Exporter::edit(const ops::Operator& op, ops::Args args) {
  std::vector<size_t> arguments;
  for (const Value& arg : args) arguments.push_back(export_value(arg));
  effects_.assignments.push_back({&op, std::move(arguments), 0, emitter_.write_back()});
}

Effects Exporter::take_effects() {
  for (Reconstruction& how : effects_.values) {
    if (how.kind == Reconstruction::Kind::Fixed) continue;
    if (how.kind == Reconstruction::Kind::Found) {
      how.like = {};
    } else if (how.like.is_tensor()) {
      const Tensor& x = how.like.tensor();
      how.is_detached = x.variable() != nullptr;
      if (how.is_detached) how.like = Tensor(x.storage(), x.type(), x.offset());
    } else if (how.like.is_container()) {
      how.like = how.like.map_items([](const Value&) { return Value(); });
    }
  }
  effects_.grad_enabled = context().grad_enabled;
  return std::move(effects_);
}

}  // namespace rush::compiler
