// A quantized model is made by saving the float32 one with other weights, and loading that file.
#include "rushlight/quantize/quantize.h"

#include <fnmatch.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <numeric>
#include <set>

#include "base/check.h"
#include "base/context.h"
#include "base/output_folder.h"
#include "base/thread_pool.h"
#include "core/nested.h"
#include "core/storage.h"
#include "engine/dry_run.h"
#include "engine/engine.h"
#include "ops/dispatch/dispatch.h"
#include "program/ir/outline.h"
#include "program/module/access.h"
#include "program/module/cloner.h"
#include "program/module/tree.h"
#include "quantize/observation.h"
#include "rushlight/ops/functions.h"

namespace rush {
namespace quantization {
namespace {

ir::Instance& instance_of(const nn::Ref<>& module) { return *module.as<ir::Instance>(); }

ScriptModule saved_and_loaded(const nn::Module& model, const LoadOptions& options) {
  // The folder is never committed. The file stays mapped when it is removed.
  const OutputFolder folder(std::filesystem::temp_directory_path() / "rushlight");
  const std::string path = folder.draft() / "model.pt";
  model.save(path);
  return load(path, options);
}

nn::Ref<> with_same_parameters(const nn::Ref<>& model) {
  return nn::as_module(nn::Cloner(nn::Cloner::Parameters::Shared).clone(nn::as_value(model)))->self();
}

/// Whether all its code is the source of one loaded file, which runs on the CPU.
bool is_as_loaded(const nn::Ref<>& model) {
  return std::ranges::all_of(model->named_modules(), [&](const auto& entry) {
    const auto* instance = entry.second.template as<ir::Instance>();
    if (instance == nullptr || instance->extension() || instance->has_hooks() || instance->device != nullptr)
      return false;
    return instance->executor && !instance->executor->retyper && instance->executor == instance_of(model).executor &&
           !Engine::of(*instance).is_realtime() &&
           std::ranges::all_of(instance->cls()->methods, [](const ir::Function* method) {
             return method->source.def != nullptr || method->signature().name == "__getitem__";
           });
  });
}

/// A private copy whose code all has source.
ScriptModule plain_copy(const nn::Ref<>& model, const LoadOptions& options) {
  if (is_as_loaded(model)) return *ScriptModule::of(with_same_parameters(model));
  const auto* instance = model.as<ir::Instance>();
  if (instance == nullptr || !instance->cls()->is_flattened) return saved_and_loaded(*model, options);
  // Source doesn't tell which module each part of an exported graph came from, so the layers become calls now. They can
  // then be replaced later.
  const nn::Ref<> copy = with_same_parameters(model);
  for (const auto& [path, module] : copy->named_modules()) {
    if (!path.empty() && !module->parameters(false).empty()) ir::outline(instance_of(copy), path);
  }
  return saved_and_loaded(*copy, options);
}

void name_tensors(const Value& value, const std::string& name, nn::Named<Tensor>& found) {
  if (value.is_tensor()) found.emplace_back(name, value.tensor().dense_copy(value.tensor().dtype()));
  if (value.is_dict()) {
    for (const auto& [key, item] : value.dict().entries())
      name_tensors(item, nn::join_path(name, key.is_string() ? key.string() : repr(key)), found);
  } else if (value.is_sequence()) {
    const TupleNames* names = value.is_tuple() ? value.tuple().names().get() : nullptr;
    for (size_t i = 0; i < value.items().size(); ++i)
      name_tensors(value.items()[i], nn::join_path(name, names != nullptr ? names->fields[i] : std::to_string(i)),
                   found);
  }
}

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
        source_(plain_copy(model, trial_options())),
        reference_(*ScriptModule::of(with_same_parameters(source_))),
        samples_(options.samples.empty() ? spread_over(options.calibration) : options.samples) {
    check(!options.max_error || *options.max_error >= 0, "the most error must be a share, such as 0.01");
    check(!options.max_error || !samples_.empty(), "an error can be kept to only on samples, but there are none");
    if (!samples_.empty() && reference_->is_training()) reference_->eval();
    choose_weights();
    round_weights();
  }

