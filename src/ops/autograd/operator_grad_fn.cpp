#include "ops/autograd/operator_grad_fn.h"

#include <algorithm>
#include <utility>

#include "base/context.h"
#include "core/nested.h"
#include "core/storage.h"
#include "ops/autograd/gradient_sum.h"
#include "ops/autograd/variable.h"

namespace rush::autograd {
namespace {

size_t position_of(const std::string& parameter, const Signature& signature) {
  const auto found = std::ranges::find(signature.parameters, parameter, &Parameter::name);
  check(found != signature.parameters.end(), "a formula reads '{}', which {} doesn't take", parameter, signature.name);
  return found - signature.parameters.begin();
}

Value shapes_of(const Value& value) {
  if (!value.is_list()) return value.is_tensor() ? value.tensor().sizes() : Dims();
  std::vector<Value> shapes;
  for (const Value& item : value.items()) shapes.push_back(shapes_of(item));
  return List(std::move(shapes));
}

}  // namespace

Inputs::Inputs(ops::Args args) {
  for (size_t parameter = 0; parameter < args.size(); ++parameter) {
    const ops::Args items = args[parameter].is_list() ? args[parameter].items() : args.subspan(parameter, 1);
    for (size_t item = 0; item < items.size(); ++item) {
      if (!items[item].is_tensor() || !items[item].tensor().requires_grad()) continue;
      const Tensor& x = items[item].tensor();
      tensors.push_back({parameter, item, x.sizes(), x.dtype()});
      edges.push_back(edge_of(x));
      if (device == nullptr) device = x.storage()->device();
    }
  }
}

OperatorGradFn::OperatorGradFn(std::string name, Inputs inputs, size_t result_count)
    : GradFn(std::move(inputs.edges), result_count),
      name_(std::move(name)),
      tensors_(std::move(inputs.tensors)),
      device_(inputs.device) {}

void OperatorGradFn::prepare(const Rule& rule, const Signature& signature, ops::Args args,
                             std::span<const Value> results) {
  for (const Formula& formula : rule.formulas) {
    if (formula.condition && !formula.condition(args)) continue;
    Use use{&formula};
    for (const std::string& name : formula.parameters) use.parameters.push_back(position_of(name, signature));
    if (std::ranges::find_first_of(tensors_, use.parameters, {}, &Input::parameter) == tensors_.end()) continue;
    for (const Formula::Read& read : formula.reads) use.values.push_back(value_for(read, signature, args, results));
    uses_.push_back(std::move(use));
  }
}

OperatorGradFn::ReadValue OperatorGradFn::value_for(const Formula::Read& read, const Signature& signature,
                                                    ops::Args args, std::span<const Value> results) {
  using enum Formula::Read::Kind;
  if (read.kind == Gradient || read.kind == Wanted) return {};
  const size_t position = read.kind == Result ? args.size() + read.result : position_of(read.name, signature);
  const Value& value = read.kind == Result ? results[read.result] : args[position];
  if (read.kind == Shape) return {shapes_of(value)};
  // The model may go on to edit a list.
  if (!value.is_tensor()) return {value.is_list() ? List(value.items()) : value};
  saved_.resize(args.size() + results.size());
  if (saved_[position] == nullptr) saved_[position] = std::make_unique<Saved>(value.tensor(), number());
  return {{}, position};
}

std::vector<Tensor> OperatorGradFn::saved() const {
  std::vector<Tensor> tensors;
  for (const std::unique_ptr<Saved>& each : saved_) {
    if (each != nullptr) tensors.push_back(each->if_intact());
  }
  return tensors;
}

std::shared_ptr<GradFn> OperatorGradFn::copy(std::vector<Edge> inputs, std::span<const Tensor> saved) const {
  bool reads_unsaved_tensors = false;
  for (const Use& use : uses_) {
    for (const ReadValue& read : use.values)
      for_each_tensor(read.value, [&](const Tensor&) { reads_unsaved_tensors = true; });
  }
  if (reads_unsaved_tensors) return nullptr;

  Inputs same;
  same.tensors = tensors_;
  same.edges = std::move(inputs);
  const auto made = std::make_shared<OperatorGradFn>(name_, std::move(same), result_count());
  made->released_ = released_;
  if (released_) return made;
  made->uses_ = uses_;
  auto next = saved.begin();
  for (const std::unique_ptr<Saved>& each : saved_)
    made->saved_.push_back(each != nullptr ? std::make_unique<Saved>(*each, *next++, made->number()) : nullptr);
  return made;
}

void OperatorGradFn::release() {
  released_ = released_ || !saved_.empty();
  saved_.clear();
}

/// In a pass that is itself taped, a saved tensor gets back the edge that it had.
Tensor OperatorGradFn::restore(const Formula::Read& read, const ReadValue& read_value) {
  const bool is_result = read.kind == Formula::Read::Kind::Result;
  const Tensor& x = saved_[*read_value.position]->get(is_result ? "result" : read.name == "self" ? "input" : read.name);
  if (!context().grad_enabled || !is_differentiable(x.dtype())) return x;
  if (is_result) return with_edge(x, {shared_from_this(), read.result});
  const auto input = std::ranges::find(tensors_, *read_value.position, &Input::parameter);
  return with_edge(x, input != tensors_.end() ? inputs()[input - tensors_.begin()] : Edge());
}

void OperatorGradFn::apply(const Use& use, std::span<const Tensor> gradients, std::span<GradientSum* const> sums) {
  const auto target_of = [&](size_t input) -> size_t {
    if (sums[input] == nullptr) return use.parameters.size();
    return std::ranges::find(use.parameters, tensors_[input].parameter) - use.parameters.begin();
  };
  Dims wanted = Dims::filled(use.parameters.size() + 1, 0);
  for (size_t i = 0; i < tensors_.size(); ++i) wanted[target_of(i)] = 1;
  wanted.pop_back();
  if (!wanted.contains(1)) return;

  std::vector<Value> values;
  bool has_gradient = false;
  for (size_t i = 0; i < use.values.size(); ++i) {
    const Formula::Read& read = use.formula->reads[i];
    if (read.kind == Formula::Read::Kind::Gradient) {
      has_gradient = !values.emplace_back(gradients[read.result]).is_none() || has_gradient;
    } else if (read.kind == Formula::Read::Kind::Wanted) {
      values.emplace_back(wanted);
    } else {
      values.push_back(use.values[i].position ? restore(read, use.values[i]) : use.values[i].value);
    }
  }
  if (!has_gradient) return;

  const Value results = use.formula->function(values);
  for (size_t i = 0; i < tensors_.size(); ++i) {
    if (target_of(i) == use.parameters.size()) continue;
    const Value& result = use.parameters.size() > 1 ? results[target_of(i)] : results;
    const Value& gradient = result.is_list() ? result[tensors_[i].item] : result;
    if (!gradient.is_none()) sums[i]->add(reduced_to(gradient.tensor(), tensors_[i].sizes, tensors_[i].dtype));
  }
}

void OperatorGradFn::backward(std::span<Tensor> gradients, std::span<GradientSum* const> sums) {
  if (device_ != nullptr) context().device = device_;  // The pass sets it again for the next.
  try {
    check(!released_,
          "an earlier backward pass freed the tensors that its gradient needs. Pass retain_graph to that one, or "
          "compute the result again");
    for (size_t i = 0; i < tensors_.size(); ++i) {
      const auto covers = [&](const Use& use) { return std::ranges::count(use.parameters, tensors_[i].parameter) > 0; };
      check<UnsupportedError>(sums[i] == nullptr || std::ranges::any_of(uses_, covers),
                              "the gradient of its argument {} is unsupported. Detach that argument",
                              tensors_[i].parameter + 1);
    }
    for (const Use& use : uses_) apply(use, gradients, sums);
  } catch (Error& error) {
    ops::blame(error, name_);
    throw;
  }
}

}  // namespace rush::autograd
