#pragma once

#include <iosfwd>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "rushlight/libtorch/containers.h"

// TorchScript modules.

namespace rush {
class ScriptModule;
namespace nn {
class Module;
}
}  // namespace rush

namespace rush::libtorch {

/// A parameter or the result of a method.
class Argument {
 public:
  Argument(std::string name, TypePtr type, std::optional<IValue> default_value)
      : name_(std::move(name)), type_(std::move(type)), default_value_(std::move(default_value)) {}

  const std::string& name() const { return name_; }
  const TypePtr& type() const { return type_; }
  const std::optional<IValue>& default_value() const { return default_value_; }

 private:
  std::string name_;
  TypePtr type_;
  std::optional<IValue> default_value_;
};

class FunctionSchema {
 public:
  FunctionSchema(std::string name, std::vector<Argument> arguments, std::vector<Argument> returns)
      : name_(std::move(name)), arguments_(std::move(arguments)), returns_(std::move(returns)) {}

  const std::string& name() const { return name_; }
  /// The first is `self`.
  const std::vector<Argument>& arguments() const { return arguments_; }
  const std::vector<Argument>& returns() const { return returns_; }

 private:
  std::string name_;
  std::vector<Argument> arguments_;
  std::vector<Argument> returns_;
};

namespace jit {

using libtorch::IValue;
using Stack = std::vector<IValue>;
using Kwargs = std::unordered_map<std::string, IValue>;
using ExtraFilesMap = std::unordered_map<std::string, std::string>;

template <typename T>
struct Named {
  std::string name;
  T value;
};
using NameValue = Named<IValue>;
using NameTensor = Named<Tensor>;
using NameModule = Named<Module>;

/// A method that is bound to its module.
class Method {
 public:
  /// As in libtorch, arguments that don't fit are an `Error`, and a failure inside is a `std::runtime_error`.
  IValue operator()(const Stack& arguments, const Kwargs& keywords = {}) const;
  /// Replaces the arguments by the result.
  void run(Stack& stack) const { stack = {(*this)(stack)}; }

  const std::string& name() const { return name_; }
  /// It counts `self`.
  size_t num_inputs() const { return getSchema().arguments().size(); }
  const Method& function() const { return *this; }
  const FunctionSchema& getSchema() const;

 private:
  friend class Module;
  Method(std::shared_ptr<rush::nn::Module> module, std::string name)
      : module_(std::move(module)), name_(std::move(name)) {}

  std::shared_ptr<rush::nn::Module> module_;
  std::string name_;
};

/// A handle: a copy is the same module.
class Module {
 public:
  /// It holds no module yet.
  Module() = default;
  explicit Module(const IValue& module);
  /// A module can't be made from a name and source.
  explicit Module(const char* name) = delete;
  explicit Module(const std::string& name) = delete;

  /// The same module in Rushlight's own API, which has streams, real-time plans and profiles.
  explicit Module(const ScriptModule& module);
  ScriptModule rushlight() const;

  IValue forward(const Stack& arguments, const Kwargs& keywords = {}) const {
    return Method(held(), "forward")(arguments, keywords);
  }
  /// With the hooks that were saved.
  IValue operator()(const Stack& arguments) const { return Method(held(), "__call__")(arguments); }
  template <typename... Args>
  IValue run_method(const std::string& name, const Args&... arguments) const {
    return get_method(name)({IValue(arguments)...});
  }
  Method get_method(const std::string& name) const;
  std::optional<Method> find_method(const std::string& name) const;
  std::vector<Method> get_methods() const;

  bool hasattr(const std::string& name) const;
  IValue attr(const std::string& name) const;
  IValue attr(const std::string& name, const IValue& otherwise) const { return hasattr(name) ? attr(name) : otherwise; }
  void setattr(const std::string& name, const IValue& value);
  /// The submodule must exist already, since a loaded module's code can't call a new one.
  void register_module(const std::string& name, const Module& module) { setattr(name, module); }

  /// A tensor or a module with several names is listed under each.
  std::vector<NameValue> named_attributes(bool recurse = true) const;
  std::vector<NameTensor> named_parameters(bool recurse = true) const;
  std::vector<NameTensor> named_buffers(bool recurse = true) const;
  std::vector<NameModule> named_children() const;
  std::vector<NameModule> named_modules() const;
  std::vector<IValue> attributes(bool recurse = true) const { return values_of(named_attributes(recurse)); }
  std::vector<Tensor> parameters(bool recurse = true) const { return values_of(named_parameters(recurse)); }
  std::vector<Tensor> buffers(bool recurse = true) const { return values_of(named_buffers(recurse)); }
  std::vector<Module> children() const { return values_of(named_children()); }
  std::vector<Module> modules() const { return values_of(named_modules()); }

