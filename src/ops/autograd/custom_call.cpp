// The tape's entry for a function that brings its own formula for gradients.

#include <algorithm>
#include <utility>

#include "base/check.h"
#include "base/context.h"
#include "core/format.h"
#include "core/storage.h"
#include "ops/autograd/gradient_sum.h"
#include "ops/autograd/saved.h"
#include "ops/autograd/variable.h"
#include "ops/autograd/views.h"
#include "rushlight/autograd/autograd.h"
#include "rushlight/ops/functions.h"

namespace rush::autograd {
namespace {

/// The number of tensors if it isn't among them.
size_t position_among(const std::vector<Tensor>& tensors, const Tensor& x) {
  return std::ranges::find(tensors, x.identity(), &Tensor::identity) - tensors.begin();
}

bool is_among(const std::vector<Tensor>& tensors, const Tensor& x) {
  return position_among(tensors, x) < tensors.size();
}

bool is_differentiated(const CustomCall& call, const Tensor& output) {
  return output.defined() && is_differentiable(output.dtype()) && !is_among(call.non_differentiable, output);
}

/// The type of each tensor, and none for an undefined one.
std::vector<std::optional<TensorType>> types_of(const std::vector<Tensor>& tensors) {
  std::vector<std::optional<TensorType>> types(tensors.size());
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (tensors[i].defined()) types[i] = tensors[i].type();
  }
  return types;
}

/// Whether a tensor of the sizes `small` broadcasts to `large`.
bool expands_to(const Dims& small, const Dims& large) {
  const int64_t added = large.size() - small.size();
  for (int64_t d = 0; added >= 0 && d < small.size(); ++d) {
    if (small[d] != 1 && small[d] != large[added + d]) return false;
  }
  return added >= 0;
}

class CustomGradFn final : public GradFn {
 public:
  CustomGradFn(std::vector<Edge> edges, CustomCall& call)
      : GradFn(std::move(edges), call.outputs.size()),
        name_(call.name),
        backward_(std::move(call.backward)),
        input_types_(types_of(call.inputs)),
        output_types_(call.materialize_grads ? types_of(call.outputs) : types_of({})) {}

  void save(const CustomCall& call) {
    for (const Tensor& x : call.saved) {
      Kept& kept = kept_.emplace_back();
      if (!x.defined()) continue;
      // A storage that holds a history mustn't be saved by it.
      const bool would_leak = is_among(call.dirty, x) && x.storage()->history() != nullptr;
      kept.values = std::make_unique<Saved>(would_leak ? clone(x.detach()) : x, number());
      const size_t result = position_among(call.outputs, x);
      const bool is_own = is_among(call.dirty, x) || !is_among(call.inputs, x);
      if (result < call.outputs.size() && is_own && is_differentiated(call, x)) {
        kept.result = result;
      } else {
        kept.edge = edge_of(x);
      }
    }
  }

  void release() override {
    is_released_ = is_released_ || !kept_.empty();
    kept_.clear();
  }

 private:
  /// A saved tensor. Its gradient goes to one of this grad_fn's results, or else along the edge.
  struct Kept {
    std::unique_ptr<Saved> values;
    std::optional<size_t> result;
    Edge edge;
  };

  std::vector<Tensor> restore() {
    check(!is_released_,
          "{}: an earlier backward pass freed the tensors that its gradient needs. Pass retain_graph to that one, or "
          "compute the result again",
          name_);
    std::vector<Tensor> saved(kept_.size());
    for (size_t i = 0; i < saved.size(); ++i) {
      const auto& [values, result, edge] = kept_[i];
      if (values == nullptr) continue;
      saved[i] = with_edge(values->get(fmt::format("saved tensor {} (of {})", i, name_)),
                           result ? Edge{shared_from_this(), *result} : edge);
    }
    return saved;
  }

  void backward(std::span<Tensor> given, std::span<GradientSum* const> sums) override {
    std::vector<Tensor> gradients(given.begin(), given.end());
    for (size_t i = 0; i < output_types_.size(); ++i) {
      const std::optional<TensorType>& type = output_types_[i];
      if (type && !gradients[i].defined()) gradients[i] = zeros(type->sizes, type->dtype);
    }
    std::vector<bool> wanted(sums.size());
    for (size_t i = 0; i < sums.size(); ++i) wanted[i] = sums[i] != nullptr;
    std::vector<Tensor> found;
    {
      const ContextScope scope;
      found = backward_(gradients, restore(), wanted);
    }
    while (found.size() > sums.size() && !found.back().defined()) found.pop_back();
    check(found.size() == sums.size(), "{}: backward returned {} gradients for {} inputs", name_, found.size(),
          sums.size());
    for (size_t i = 0; i < sums.size(); ++i) {
      if (!found[i].defined()) continue;
      const std::optional<TensorType>& type = input_types_[i];
      if (!type) fail("{}: backward returned a gradient for input {}, which is no tensor", name_, i);
      if (!wanted[i]) continue;
      check(expands_to(type->sizes, found[i].sizes()), "{}: backward returned a {} gradient for input {}, which is {}",
            name_, found[i].type(), i, *type);
      sums[i]->add(reduced_to(found[i], type->sizes, type->dtype));
    }
  }

  std::string name_;
  CustomCall::Backward backward_;
  std::vector<std::optional<TensorType>> input_types_;
  std::vector<std::optional<TensorType>> output_types_;  // Empty unless missing gradients become zeros.
  std::vector<Kept> kept_;
  bool is_released_ = false;
};

/// The tensor that stands for an output, whose gradient goes along the edge.
Tensor attached(const CustomCall& call, const Tensor& output, Edge edge) {
  if (is_among(call.dirty, output)) {
    note_write(output, std::move(edge), output.dtype(), Overwritten::Consumed);
    return output;
  }
  Tensor result = with_edge(output, std::move(edge));
  // A write to a view of an input would change that input behind its history's back, so it is refused.
  history_of(result)->of_leaf = std::ranges::any_of(call.inputs, [&](const Tensor& x) {
    return x.defined() && x.requires_grad() && x.storage() == output.storage();
  });
  return result;
}

}  // namespace

std::vector<Tensor> record(CustomCall call) {
  if (!is_grad_enabled()) return call.outputs;
  check<UnsupportedError>(context().tracer == nullptr,
                          "a trace can't record the backward of {}. Trace with gradients disabled", call.name);
  std::vector<Edge> edges(call.inputs.size());
  std::ranges::transform(call.inputs, edges.begin(), [](const Tensor& x) { return x.defined() ? edge_of(x) : Edge(); });
  if (std::ranges::none_of(edges, [](const Edge& edge) { return edge.grad_fn != nullptr; })) return call.outputs;
  for (const Tensor& x : call.dirty) {
    check(x.defined() && is_among(call.inputs, x) && is_among(call.outputs, x),
          "{}: a tensor that is marked dirty must be an input, and be returned", call.name);
    check_writable(x);
  }

  const auto grad_fn = std::make_shared<CustomGradFn>(std::move(edges), call);
  std::vector<Tensor> results = call.outputs;
  for (size_t i = 0; i < results.size(); ++i) {
    const Tensor& output = call.outputs[i];
    if (output.defined())
      results[i] = attached(call, output, is_differentiated(call, output) ? Edge{grad_fn, i} : Edge());
  }
  grad_fn->save(call);
  return results;
}

}  // namespace rush::autograd
