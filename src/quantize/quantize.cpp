// A quantized model is made by saving the float32 one with other weights, and loading that file.
#include "rushlight/quantize/quantize.h"

#include <fnmatch.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "base/check.h"
#include "base/context.h"
#include "base/thread_pool.h"
#include "core/nested.h"
#include "core/storage.h"
#include "engine/dry_run.h"
#include "engine/engine.h"
#include "ops/dispatch/dispatch.h"
#include "quantize/copies.h"
#include "quantize/observation.h"
#include "rushlight/ops/functions.h"

namespace rush {
namespace quantization {
namespace {

ir::Instance& instance_of(const nn::Ref<>& module) { return *module.as<ir::Instance>(); }

int64_t bytes_in_tensors(const ScriptModule& model) {
  std::set<const Storage*> storages;
  const auto note = [&](const Value& value) {
    for_each_tensor(value, [&](const Tensor& x) { storages.insert(x.storage().get()); });
  };
  for (const auto& [path, module] : model->named_modules()) std::ranges::for_each(instance_of(module).slots(), note);
  std::ranges::for_each(Engine::of(instance_of(model)).file().constants, note);
  return std::transform_reduce(storages.begin(), storages.end(), int64_t{0}, std::plus(), std::mem_fn(&Storage::size));
}

class Quantizer {
 public:
  Quantizer(const nn::Ref<>& model, std::string_view scheme, const QuantizeOptions& options)
      : scheme_(checked_scheme(scheme, options)),
        options_(options),
        load_options_(load_options_of(model)),
        samples_(options.samples.empty() ? spread_over(options.calibration) : options.samples),
        source_(copy_of(model)) {
    check(!options.max_error || *options.max_error >= 0, "the most error must be a share, such as 0.01");
    check(!options.max_error || !samples_.empty(),
          "keeping to an error needs inputs to measure it on, as samples or for calibration");
    choose_weights();
    round_weights();
  }

  Quantized run(bool reports) {
    if (!samples_.empty() && (reports || options_.max_error)) {
      errors_ = measure_layers(samples_for(source_), weights_, stored_);
      std::ranges::stable_sort(order_, std::greater(), [&](size_t i) { return errors_[i].value_or(0); });
      wanted_ = results_of(samples_for(source_));
      for (const nn::Named<Tensor>& results : wanted_) {
        const auto is_nan = [](const auto& x) {
          return x.second.numel() > 0 &&
                 ops::call("aten::all", ops::call("aten::isnan", x.second)).template item<bool>();
        };
        check(results.empty() || !std::ranges::all_of(results, is_nan),
              "the model gives only NaN for a sample, so no error can be measured on it");
      }
    }
    const size_t spared = options_.max_error ? count_layers_to_spare(*options_.max_error) : 0;
    Quantized result{make(spared, load_options_)};
    if (reports) result.report = report_on(result.model, spared);
    return result;
  }

 private:
  static std::string_view checked_scheme(std::string_view scheme, const QuantizeOptions& options) {
    const bool has_integers = scheme == "int8" || scheme == "int4";
    check(has_integers || scheme == "float16" || scheme == "bfloat16",
          "there is no scheme '{}'. The schemes are int8, int4, float16 and bfloat16", scheme);
    check(has_integers || options.calibration.empty(),
          "{} takes no calibration. To measure what it costs, give the inputs as samples, or with --input", scheme);
    return scheme;
  }

  static LoadOptions load_options_of(const nn::Ref<>& model) {
    const auto* instance = model.as<ir::Instance>();
    return instance != nullptr && instance->executor ? Engine::of(*instance).options() : LoadOptions();
  }

  LoadOptions trial_options() const {
    LoadOptions options = load_options_;
    options.realtime = false;
    options.device = "cpu";
    return options;
  }

  ScriptModule copy_of(const nn::Ref<>& model) const {
    // Saving traces a hand-written module on its last call.
    if (!samples_.empty() && !ScriptModule::of(model)) {
      const Value roots[] = {nn::as_value(model), List(samples_[0].to_vector())};
      const DryRun dry_run(roots);
      model.call(samples_[0]);
    }
    return plain_copy(model, trial_options());
  }

