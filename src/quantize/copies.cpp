#include "quantize/copies.h"

#include <algorithm>

#include "base/output_folder.h"
#include "engine/engine.h"
#include "program/ir/outline.h"
#include "program/module/cloner.h"

namespace rush::quantization {
namespace {

nn::Ref<> with_same_parameters(const nn::Ref<>& model) {
  return nn::as_module(nn::Cloner(nn::Cloner::Parameters::Shared).clone(nn::as_value(model)))->self();
}

/// Whether all its code is the source of one loaded file, which runs on the CPU.
bool is_as_loaded(const nn::Ref<>& model) {
  return std::ranges::all_of(model->named_modules(), [&](const auto& entry) {
    const auto* instance = entry.second.template as<ir::Instance>();
    if (instance == nullptr || instance->extension() || instance->has_hooks() || instance->device != nullptr)
      return false;
    return instance->executor && !instance->executor->retyper &&
           instance->executor == model.as<ir::Instance>()->executor && !Engine::of(*instance).is_realtime() &&
           std::ranges::all_of(instance->cls()->methods, [](const ir::Function* method) {
             return method->source.def != nullptr || method->signature().name == "__getitem__";
           });
  });
}

}  // namespace

ScriptModule saved_and_loaded(const nn::Module& model, const LoadOptions& options) {
  // The folder is never committed. The file stays mapped when it is removed.
  const OutputFolder folder(std::filesystem::temp_directory_path() / "rushlight");
  const std::string path = folder.draft() / "model.pt";
  try {
    model.save(path);
  } catch (Error& error) {
    // The path means nothing to the caller.
    std::string message = error.what();
    if (const size_t at = message.find(path); at != message.npos)
      message.replace(at, path.size(), "a copy to quantize");
    error = Error(message);
    throw;
  }
  return load(path, options);
}

ScriptModule plain_copy(const nn::Ref<>& model, const LoadOptions& options) {
  if (is_as_loaded(model)) return *ScriptModule::of(with_same_parameters(model));
  const auto* instance = model.as<ir::Instance>();
  if (instance == nullptr || !instance->cls()->is_flattened) return saved_and_loaded(*model, options);
  // Source doesn't tell which module each part of an exported graph came from, so the layers become calls now. They can
  // then be replaced later.
  const nn::Ref<> copy = with_same_parameters(model);
  for (const auto& [path, module] : copy->named_modules()) {
    if (!path.empty() && !module->parameters(false).empty()) ir::outline(*copy.as<ir::Instance>(), path);
  }
  return saved_and_loaded(*copy, options);
}

}  // namespace rush::quantization
