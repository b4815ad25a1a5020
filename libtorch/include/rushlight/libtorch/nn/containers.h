#pragma once

#include <any>

#include "rushlight/libtorch/nn/module.h"

// Modules that hold others.

namespace rush::libtorch::nn {

/// A module of any class, with the means to call its `forward`.
class AnyModule {
 public:
  using Values = std::vector<std::any>;

  AnyModule() = default;
  template <typename M>
  explicit AnyModule(std::shared_ptr<M> module) : module_(std::move(module)), forward_(&forward_of<M>) {}
  template <typename M>
  explicit AnyModule(const ModuleHolder<M>& module) : AnyModule(module.ptr()) {}
  template <typename M, typename = std::enable_if_t<std::is_base_of_v<Module, std::decay_t<M>>>>
  explicit AnyModule(M&& module) : AnyModule(std::make_shared<std::decay_t<M>>(std::forward<M>(module))) {}

  bool is_empty() const noexcept { return module_ == nullptr; }
  const Module::Handle& ptr() const {
    TORCH_CHECK(!is_empty(), "the AnyModule is empty");
    return module_;
  }
  template <typename M>
  std::shared_ptr<M> ptr() const {
    auto module = std::dynamic_pointer_cast<M>(ptr());
    TORCH_CHECK(module, "the module is a ", module_->name(), ", and not of the class that was asked for");
    return module;
  }
  template <typename T>
  decltype(auto) get() const {
    if constexpr (std::is_base_of_v<Module, T>) {
      return *ptr<T>();
    } else {
      return T(ptr<typename T::ContainedType>());
    }
  }
  AnyModule clone(const std::optional<Device>& device = std::nullopt) const {
    AnyModule copy = *this;
    copy.module_ = ptr()->clone(device);
    return copy;
  }

  std::any any_forward(const Values& arguments) const { return forward_(*ptr(), arguments); }
  template <typename Result = Tensor, typename... Args>
  Result forward(const Args&... arguments) const {
    return unpacked<Result>(any_forward({arguments...}));
  }

  template <typename T>
  static T unpacked(const std::any& value) {
    TORCH_CHECK(value.type() == typeid(T), "a value that passes to or from forward() is not of the expected type");
    return std::any_cast<T>(value);
  }

 private:
  template <typename M, typename = void>
  struct TakesATensor : std::false_type {};
  template <typename M>
  struct TakesATensor<M, std::void_t<decltype(std::declval<M&>().forward(Tensor()))>> : std::true_type {};

  template <typename M, typename Class, typename Result, typename... Args>
  static std::any call(M& module, Result (Class::* /*forward*/)(Args...), const Values& arguments, int /*preferred*/) {
    TORCH_CHECK(arguments.size() == sizeof...(Args), module.name(), "'s forward() takes ", sizeof...(Args),
                " arguments, but it was given ", arguments.size());
    auto next = arguments.begin();
    std::tuple<std::decay_t<Args>...> typed{unpacked<std::decay_t<Args>>(*next++)...};
    return std::apply([&](auto&... each) { return module.forward(each...); }, typed);
  }
  template <typename M>
  static auto call(M& module, const Values& arguments, int /*preferred*/)
      -> decltype(call(module, &M::forward, arguments, 0)) {
    return call(module, &M::forward, arguments, 0);
  }
  template <typename M>
  static std::any call(M& module, const Values& /*arguments*/, long /*otherwise*/) {
    AT_ERROR(module.name(), "'s forward() is const, overloaded or a template, so it can be given only one tensor");
  }

  template <typename M>
  static std::any forward_of(Module& base, const Values& arguments) {
    M& module = dynamic_cast<M&>(base);
    if constexpr (TakesATensor<M>::value) {
      // A direct call fills in the defaults of further parameters.
      if (arguments.size() == 1) return module.forward(unpacked<Tensor>(arguments[0]));
    }
    return call(module, arguments, 0);
  }

  Module::Handle module_;
  std::any (*forward_)(Module&, const Values&) = nullptr;
};

/// A module of any kind, after its name in a container.
struct NamedAnyModule {
  template <typename M>
  NamedAnyModule(std::string name, M&& module) : name(std::move(name)), module(std::forward<M>(module)) {}

  std::string name;
  AnyModule module;
};

/// Passes the result of each module to the next.
class SequentialImpl : public Cloneable<SequentialImpl> {
 public:
  template <typename... Modules, typename = std::enable_if_t<(std::is_constructible_v<AnyModule, Modules> && ...)>>
  explicit SequentialImpl(Modules&&... modules) {
    (push_back(std::forward<Modules>(modules)), ...);
  }
  explicit SequentialImpl(std::initializer_list<NamedAnyModule> modules) {
    for (const NamedAnyModule& named : modules) push_back(named.name, named.module);
  }

