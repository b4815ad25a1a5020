#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "rushlight/libtorch/autograd.h"
#include "rushlight/libtorch/nn/ordered_dict.h"
#include "rushlight/libtorch/serialize.h"

// Modules that are written in C++. They call the operators one at a time.

namespace rush::libtorch::nn {

/// A handle to a module of the class `Contained`, which it makes from its own constructor's arguments.
template <typename Contained>
class ModuleHolder {
  template <typename First, typename... Rest>
  static constexpr bool kIsHandle = sizeof...(Rest) == 0 && (std::is_base_of_v<ModuleHolder, std::decay_t<First>> ||
                                                             std::is_convertible_v<First, std::shared_ptr<Contained>>);

 public:
  using ContainedType = Contained;

  ModuleHolder() : impl_(std::make_shared<Contained>()) {}
  /// It holds no module yet.
  ModuleHolder(std::nullptr_t) {}
  ModuleHolder(std::shared_ptr<Contained> module) : impl_(std::move(module)) {}
  template <typename First, typename... Rest, typename = std::enable_if_t<!kIsHandle<First, Rest...>>>
  explicit ModuleHolder(First&& first, Rest&&... rest)
      : impl_(std::make_shared<Contained>(std::forward<First>(first), std::forward<Rest>(rest)...)) {}

  explicit operator bool() const noexcept { return !is_empty(); }
  bool is_empty() const noexcept { return impl_ == nullptr; }
  const std::shared_ptr<Contained>& ptr() const {
    TORCH_CHECK(!is_empty(), "Accessing empty ModuleHolder");
    return impl_;
  }
  Contained* get() const { return ptr().get(); }
  Contained* operator->() const { return get(); }
  Contained& operator*() const { return *get(); }

  template <typename... Args>
  decltype(auto) operator()(Args&&... arguments) const {
    return get()->forward(std::forward<Args>(arguments)...);
  }
  template <typename Key>
  decltype(auto) operator[](Key&& key) const {
    return (**this)[std::forward<Key>(key)];
  }

 protected:
  std::shared_ptr<Contained> impl_;
};

class Module : public std::enable_shared_from_this<Module> {
 public:
  using Handle = std::shared_ptr<Module>;
  using Tensors = OrderedDict<std::string, Tensor>;

  Module() = default;
  explicit Module(std::string name) : name_(std::move(name)) {}
  Module(const Module&) = default;
  Module& operator=(const Module&) = default;
  virtual ~Module() = default;

  /// By default, that of its class.
  const std::string& name() const;
  /// Throws unless the class derives from `Cloneable`.
  virtual Handle clone(const std::optional<Device>& device = std::nullopt) const;

  Tensors named_parameters(bool recurse = true) const { return named_tensors(&Module::parameters_, recurse); }
  Tensors named_buffers(bool recurse = true) const { return named_tensors(&Module::buffers_, recurse); }
  OrderedDict<std::string, Handle> named_children() const { return children_; }
  OrderedDict<std::string, Handle> named_modules(const std::string& prefix = {}, bool include_self = true) const;
  std::vector<Tensor> parameters(bool recurse = true) const { return named_parameters(recurse).values(); }
  std::vector<Tensor> buffers(bool recurse = true) const { return named_buffers(recurse).values(); }
  std::vector<Handle> children() const { return children_.values(); }
  std::vector<Handle> modules(bool include_self = true) const { return named_modules({}, include_self).values(); }

  /// Calls the function with this module and each below it, by reference or by handle, after its path or not.
  template <typename Function>
  void apply(const Function& function, const std::string& prefix = {}) const {
    walk(prefix, [&](const std::string& path, Module& module) {
      if constexpr (std::is_invocable_v<Function, Module&>) {
        function(module);
      } else if constexpr (std::is_invocable_v<Function, Handle>) {
        function(module.handle());
      } else if constexpr (std::is_invocable_v<Function, std::string, Module&>) {
        function(path, module);
      } else {
        function(path, module.handle());
      }
    });
  }

  /// The module as a `T`, which is a class or a holder of one, or null if it is none.
  template <typename T>
  auto* as() const noexcept {
    if constexpr (std::is_base_of_v<Module, T>) {
      return dynamic_cast<T*>(const_cast<Module*>(this));
    } else {
      return as<typename T::ContainedType>();
    }
  }

  virtual void train(bool on = true);
  void eval() { train(false); }
  virtual bool is_training() const noexcept { return is_training_; }
  virtual void zero_grad(bool set_to_none = true);
  virtual void to(Device device, ScalarType dtype, bool non_blocking = false);
  virtual void to(ScalarType dtype, bool non_blocking = false);
  virtual void to(Device device, bool non_blocking = false);

