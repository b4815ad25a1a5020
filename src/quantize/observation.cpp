#include "quantize/observation.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/check.h"
#include "base/context.h"
#include "core/conform.h"
#include "core/layout.h"
#include "core/storage.h"
#include "engine/engine.h"
#include "ops/dispatch/dispatch.h"
#include "rushlight/ops/functions.h"

namespace rush::quantization {
namespace {

/// A call of a primitive whose argument `index` is a view of the weight with that `number`.
struct LayerCall {
  const ops::Operator& op;
  ops::Args args;
  size_t index;
  size_t number;
  const Tensor& result;
};

/// Interprets a model, and tells of its products and lookups.
class LayerObserver final : public interpret::Interpreter, Recorder {
 public:
  LayerObserver(Engine& engine, std::span<const Weight> weights, FunctionRef<void(const LayerCall&)> hear)
      : Interpreter(engine.operators(), &engine), weights_(weights), hear_(hear) {
    for (size_t i = 0; i < weights.size(); ++i) numbers_.emplace(weights[i].tensor.storage().get(), i);
  }

 private:
  Value call_operator(const ir::Node& node, CallArguments arguments) override {
    const ContextScope scope;
    context().recorder = this;
    context().winograd = false;  // Its weights would be transformed for each call.
    return Interpreter::call_operator(node, arguments);
  }

  void before_taping(const Tensor& /*x*/, Taping /*use*/) override {}

  Value record(const ops::Operator& op, ops::Args args) override {
    Value result = ops::run_eagerly(op, args);
    const bool multiplies = op.name() == "rush::linear" || op.name() == "rush::convolution";
    if (!multiplies && op.name() != "aten::index_select") return result;
    const size_t index = multiplies ? 1 : 0;
    const Tensor& seen = args[index].tensor();
    const ContextScope scope;
    context().recorder = nullptr;
    context().grad_enabled = false;
    for (auto [entry, end] = numbers_.equal_range(seen.storage().get()); entry != end; ++entry) {
      const Tensor& weight = weights_[entry->second].tensor;
      const int64_t start = seen.offset() - weight.offset();
      if (start >= 0 && start + extent(seen.type()) <= extent(weight.type()) && result.tensor().numel() > 0)
        hear_({op, args, index, entry->second, result.tensor()});
    }
    return result;
  }