  Quantized run(bool reports) {
    if (!samples_.empty() && (reports || options_.max_error)) {
      errors_ = measure_layers({instance_of(reference_), options_.method, samples_}, weights_, stored_);
      std::ranges::stable_sort(order_, std::greater(), [&](size_t i) { return errors_[i].value_or(0); });
      for (const Arguments& sample : samples_) wanted_.push_back(results_of(reference_, sample));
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
          "{} takes no calibration. To measure what it costs, give the inputs as samples", scheme);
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

  static std::vector<Arguments> spread_over(const std::vector<Arguments>& calls) {
    constexpr size_t kMostSamples = 8;
    std::vector<Arguments> chosen(std::min(calls.size(), kMostSamples));
    for (size_t i = 0; i < chosen.size(); ++i) chosen[i] = calls[i * calls.size() / chosen.size()];
    return chosen;
  }

  bool has_integers() const { return scheme_.starts_with("int"); }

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
    std::erase_if(found, [&](const Weight& weight) {
      return weight.use == Use::Unknown && (has_integers() || weight.holders.empty());
    });
    check<UnsupportedError>(
        !found.empty(),
        "the model has nothing to quantize. That takes the float32 weight of a linear, convolutional, "
        "recurrent or embedding layer, with at least 256 elements. If its weights have another dtype, "
        "export it in float32");
    constexpr double kLargestFloat16 = 65504;
    for (Weight& weight : found) {
      const auto is_skipped = [&](const std::string& name) {
        return std::ranges::any_of(options_.skip, [&](const std::string& pattern) { return matches(pattern, name); });
      };
      const auto largest = ops::call("aten::linalg_vector_norm", weight.tensor, INFINITY).item<double>();
      const bool fits = largest <= (scheme_ == "float16" ? kLargestFloat16 : 1e38);
      (fits && std::ranges::none_of(weight.names, is_skipped) ? weights_ : left_out_).push_back(std::move(weight));
    }
    order_.resize(weights_.size());
    std::iota(order_.begin(), order_.end(), 0);
    errors_.resize(weights_.size());
  }

  void round_weights() {
    std::vector<std::optional<InputRanges>> inputs(weights_.size());
    if (!options_.calibration.empty())
      inputs = observe_inputs({instance_of(reference_), options_.method, options_.calibration}, weights_);
    for (size_t i = 0; i < weights_.size(); ++i) {
      const Tensor& x = weights_[i].tensor;
      const Use use = weights_[i].use;
      // A table is read a row at a time, so fewer bits would buy it no speed.
      stored_.push_back(!has_integers() ? round_to_halves(x, scheme_ == "float16" ? DType::Float16 : DType::BFloat16)
                        : use >= Use::Columns
                            ? round_blocks(x, use == Use::Columns, scheme_ == "int4" && use != Use::Table)
                        : inputs[i] ? round_filters(x, *inputs[i])
                                    : round_rows(x));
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

  /// The model is in eval mode for the trial, and neither it nor the arguments change.
  template <typename Call>
  auto try_out(const ScriptModule& model, const Arguments& sample, const Call& make_calls) const {
    std::vector<Value> roots = sample.to_vector();
    roots.push_back(nn::as_value(model));
    const DryRun dry_run(roots);
    if (model->is_training()) model->eval();
    return make_calls([&] { return model->call(sample, options_.method == "forward" ? "__call__" : options_.method); });
  }

  nn::Named<Tensor> results_of(const ScriptModule& model, const Arguments& sample) const {
    return try_out(model, sample, [](const auto& call) {
      nn::Named<Tensor> found;
      name_tensors(call(), "", found);
      return found;
    });
  }

  double time(const ScriptModule& model) const {
    constexpr int kCalls = 5;
    double best = INFINITY;
    for (int i = 0; i < kCalls; ++i) {
      best = std::min(best, try_out(model, samples_[0], [](const auto& call) {
                        const auto start = std::chrono::steady_clock::now();
                        call();
                        return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
                      }));
    }
    return best;
  }

  std::vector<QuantizationReport::Output> compare(const ScriptModule& model) const {
    nn::Named<Deviation> deviations;
    for (size_t i = 0; i < samples_.size(); ++i) {
      const nn::Named<Tensor> results = results_of(model, samples_[i]);
      for (const auto& [name, wanted] : wanted_[i]) {
        auto deviation = std::ranges::find(deviations, name, &nn::Named<Deviation>::value_type::first);
        if (deviation == deviations.end()) deviation = deviations.insert(deviation, {name, {}});
        const auto given = std::ranges::find(results, name, &nn::Named<Tensor>::value_type::first);
        // One that is missing counts as one of another shape.
        deviation->second.add(given != results.end() ? given->second : unsqueeze(wanted, 0), wanted);
      }
    }
    std::vector<QuantizationReport::Output> outputs;
    for (const auto& [name, deviation] : deviations) outputs.push_back({name, deviation.error(), deviation.largest()});
    return outputs;
  }

  /// By bisection. Sparing them all leaves no error.
  size_t count_layers_to_spare(double max_error) const {
    const auto is_near_enough = [&](size_t spared) {
      return std::ranges::all_of(compare(make(spared, trial_options())),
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
    report.outputs = compare(tried);
    report.seconds_before = time(reference_);
    report.seconds_after = time(tried);
    return report;
  }

  std::string_view scheme_;
  const QuantizeOptions& options_;
  LoadOptions load_options_;
  ScriptModule source_;
  ScriptModule reference_;  // The same in eval mode.
  std::vector<Arguments> samples_;
  std::vector<nn::Named<Tensor>> wanted_;  // Its results for each of those.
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
