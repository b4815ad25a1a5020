// The C API's models: loading, calling and saving them, and their attributes and state.

#include "base/check.h"
#include "base/input_stream.h"
#include "c_api/boundary.h"
#include "frontend/model_file.h"
#include "rushlight/jit/script_module.h"

using namespace rush;
using namespace rush::c_api;

namespace {

nn::Module& module_of(const rush_value* model) {
  nn::Module* module = nn::as_module(held(model));
  if (module == nullptr) fail("expected a model, but got {}", describe(held(model)));
  return *module;
}

ScriptModule script_module_of(const rush_value* model) {
  const std::optional<ScriptModule> script = ScriptModule::of(module_of(model).self());
  if (!script) fail("{} wasn't loaded from a file", describe(held(model)));
  return *script;
}

Dict as_dict(const auto& pairs) {
  Dict dict;
  for (const auto& [name, item] : pairs) dict.set(name, item);
  return dict;
}

}  // namespace

rush_value* rush_load(const char* path, int threads) { return rush_load_limited(path, threads, 0, 0); }

rush_value* rush_load_limited(const char* path, int threads, double timeout, int64_t max_memory) {
  return make([&] {
    return nn::as_value(load(given(path), {.threads = threads, .timeout = timeout, .max_memory = max_memory}));
  });
}

rush_value* rush_load_bytes(const void* data, size_t size, int threads, double timeout, int64_t max_memory) {
  return make([&] {
    const std::span contents(static_cast<const std::byte*>(given(data)), size);
    return nn::as_value(load(contents, {.threads = threads, .timeout = timeout, .max_memory = max_memory}));
  });
}

rush_value* rush_load_stream(int64_t (*read)(void* stream, void* buffer, size_t capacity), void* stream, int threads,
                             double timeout, int64_t max_memory) {
  return make([&] {
    const auto fill = [&](std::span<std::byte> space) { return given(read)(stream, space.data(), space.size()); };
    return nn::as_value(archive::load_model(kStreamName, [&] { return read_to_end(fill); },
                                            {.threads = threads, .timeout = timeout, .max_memory = max_memory}));
  });
}

rush_value* rush_call(const rush_value* model, const char* method, rush_value* const* arguments,
                      const char* const* names, size_t count) {
  return make([&] {
    nn::Module& module = module_of(model);
    return module.call(arguments_of(arguments, names, count), method != nullptr ? method : "__call__");
  });
}

rush_value* rush_method_names(const rush_value* model) {
  return make([&] { return script_module_of(model).method_names(); });
}

rush_value* rush_signature(const rush_value* model, const char* method) {
  return make(
      [&] { return to_string(script_module_of(model).method(method != nullptr ? method : "forward").signature()); });
}

rush_value* rush_attribute_names(const rush_value* object) {
  return make([&] { return held(object).object()->attribute_names(); });
}

int rush_set(const rush_value* model_or_dict, const char* name, const rush_value* value) {
  return status([&] {
    if (held(model_or_dict).is_dict()) return held(model_or_dict).dict().set(given(name), held(value));
    module_of(model_or_dict).set_attr(given(name), held(value));
  });
}

int rush_train(const rush_value* model, int mode) {
  return status([&] { module_of(model).train(mode != 0); });
}

rush_value* rush_parameters(const rush_value* model) {
  return make([&] { return as_dict(module_of(model).named_parameters()); });
}

rush_value* rush_buffers(const rush_value* model) {
  return make([&] { return as_dict(module_of(model).named_buffers()); });
}

rush_value* rush_clone(const rush_value* model) {
  return make([&] { return nn::as_value(module_of(model).clone()); });
}

rush_value* rush_stream(const rush_value* model) {
  return make([&] { return nn::as_value(script_module_of(model).stream()); });
}

rush_value* rush_snapshot(const rush_value* model) {
  return make([&] { return script_module_of(model).snapshot(); });
}

int rush_restore(const rush_value* model, const rush_value* snapshot) {
  return status([&] { script_module_of(model).restore(held(snapshot)); });
}

rush_value* rush_extra_files(const rush_value* model) {
  return make([&] { return as_dict(script_module_of(model).extra_files()); });
}

int rush_save(const rush_value* model, const char* path, const char* const* names, rush_value* const* contents,
              size_t count) {
  return status([&] {
    std::map<std::string, std::string> extra_files;
    for (size_t i = 0; i < count; ++i) extra_files[given(given(names)[i])] = held(given(contents)[i]).string();
    module_of(model).save(given(path), extra_files);
  });
}