  static std::vector<Arguments> spread_over(const std::vector<Arguments>& calls) {
    constexpr size_t kMostSamples = 8;
    std::vector<Arguments> chosen(std::min(calls.size(), kMostSamples));
    for (size_t i = 0; i < chosen.size(); ++i) chosen[i] = calls[i * calls.size() / chosen.size()];
    return chosen;
  }

  bool has_integers() const { return scheme_.starts_with("int"); }

  bool can_hold(const Tensor& weight) const {
    const auto largest = ops::call("aten::linalg_vector_norm", weight, INFINITY).item<double>();
    if (largest == 0) return true;
    if (scheme_ == "float16") return largest >= 0x1p-14 && largest <= 65504;
    return largest >= 1e-25 && largest <= (has_integers() ? 1e22 : 1e38);  // The kernels' totals need the rest.
  }

  void choose_weights() {
    const auto matches = [](const std::string& pattern, const std::string& name) {
      return fnmatch(pattern.c_str(), name.c_str(), 0) == 0 || fnmatch((pattern + ".*").c_str(), name.c_str(), 0) == 0;
    };
    std::vector<Weight> found = find_weights(instance_of(source_));
    std::vector<std::string> names;
    const Dict state = source_->state_dict();
    for (const auto& [name, tensor] : state.entries()) names.push_back(name.string());
    for (const Weight& weight : found) names.insert(names.end(), weight.names.begin(), weight.names.end());
    for (const std::string& pattern : options_.skip) {
      check(std::ranges::any_of(names, [&](const std::string& name) { return matches(pattern, name); }),
            "the pattern '{}' matches no weight, and no module that has one", pattern);
    }
    // A constant of the code may be a mask or a table of positions.
    std::erase_if(found, [&](const Weight& weight) { return weight.use == Use::Unknown && weight.holders.empty(); });
    const auto can_change = [&](const Weight& weight) {
      return !weight.is_fixed && (weight.use != Use::Unknown || !has_integers());
    };
    check<UnsupportedError>(std::ranges::any_of(found, can_change),
                            "the model has nothing to quantize. That takes a float32 weight of at least 256 elements, "
                            "which a layer multiplies by, and "
                            "which the model neither writes to nor holds in a list, as a scripted LSTM does");
    for (Weight& weight : found) {
      const auto is_skipped = [&](const std::string& name) {
        return std::ranges::any_of(options_.skip, [&](const std::string& pattern) { return matches(pattern, name); });
      };
      const bool is_taken =
          can_change(weight) && can_hold(weight.tensor) && std::ranges::none_of(weight.names, is_skipped);
      (is_taken ? weights_ : left_out_).push_back(std::move(weight));
    }
    order_.resize(weights_.size());
    std::iota(order_.begin(), order_.end(), 0);
    errors_.resize(weights_.size());
  }

  void round_weights() {
    constexpr int64_t kShortestRow = 64;  // With a scale of its own, in a stack of matrices.
    std::vector<std::optional<InputRanges>> inputs(weights_.size());
    if (!options_.calibration.empty())
      inputs = observe_inputs({instance_of(source_), options_.method, options_.calibration}, weights_);
    for (size_t i = 0; i < weights_.size(); ++i) {
      const Tensor& x = weights_[i].tensor;
      const Use use = weights_[i].use;
      // A table is read a row at a time, so fewer bits would buy it no speed.
      stored_.push_back(
          !has_integers()       ? round_to_halves(x, scheme_ == "float16" ? DType::Float16 : DType::BFloat16)
          : use >= Use::Columns ? round_blocks(x, use == Use::Columns, scheme_ == "int4" && use != Use::Table)
          : inputs[i] ? round_filters(x, *inputs[i])
                      : round_rows(x, use == Use::Factor && x.dim() == 3 && x.size(2) >= kShortestRow ? 2 : 1));
      if (stored_.back().intrinsic == "expand_calibrated") share_steps(stored_.back().parts.back().second);
    }
  }