  std::span<const Weight> weights_;
  FunctionRef<void(const LayerCall&)> hear_;
  std::multimap<const Storage*, size_t> numbers_;
};

void observe(const Calls& calls, std::span<const Weight> weights, FunctionRef<void(const LayerCall&)> hear,
             FunctionRef<void()> after_call) {
  Engine& engine = Engine::of(calls.model);
  const ir::Function& method = method_named(calls.model, calls.method);
  const Value module = nn::as_value(calls.model.self());
  calls.make([&](const Arguments& arguments) {
    Values given = conform_arguments(module, method.signature(), arguments);
    for (const ir::Function* hook : calls.model.cls()->pre_hooks) {
      if (calls.method != "forward") break;
      const Value changed = engine.run(*hook, {module, Tuple(std::vector(given.begin() + 1, given.end()))});
      if (changed.is_none()) continue;
      given = conform_arguments(module, method.signature(),
                                Arguments(changed.is_tuple() ? changed.items() : std::vector{changed}));
    }
    LayerObserver observer(engine, weights, hear);
    engine.run(observer, method, std::move(given));
    after_call();
  });
}

/// The integer kernels fill their vectors with the outputs of a group. A layer that meets a single position, as a gate
/// does, has no time to save.
bool gains_from_integers(const Tensor& weight, int64_t groups, const Tensor& result) {
  constexpr int64_t kFewestOutputs = 12;
  const bool is_depthwise = weight.size(1) == 1 && groups == weight.size(0) && groups >= kFewestOutputs;
  const int64_t positions = result.sizes().slice(2).product();
  return (is_depthwise ? weight.dim() <= 4 : weight.size(0) / groups >= kFewestOutputs) &&
         (positions > 1 || weight.sizes().slice(2).product() > 1);
}

}  // namespace

std::vector<std::optional<InputRanges>> observe_inputs(const Calls& calls, std::span<const Weight> weights) {
  std::vector<std::optional<InputRanges>> ranges(weights.size());
  // For each weight, the largest input of its first use in any call, of its second, and so on.
  std::vector<std::vector<float>> sizes(weights.size());
  std::vector<size_t> uses(weights.size());
  const auto note = [&](const LayerCall& call) {
    const Weight& weight = weights[call.number];
    if (call.op.name() != "rush::convolution" || call.args[1].tensor().type() != weight.tensor.type() ||
        !gains_from_integers(weight.tensor, call.args[5].to_int(), call.result))
      return;
    const Tensor& x = call.args[0].tensor();
    const Dims others = Dims{0} + Dims::range(x.dim()).slice(2);
    const std::vector<float> least = ops::call("aten::amin", x, others).to_vector<float>();
    const std::vector<float> most = ops::call("aten::amax", x, others).to_vector<float>();
    const std::vector<float> sums = ops::call("aten::sum", x, others).to_vector<float>();
    std::optional<InputRanges>& known = ranges[call.number];
    if (!known)
      known = {std::vector<float>(least.size()), std::vector<float>(least.size()), std::vector<double>(least.size())};
    known->count += x.numel() / x.size(1);
    const size_t use = uses[call.number]++;
    sizes[call.number].resize(std::max(sizes[call.number].size(), use + 1));
    for (size_t c = 0; c < std::min(least.size(), known->least.size()); ++c) {
      check(std::isfinite(least[c]) && std::isfinite(most[c]), "during calibration, the input of {} wasn't finite",
            weight.names[0]);
      known->sums[c] += sums[c];
      known->least[c] = std::min(known->least[c], least[c]);
      known->most[c] = std::max(known->most[c], most[c]);
      sizes[call.number][use] = std::max({sizes[call.number][use], -least[c], most[c]});
    }
  };
  observe(calls, weights, note, [&] { std::ranges::fill(uses, 0); });
  // A weight has one grid, which must suit all its uses. Zeros tell nothing of a range.
  constexpr float kMostSpread = 8;
  for (size_t i = 0; i < weights.size(); ++i) {
    std::erase(sizes[i], 0);
    if (sizes[i].empty() || std::ranges::max(sizes[i]) > kMostSpread * std::ranges::min(sizes[i])) ranges[i].reset();
  }
  return ranges;
}

std::vector<std::optional<double>> measure_layers(const Calls& calls, std::span<const Weight> weights,
                                                  std::span<const StoredWeight> stored) {
  std::map<size_t, Deviation> deviations;
  const auto measure = [&](const LayerCall& call) {
    const Tensor& weight = weights[call.number].tensor;
    const Tensor& seen = call.args[call.index].tensor();
    const Tensor expanded = stored[call.number].expand();
    std::vector<Value> args(call.args.begin(), call.args.end());
    if (seen.type() == weight.type()) {
      args[call.index] = expanded;
    } else if (weight.dim() == 2 && seen.type() == transpose(weight, 0, 1).type()) {
      args[call.index] = transpose(expanded, 0, 1);
    } else if (weight.is_contiguous()) {
      args[call.index] = contiguous(expanded).view_at(seen.sizes(), seen.strides(), seen.offset() - weight.offset());
    } else {
      return;
    }
    deviations[call.number].add(ops::run_eagerly(call.op, args).tensor(), call.result);
  };
  observe(calls, weights, measure, [] {});
  std::vector<std::optional<double>> errors(weights.size());
  for (const auto& [number, deviation] : deviations) errors[number] = deviation.error();
  return errors;
}

}  // namespace rush::quantization
