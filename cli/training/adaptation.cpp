#include "cli/training/adaptation.h"

#include <fnmatch.h>

#include "cli/failure.h"
#include "cli/training/ranks.h"
#include "rushlight/module/def.h"
#include "rushlight/nn/layers.h"
#include "rushlight/nn/merge_lora.h"

namespace rush::cli {
namespace {

/// Shows what goes into a module, and what comes out.
struct Tap : nn::Def<Tap> {
  explicit Tap(const nn::Ref<>& inner) : inner(inner) {}
  void fields(nn::Fields& f) override { f("inner", inner); }
  Value forward(const Tensor& x) {
    input = x;
    return output = inner(x);
  }

  nn::Child<> inner;
  Tensor input;
  Value output;
};

void add_adapters(const ScriptModule& model, const Training& request) {
  int count = 0;
  for (const auto& [path, module] : model->named_modules()) {
    const std::string type = module->type_name();
    if (!(type.ends_with("Linear") || type == "Conv1d" || type == "Conv2d") ||
        (path + ".").starts_with(request.head + "."))
      continue;
    if (request.merge && module->has_attr("weight_values")) fail("--merge can't change {}, which is quantized", path);
    try {
      const char* weight = module->has_attr("weight_values") ? "weight_values" : "weight";
      if (module->attr(weight).tensor().size(1) == 1) continue;  // It is depthwise.
      const nn::Ref<> adapter = nn::LoRA(module, request.lora);
      if (request.merge) nn::merge_lora(adapter->clone());  // It had better fail before the training than after.
      model[path] = adapter;
      ++count;
    } catch (const Error& error) {
      say_once("rushlight: {} gets no adapter: {}\n", path, error.what());
    }
  }
  if (count == 0) fail("--lora found no linear layer or convolution to adapt");
}

void unfreeze(const ScriptModule& model, const std::string& pattern) {
  int count = 0;
  for (const auto& [name, parameter] : model->named_parameters()) {
    if (fnmatch(pattern.c_str(), name.c_str(), 0) != 0 && fnmatch((pattern + ".*").c_str(), name.c_str(), 0) != 0)
      continue;
    if (!is_floating(parameter.dtype()))
      fail("--unfreeze {}: {} is quantized, and can't be trained. Use --lora", pattern, name);
    parameter.requires_grad_();
    ++count;
  }
  if (count == 0) fail("--unfreeze {} matches no parameter. `rushlight inspect` lists the modules", pattern);
}

}  // namespace

Tensor scores_in(const Value& result) {
  if (result.is_dict())
    return result.dict().entries().size() == 1 ? result.dict().entries()[0].second.tensor() : result["logits"].tensor();
  return result.is_tensor() ? result.tensor() : result[0].tensor();
}

bool adapt(const ScriptModule& model, const Training& request, const Tensor& example, int64_t classes) {
  const nn::Ref<Tap> tap = model->replace_module(request.head, Tap(model->get_submodule(request.head)));
  const Value result = model(example);
  if (!tap->input.defined()) fail("the model never calls '{}'", request.head);
  const bool is_image = tap->input.dim() == 4;
  model[request.head] =
      is_image ? nn::Ref<>(nn::Conv2d(tap->input.size(1), classes, 1)) : nn::Linear(tap->input.size(-1), classes);
  if (request.lora > 0) add_adapters(model, request);
  for (const std::string& pattern : request.unfreeze) unfreeze(model, pattern);
  return request.lora == 0 && request.unfreeze.empty() && result.is_tensor() &&
         result.identity() == tap->output.identity() && !is_image;
}

}  // namespace rush::cli