  virtual void save(serialize::OutputArchive& archive) const;
  virtual void load(serialize::InputArchive& archive);
  virtual bool is_serializable() const { return true; }
  virtual void pretty_print(std::ostream& out) const { out << name(); }

  Tensor& register_parameter(std::string name, Tensor tensor, bool requires_grad = true);
  Tensor& register_buffer(std::string name, Tensor tensor);
  template <typename M>
  std::shared_ptr<M> register_module(std::string name, std::shared_ptr<M> module) {
    children_.insert(checked(std::move(name)), module);
    return module;
  }
  template <typename M>
  std::shared_ptr<M> register_module(std::string name, const ModuleHolder<M>& module) {
    return register_module(std::move(name), module.ptr());
  }
  /// Assign the result to the member through which `forward` calls the submodule.
  template <typename M>
  std::shared_ptr<M> replace_module(const std::string& name, std::shared_ptr<M> module) {
    children_[name] = module;
    return module;
  }
  template <typename M>
  std::shared_ptr<M> replace_module(const std::string& name, const ModuleHolder<M>& module) {
    return replace_module(name, module.ptr());
  }
  void unregister_module(const std::string& name) { children_.erase(name); }

  friend std::ostream& operator<<(std::ostream& out, const Module& module);

 protected:
  Tensors parameters_;

 private:
  template <typename Derived>
  friend class Cloneable;

  static std::string checked(std::string name);
  Handle handle() const;
  Tensors named_tensors(Tensors Module::* tensors, bool recurse) const;
  void walk(const std::string& path, const std::function<void(const std::string&, Module&)>& visit) const;
  void print(std::ostream& out, const std::string& indent) const;
  void convert(const TensorOptions& options);
  /// Forgets the members that a copy shares with its original.
  void forget_members();
  /// Takes on copies of the tensors of the original, whose members have the same names.
  void copy_tensors(const Module& original, const std::optional<Device>& device);
  /// Becomes a clone of the original, which is of the same class.
  virtual void become_clone(const Module& original, const std::optional<Device>& device);

  Tensors buffers_;
  OrderedDict<std::string, Handle> children_;
  mutable std::string name_;
  bool is_training_ = true;
};

/// The base of a module that can be cloned. Its `reset` must register all its members.
template <typename Derived>
class Cloneable : public virtual Module {
 public:
  using Module::Module;

  virtual void reset() = 0;

  Handle clone(const std::optional<Device>& device = std::nullopt) const override {
    const auto copy = std::make_shared<Derived>(static_cast<const Derived&>(*this));
    Cloneable& base = *copy;
    base.forget_members();
    base.reset();
    base.copy_tensors(*this, device);
    return copy;
  }

 private:
  void become_clone(const Module& original, const std::optional<Device>& device) override {
    const auto copy = std::dynamic_pointer_cast<Derived>(original.clone(device));
    TORCH_CHECK(copy, "a submodule of ", original.name(), " is not of the class that reset() makes");
    static_cast<Derived&>(*this) = *copy;
  }
};

serialize::OutputArchive& operator<<(serialize::OutputArchive& archive, const Module::Handle& module);
serialize::InputArchive& operator>>(serialize::InputArchive& archive, const Module::Handle& module);

template <typename M>
serialize::OutputArchive& operator<<(serialize::OutputArchive& archive, const ModuleHolder<M>& module) {
  return archive << module.ptr();
}
template <typename M>
serialize::InputArchive& operator>>(serialize::InputArchive& archive, const ModuleHolder<M>& module) {
  return archive >> module.ptr();
}
template <typename M>
std::ostream& operator<<(std::ostream& out, const ModuleHolder<M>& module) {
  return out << *module;
}

}  // namespace rush::libtorch::nn

// NOLINTBEGIN(bugprone-macro-parentheses): it makes declarations.
/// Declares `Name` as the holder of a module's class.
#define TORCH_MODULE_IMPL(Name, Class)                             \
  class Name : public ::rush::libtorch::nn::ModuleHolder<Class> {  \
   public:                                                         \
    using ::rush::libtorch::nn::ModuleHolder<Class>::ModuleHolder; \
    using Impl [[maybe_unused]] = Class;                           \
  }
#define TORCH_MODULE(Name) TORCH_MODULE_IMPL(Name, Name##Impl)
// NOLINTEND(bugprone-macro-parentheses)