  template <typename Function>
  void apply(const Function& function) {
    for (Module& module : modules()) function(module);
  }

  void train(bool on = true);
  void eval() { train(false); }
  bool is_training() const;
  void to(const Device& device, bool non_blocking = false);
  /// As in libtorch, and unlike in Python, this converts the integer buffers too.
  void to(ScalarType dtype, bool non_blocking = false);
  void to(const Device& device, ScalarType dtype, bool non_blocking = false) {
    to(dtype, non_blocking);
    to(device, non_blocking);
  }

  Module clone() const;
  Module deepcopy() const { return clone(); }
  void save(const std::string& path, const ExtraFilesMap& extra_files = {}) const;
  void save(std::ostream& out, const ExtraFilesMap& extra_files = {}) const;

 private:
  friend class libtorch::IValue;

  const std::shared_ptr<rush::nn::Module>& held() const;
  template <typename T>
  static std::vector<T> values_of(const std::vector<Named<T>>& entries) {
    std::vector<T> values;
    values.reserve(entries.size());
    for (const Named<T>& entry : entries) values.push_back(entry.value);
    return values;
  }

  std::shared_ptr<rush::nn::Module> module_;
  std::shared_ptr<detail::Parts> parts_;
};

using parameter_list = std::vector<Tensor>;
using buffer_list = std::vector<Tensor>;
using named_parameter_list = std::vector<NameTensor>;
using named_buffer_list = std::vector<NameTensor>;
using named_attribute_list = std::vector<NameValue>;

namespace script {
using jit::ExtraFilesMap;
using jit::Method;
using jit::Module;
}  // namespace script

/// The entries of `extra_files` that the file has are filled in. With no device, the model is on the CPU.
Module load(const std::string& path, std::optional<Device> device, ExtraFilesMap& extra_files, bool debug_files = true);
Module load(std::istream& in, std::optional<Device> device, ExtraFilesMap& extra_files, bool debug_files = true);
Module load(const std::string& path, std::optional<Device> device = std::nullopt, bool debug_files = true);
Module load(std::istream& in, std::optional<Device> device = std::nullopt, bool debug_files = true);

/// A copy whose parameters need no gradients. It keeps all its attributes and methods, since calls are compiled anyway.
Module freeze(const Module& module, const std::optional<std::vector<std::string>>& preserved = std::nullopt,
              bool optimize_numerics = true);
inline Module freeze_module(const Module& module, const std::vector<std::string>& preserved = {}) {
  return freeze(module, preserved);
}
inline Module optimize_for_inference(const Module& module, const std::vector<std::string>& other_methods = {}) {
  return freeze(module, other_methods);
}

// The switches of libtorch's executor. They are remembered, and change nothing.

enum class FusionBehavior { STATIC, DYNAMIC };
using FusionStrategy = std::vector<std::pair<FusionBehavior, size_t>>;

struct Switches {
  FusionStrategy strategy{{FusionBehavior::STATIC, 2}, {FusionBehavior::DYNAMIC, 10}};
  bool optimizes = true, profiles = true, executes = true, fuses = true;
  size_t profiled_runs = 1;
};
Switches& switches();

inline FusionStrategy getFusionStrategy() { return switches().strategy; }
inline FusionStrategy setFusionStrategy(const FusionStrategy& next) { return std::exchange(switches().strategy, next); }
inline size_t getBailoutDepth() {
  size_t depth = 0;
  for (const auto& stage : switches().strategy) depth += stage.second;
  return depth;
}
inline bool getGraphExecutorOptimize() { return switches().optimizes; }
inline void setGraphExecutorOptimize(bool is_on) { switches().optimizes = is_on; }
inline bool tensorExprFuserEnabled() { return switches().fuses; }
inline void setTensorExprFuserEnabled(bool is_on) { switches().fuses = is_on; }
inline bool& getProfilingMode() { return switches().profiles; }
inline bool& getExecutorMode() { return switches().executes; }
inline size_t& getNumProfiledRuns() { return switches().profiled_runs; }
struct GraphOptimizerEnabledGuard {
  explicit GraphOptimizerEnabledGuard(bool /*is_on*/) {}
};

}  // namespace jit
}  // namespace rush::libtorch