  /// Layers with the same input get the same grid. If that is one tensor, the input is rounded once for them all.
  void share_steps(Tensor& steps) {
    steps = distinct_steps_.try_emplace({steps.size(0), steps.to_vector<float>()}, steps).first->second;
  }

  /// The model with all but the first `spared` weights of the order quantized.
  ScriptModule make(size_t spared, const LoadOptions& options) const {
    std::vector<std::pair<const Weight*, const StoredWeight*>> chosen;
    for (const size_t i : std::span(order_).subspan(spared)) chosen.emplace_back(&weights_[i], &stored_[i]);
    return saved_and_loaded(*with_stored_weights(instance_of(source_), chosen).root, options);
  }

  Calls samples_for(const ScriptModule& model) const { return {instance_of(model), options_.method, samples_}; }

  /// By bisection. Sparing them all leaves no error.
  size_t count_layers_to_spare(double max_error) const {
    const auto is_near_enough = [&](size_t spared) {
      return std::ranges::all_of(compare(results_of(samples_for(make(spared, trial_options()))), wanted_),
                                 [&](const auto& output) { return output.error <= max_error; });
    };
    if (is_near_enough(0)) return 0;
    size_t too_few = 0;
    size_t enough = order_.size();
    while (enough - too_few > 1) {
      const size_t middle = std::midpoint(too_few, enough);
      (is_near_enough(middle) ? enough : too_few) = middle;
    }
    return enough;
  }

  QuantizationReport report_on(const ScriptModule& model, size_t spared) const {
    QuantizationReport report{bytes_in_tensors(source_), bytes_in_tensors(model)};
    const auto float_layer = [](const Weight& weight, std::optional<double> error) {
      return QuantizationReport::Layer{weight.names[0], "float32", weight.tensor.numel() * 4, error};
    };
    for (const size_t i : order_) {
      QuantizationReport::Layer& layer = report.layers.emplace_back(float_layer(weights_[i], errors_[i]));
      if (report.layers.size() <= spared) continue;
      layer.format = stored_[i].format;
      layer.bytes = 0;
      for (const auto& [name, part] : stored_[i].parts) layer.bytes += part.storage()->size();
    }
    for (const Weight& weight : left_out_) report.layers.push_back(float_layer(weight, std::nullopt));
    if (samples_.empty()) return report;
    const bool can_be_tried = !load_options_.realtime && load_options_.device == "cpu";
    const ScriptModule tried = can_be_tried ? model : make(spared, trial_options());
    report.outputs = compare(results_of(samples_for(tried)), wanted_);
    report.seconds_before = seconds_for(samples_for(source_));
    report.seconds_after = seconds_for(samples_for(tried));
    return report;
  }

  std::string_view scheme_;
  const QuantizeOptions& options_;
  LoadOptions load_options_;
  std::vector<Arguments> samples_;
  ScriptModule source_;
  Results wanted_;  // Its results for the samples.
  std::vector<Weight> left_out_;
  std::vector<Weight> weights_;
  std::vector<StoredWeight> stored_;
  std::vector<std::optional<double>> errors_;
  std::vector<size_t> order_;  // Of the weights, from the one that loses most.
  std::map<std::pair<int64_t, std::vector<float>>, Tensor> distinct_steps_;
};

Quantized run(const nn::Ref<>& model, std::string_view scheme, const QuantizeOptions& options, bool reports) {
  const ContextScope scope;
  context().grad_enabled = false;
  const std::optional<ScriptModule> script = ScriptModule::of(model);
  context().threads = script ? script->threads() : team_size(0);
  return Quantizer(model, scheme, options).run(reports);
}

}  // namespace
}  // namespace quantization

ScriptModule quantize(const nn::Ref<>& model, std::string_view scheme, const QuantizeOptions& options) {
  return quantization::run(model, scheme, options, /*reports=*/false).model;
}

Quantized quantize_with_report(const nn::Ref<>& model, std::string_view scheme, const QuantizeOptions& options) {
  return quantization::run(model, scheme, options, /*reports=*/true);
}

}  // namespace rush