  template <typename M>
  void push_back(std::string name, M&& module) {
    const AnyModule added(std::forward<M>(module));
    register_module(std::move(name), added.ptr());
    modules_.push_back(added);
  }
  template <typename M>
  void push_back(M&& module) {
    push_back(std::to_string(size()), std::forward<M>(module));
  }
  template <typename Modules>
  void extend(const Modules& modules) {
    for (const auto& module : modules) push_back(module);
  }

  template <typename Result = Tensor, typename... Args>
  Result forward(const Args&... arguments) {
    TORCH_CHECK(!is_empty(), "Cannot call forward() on an empty Sequential");
    AnyModule::Values values{arguments...};
    for (const AnyModule& module : modules_) values = {module.any_forward(values)};
    return AnyModule::unpacked<Result>(values[0]);
  }

  size_t size() const noexcept { return modules_.size(); }
  bool is_empty() const noexcept { return modules_.empty(); }
  auto begin() { return modules_.begin(); }
  auto end() { return modules_.end(); }
  auto begin() const { return modules_.begin(); }
  auto end() const { return modules_.end(); }
  Handle ptr(size_t position) const { return item(position).ptr(); }
  Handle operator[](size_t position) const { return ptr(position); }
  template <typename M>
  std::shared_ptr<M> ptr(size_t position) const {
    return item(position).ptr<M>();
  }
  template <typename M>
  M& at(size_t position) const {
    return *ptr<M>(position);
  }

  void reset() override {}
  Handle clone(const std::optional<Device>& device = std::nullopt) const override {
    auto copy = std::make_shared<SequentialImpl>();
    for (const AnyModule& module : modules_) copy->push_back(module.clone(device));
    return copy;
  }
  void pretty_print(std::ostream& out) const override { out << "torch::nn::Sequential"; }

 private:
  const AnyModule& item(size_t position) const {
    TORCH_CHECK(position < size(), "Index ", position, " is out of range");
    return modules_[position];
  }

  std::vector<AnyModule> modules_;
};

class Sequential : public ModuleHolder<SequentialImpl> {
 public:
  using ModuleHolder::ModuleHolder;
  Sequential() = default;
  Sequential(std::initializer_list<NamedAnyModule> modules) : ModuleHolder(std::make_shared<SequentialImpl>(modules)) {}
};

class ModuleListImpl : public Cloneable<ModuleListImpl> {
 public:
  ModuleListImpl() = default;
  template <typename First, typename... Rest, typename = std::enable_if_t<!std::is_same_v<First, ModuleListImpl>>>
  explicit ModuleListImpl(const First& first, const Rest&... rest) {
    (push_back(first), ..., push_back(rest));
  }

  template <typename M>
  void push_back(const M& module) {
    if constexpr (std::is_base_of_v<Module, M>) {
      push_back(std::make_shared<M>(module));
    } else {
      modules_.push_back(register_module(std::to_string(size()), module));
    }
  }
  template <typename Modules>
  void extend(const Modules& modules) {
    for (const auto& module : modules) push_back(module);
  }

  size_t size() const noexcept { return modules_.size(); }
  bool is_empty() const noexcept { return modules_.empty(); }
  auto begin() { return modules_.begin(); }
  auto end() { return modules_.end(); }
  auto begin() const { return modules_.begin(); }
  auto end() const { return modules_.end(); }
  template <typename M = Module>
  std::shared_ptr<M> ptr(size_t position) const {
    TORCH_CHECK(position < size(), "Index ", position, " is out of range");
    return std::dynamic_pointer_cast<M>(modules_[position]);
  }
  Handle operator[](size_t position) const { return ptr(position); }
  template <typename M>
  M& at(size_t position) const {
    TORCH_CHECK(ptr<M>(position), "module ", position, " is not of the class that was asked for");
    return *ptr<M>(position);
  }

  void reset() override {}
  Handle clone(const std::optional<Device>& device = std::nullopt) const override {
    auto copy = std::make_shared<ModuleListImpl>();
    for (const Handle& module : modules_) copy->push_back(module->clone(device));
    return copy;
  }
  void pretty_print(std::ostream& out) const override { out << "torch::nn::ModuleList"; }

 private:
  std::vector<Handle> modules_;
};
TORCH_MODULE(ModuleList);

/// A function of a tensor as a module, as in `Functional(torch::relu)`.
class FunctionalImpl : public Cloneable<FunctionalImpl> {
 public:
  explicit FunctionalImpl(std::function<Tensor(Tensor)> function) : function_(std::move(function)) {}
  template <typename Function, typename First, typename... Rest>
  FunctionalImpl(Function function, First first, Rest... rest)
      : function_([=](const Tensor& input) { return function(input, first, rest...); }) {}

  Tensor forward(Tensor input) { return function_(std::move(input)); }

  void reset() override {}
  bool is_serializable() const override { return false; }
  void pretty_print(std::ostream& out) const override { out << "torch::nn::Functional()"; }

 private:
  std::function<Tensor(Tensor)> function_;
};
TORCH_MODULE(Functional);

}  // namespace rush::libtorch::nn
