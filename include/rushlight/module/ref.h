#pragma once

#include <atomic>
#include <concepts>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <typeinfo>
#include <utility>

#include "rushlight/core/signature.h"
#include "rushlight/module/boxing.h"

namespace rush::nn {

class Module;
class Slot;

/// A handle to a module of any type: a copy is the same module. `T` is the type that its user expects.
template <typename T = Module>
class Ref;

template <>
class Ref<Module> {
 public:
  /// Holds no module.
  Ref() = default;
  template <typename M>
  Ref(std::shared_ptr<M> module) : module_(std::move(module)) {}
  /// Takes over a temporary, as in `Ref<> head = Linear(512, 10)`.
  template <typename M>
    requires std::is_base_of_v<Module, M>
  Ref(M&& module) : module_(std::make_shared<std::remove_const_t<M>>(std::forward<M>(module))) {}
  /// Shares a module that a handle already holds. Any other is copied, and the copy shares its tensors and children.
  Ref(const Module& module);

  explicit operator bool() const { return module_ != nullptr; }
  const std::shared_ptr<Module>& ptr() const { return module_; }
  Module* get() const { return module_.get(); }
  /// These throw if it holds no module.
  Module& operator*() const;
  Module* operator->() const { return &**this; }
  /// The module as an `M`, or null if it is none.
  template <typename M>
  M* as() const {
    return dynamic_cast<M*>(get());
  }

  /// Calls the module with values, and with `kw(name, value)` for arguments passed by name.
  template <typename... Args>
  Value operator()(Args&&... args) const {
    return call(Arguments::of(std::forward<Args>(args)...));
  }
  Value call(const Arguments& arguments) const;

  /// The submodule at a dotted path, or the child at a position. Assigning to the result replaces it.
  Slot operator[](std::string_view path) const;
  Slot operator[](int position) const;

  friend bool operator==(const Ref& a, const Ref& b) { return a.module_ == b.module_; }

 protected:
  [[noreturn]] void refuse_cast(const std::type_info& wanted) const;
  void rebind_child(const Ref& replacement);
  Value call_child(const Arguments& arguments, std::atomic<bool>& known_to_be_listed) const;

 private:
  std::shared_ptr<Module> module_;
};

template <typename T>
class Ref : public Ref<> {
 public:
  using Ref<>::Ref;
  Ref(Ref<> other) : Ref<>(std::move(other)) {}

  /// These throw if it holds a module of another type.
  T& operator*() const {
    T* module = as<T>();
    if (module == nullptr) refuse_cast(typeid(T));
    return *module;
  }
  T* operator->() const { return &**this; }

  /// Calls whatever module it holds, and gives the result as the type that `T::forward` returns.
  template <typename... Args>
  auto operator()(Args&&... args) const {
    return detail::result_as<T>(call(Arguments::of(std::forward<Args>(args)...)));
  }
};

/// A new module of type `T`, made from `args`.
template <typename T, typename... Args>
Ref<T> make(Args&&... args) {
  return std::make_shared<T>(std::forward<Args>(args)...);
}

/// A member of a module that holds a submodule. It is the only place where that submodule is kept.
template <typename T = Module>
class Child : public Ref<T> {
 public:
  Child() = default;
  Child(const Child& other) : Ref<T>(static_cast<const Ref<T>&>(other)) {}
  template <std::convertible_to<Ref<>> M>
  Child(M&& module) : Ref<T>(Ref<>(std::forward<M>(module))) {}

  /// Takes a module of any type. Throws, and changes nothing, if it takes another number of arguments than the last.
  template <std::convertible_to<Ref<>> M>
  Child& operator=(M&& module) {
    this->rebind_child(std::forward<M>(module));
    return *this;
  }
  Child& operator=(const Child& other) {  // NOLINT(bugprone-unhandled-self-assignment): it is harmless.
    this->rebind_child(other);
    return *this;
  }

  /// Calls it. Throws if its owner's `fields` leaves it out, since it would then be neither trained nor saved.
  template <typename... Args>
  auto operator()(Args&&... args) const {
    return detail::result_as<T>(this->call_child(Arguments::of(std::forward<Args>(args)...), listed_));
  }

 private:
  mutable std::atomic<bool> listed_{false};
};

/// What `model["a.b"]` gives: the submodule that is there now, and the means to replace it.
class Slot : public Ref<> {
 public:
  Slot(Module& root, std::string path);
  Slot(const Slot&) = default;

  /// The submodule that is there by now.
  Ref<> current() const;

  /// The same as `replace_module`.
  template <std::convertible_to<Ref<>> M>
  Slot& operator=(M&& module) {
    return replace(std::forward<M>(module));
  }
  Slot& operator=(const Slot& other) { return replace(other); }  // NOLINT(bugprone-unhandled-self-assignment)

 private:
  Slot& replace(const Ref<>& module);

  std::shared_ptr<Module> root_;
  std::string path_;
};

}  // namespace rush::nn
