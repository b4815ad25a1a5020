// Loading, calling and changing TorchScript modules.

#include "rushlight/libtorch/jit.h"

#include "crossing.h"
#include "rushlight/core/sharing.h"
#include "rushlight/jit/devices.h"
#include "rushlight/jit/script_module.h"

namespace rush::libtorch::jit {
namespace {

using Role = rush::nn::Member::Role;

/// Whether the arguments are what a method declares.
bool fit(const Arguments& arguments, const Signature& signature) {
  const size_t positional = arguments.values().size() - arguments.keywords().size();
  size_t used = 0;
  for (size_t i = 0; i < signature.parameters.size(); ++i) {
    const Parameter& parameter = signature.parameters[i];
    const size_t named = std::ranges::find(arguments.keywords(), parameter.name) - arguments.keywords().begin();
    const size_t position = i < positional ? i : positional + named;
    const bool is_given = position < arguments.values().size();
    if (is_given ? !is_instance(arguments.values()[position], parameter.type) : !parameter.default_value) return false;
    used += is_given ? 1 : 0;
  }
  return used == arguments.values().size();
}

ScriptModule scripted(const std::shared_ptr<rush::nn::Module>& module) {
  const std::optional<ScriptModule> found = ScriptModule::of(module);
  TORCH_CHECK(found, "this ", module->type_name(), " is no TorchScript module");
  return *found;
}

/// Visits the members in libtorch's order: a submodule comes just before its own.
template <typename Visit>
void walk(const rush::nn::Module& module, const std::string& prefix, bool recurse, const Visit& visit) {
  for (const rush::nn::Member& member : module.members()) {
    const Value value = member.get();
    visit(prefix + member.name, member.role, value);
    if (recurse && member.role == Role::Child)
      walk(*rush::nn::as_module(value), prefix + member.name + ".", true, visit);
  }
}

template <typename T>
std::vector<Named<T>> members_of(const rush::nn::Module& module, bool recurse, std::optional<Role> wanted) {
  std::vector<Named<T>> found;
  walk(module, "", recurse, [&](const std::string& path, Role role, const Value& value) {
    if (!wanted || (role == wanted && !value.is_none())) found.push_back({path, IValue::from_rushlight(value).to<T>()});
  });
  return found;
}

template <typename Source>
Module load_from(Source& source, std::optional<Device> device, ExtraFilesMap& extra_files) {
  return guarded([&] {
    const ScriptModule module = rush::load(source, {.default_dtype = rush::get_default_dtype(),
                                                    .device = device.value_or(kCPU).str(),
                                                    .tf32 = false,
                                                    .follow_num_threads = true});
    for (const rush::Tensor& parameter : module->parameters()) thaw_as_saved(parameter);
    for (auto& [name, contents] : extra_files) {
      if (const auto file = module.extra_files().find(name); file != module.extra_files().end())
        contents = file->second;
    }
    return Module(module);
  });
}

}  // namespace

IValue Method::operator()(const Stack& arguments, const Kwargs& keywords) const {
  Arguments given;
  for (const IValue& argument : arguments) given.add(argument.rushlight());
  for (const auto& [name, argument] : keywords) given.add(kw(name, argument.rushlight()));
  try {
    return IValue::from_rushlight(module_->call(given, name_));
  } catch (const ModelError& error) {
    throw JITException(error.what());
  } catch (const rush::Error& error) {
    const std::string_view method = name_ == "__call__" ? "forward" : std::string_view(name_);
    if (module_->has_method(method) && fit(given, scripted(module_).method(method).signature()))
      throw std::runtime_error(error.what());
    throw Error(error.what());
  }
}

const FunctionSchema& Method::getSchema() const {
  const auto typed = [](const std::string& name) { return std::make_shared<Type>(Type{name}); };
  const rush::Method method = scripted(module_).method(name_);
  std::vector<Argument> arguments{{"self", typed(module_->class_name()), std::nullopt}};
  for (const Parameter& parameter : method.signature().parameters) {
    std::optional<IValue> default_value;
    if (parameter.default_value) default_value.emplace(IValue::from_rushlight(*parameter.default_value));
    arguments.emplace_back(parameter.name, typed(to_string(parameter.type)), default_value);
  }
  const std::vector<Argument> returns{{"", typed(to_string(method.signature().result)), std::nullopt}};

  // Programs hold references into a schema after the Method has gone, so each distinct one is kept.
  static std::mutex mutex;
  static std::map<std::string, FunctionSchema> schemas;
  const std::lock_guard lock(mutex);
  return schemas.try_emplace(module_->class_name() + "." + to_string(method.signature()), name_, arguments, returns)
      .first->second;
}

Module::Module(const IValue& module) : parts_(std::make_shared<detail::Parts>()) {
  TORCH_CHECK(module.isModule(), "Expected a module but got ", module.tagKind());
  module_ = rush::nn::as_module(module.rushlight())->self().ptr();
}

Module::Module(const ScriptModule& module) : module_(module.ptr()), parts_(std::make_shared<detail::Parts>()) {}
ScriptModule Module::rushlight() const { return scripted(held()); }

const std::shared_ptr<rush::nn::Module>& Module::held() const {
  TORCH_CHECK(module_, "this torch::jit::Module holds no module. Assign it the result of torch::jit::load");
  return module_;
}

Method Module::get_method(const std::string& name) const {
  guarded([&] { rushlight().method(name); });
  return {module_, name};
}

std::optional<Method> Module::find_method(const std::string& name) const {
  return module_ && module_->has_method(name) ? std::optional(Method(module_, name)) : std::nullopt;
}

std::vector<Method> Module::get_methods() const {
  std::vector<Method> methods;
  for (const std::string& name : rushlight().method_names()) methods.push_back({module_, name});
  return methods;
}

bool Module::hasattr(const std::string& name) const {
  return module_ && name.find('.') == std::string::npos && module_->has_attr(name);
}

IValue Module::attr(const std::string& name) const {
  try {
    const Value value = held()->attr(name);
    return parts_->at(name, value);
  } catch (const rush::Error& error) {
    throw ObjectAttributeError(error.what());
  }
}

void Module::setattr(const std::string& name, const IValue& value) {
  guarded([&] { held()->set_attr(name, value.rushlight()); });
}

std::vector<NameValue> Module::named_attributes(bool recurse) const { return members_of<IValue>(*held(), recurse, {}); }
std::vector<NameTensor> Module::named_parameters(bool recurse) const {
  return members_of<Tensor>(*held(), recurse, Role::Parameter);
}
std::vector<NameTensor> Module::named_buffers(bool recurse) const {
  return members_of<Tensor>(*held(), recurse, Role::Buffer);
}
std::vector<NameModule> Module::named_children() const { return members_of<Module>(*held(), false, Role::Child); }

std::vector<NameModule> Module::named_modules() const {
  std::vector<NameModule> modules = members_of<Module>(*held(), true, Role::Child);
  modules.insert(modules.begin(), {"", *this});
  return modules;
}

void Module::train(bool on) {
  guarded([&] { held()->train(on); });
}

bool Module::is_training() const { return held()->is_training(); }

void Module::to(const Device& device, bool /*non_blocking*/) {
  guarded([&] { rush::to(rush::nn::Ref<>(held()), own(device)); });
}

void Module::to(ScalarType dtype, bool /*non_blocking*/) {
  for (const IValue& attribute : attributes()) {
    if (!attribute.isTensor()) continue;
    const Tensor& tensor = attribute.toTensor();
    if (tensor.scalar_type() != dtype) tensor.set_data(tensor.detach().to(dtype));
  }
}

Module Module::clone() const {
  return guarded([&] { return Module(scripted(held()->clone().ptr())); });
}

void Module::save(const std::string& path, const ExtraFilesMap& extra_files) const {
  guarded([&] { held()->save(path, {extra_files.begin(), extra_files.end()}); });
}

void Module::save(std::ostream& out, const ExtraFilesMap& extra_files) const {
  const ScratchFile file;
  save(file.path(), extra_files);
  file.copy_to(out);
}

Module load(const std::string& path, std::optional<Device> device, ExtraFilesMap& extra_files, bool /*debug_files*/) {
  return load_from(path, device, extra_files);
}

Module load(std::istream& in, std::optional<Device> device, ExtraFilesMap& extra_files, bool /*debug_files*/) {
  // libtorch reads the whole stream, wherever it stands. One that can't seek is read from there.
  in.clear();
  in.seekg(0);
  in.clear();
  return load_from(in, device, extra_files);
}

Module load(const std::string& path, std::optional<Device> device, bool /*debug_files*/) {
  ExtraFilesMap none;
  return load(path, device, none);
}

Module load(std::istream& in, std::optional<Device> device, bool /*debug_files*/) {
  ExtraFilesMap none;
  return load(in, device, none);
}

Module freeze(const Module& module, const std::optional<std::vector<std::string>>& /*preserved*/,
              bool /*optimize_numerics*/) {
  TORCH_CHECK(!module.hasattr("training") || !module.is_training(),
              "only a module in eval mode can be frozen. Call eval() first");
  const Module frozen = module.clone();
  frozen.rushlight()->requires_grad_(false);
  return frozen;
}

}  // namespace rush::libtorch::jit
