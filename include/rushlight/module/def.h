#pragma once

#include <memory>
#include <tuple>
#include <type_traits>
#include <utility>

#include "rushlight/module/module.h"

namespace rush::nn {

namespace detail {

/// What a hand-written module needs that doesn't depend on its type.
class Handwritten : public Module {
 protected:
  /// The extent of the whole object, by which a `Child` finds the module that it is a member of.
  explicit Handwritten(size_t size);
  Handwritten(const Handwritten& other);
  ~Handwritten() override;

  void check_call(std::string_view method, const Arguments& arguments) const;
  [[noreturn]] void refuse_copy() const;

 private:
  size_t size_;
};

template <typename T>
constexpr bool kIsOptional = false;
template <typename T>
constexpr bool kIsOptional<std::optional<T>> = true;

template <typename... Parameters>
constexpr Arity arity_of(std::tuple<Parameters...>*) {
  Arity arity{0, 0};
  ((++arity.most, arity.least = kIsOptional<Parameters> ? arity.least : arity.most), ...);
  return arity;
}

}  // namespace detail

/// The base of a hand-written module, which lists its members in `fields` and has one `forward`:
///
///     struct Net : nn::Def<Net> {
///       nn::Child<nn::Linear> l1 = nn::Linear(10, 3);
///       void fields(nn::Fields& f) override { f("l1", l1); }
///       Tensor forward(const Tensor& x) { return relu(l1(x)); }
///     };
///
/// `forward` may take and return whatever `Unbox` knows. A caller may leave out trailing `std::optional` arguments.
template <typename Derived>
class Def : public detail::Handwritten {
 public:
  Def() : Handwritten(sizeof(Derived)) {}

  /// Calls `forward` with its hooks.
  template <typename... Args>
  auto operator()(Args&&... args) {
    return detail::result_as<Derived>(call(Arguments::of(std::forward<Args>(args)...)));
  }

  Arity arity() const override {
    if constexpr (detail::HasForward<Derived>) {
      return detail::arity_of(static_cast<typename detail::Forward<Derived>::parameters*>(nullptr));
    } else {
      return {};
    }
  }

  Value invoke(std::string_view method, const Arguments& arguments) override {
    if constexpr (detail::HasForward<Derived>) {
      using Parameters = typename detail::Forward<Derived>::parameters;
      check_call(method, arguments);
      std::vector<Value> values = arguments.to_vector();
      values.resize(std::tuple_size_v<Parameters>);
      Parameters unboxed = Unbox<Parameters>::from(Tuple(std::move(values)));
      const auto forward = [this](auto&... args) { return static_cast<Derived*>(this)->forward(args...); };
      if constexpr (std::is_void_v<typename detail::Forward<Derived>::result>) {
        std::apply(forward, unboxed);
        return {};
      } else {
        return detail::box(std::apply(forward, unboxed));
      }
    } else {
      return Module::invoke(method, arguments);
    }
  }

 protected:
  std::shared_ptr<Module> copy() const override {
    if constexpr (std::is_copy_constructible_v<Derived>) {
      if (typeid(*this) == typeid(Derived)) return std::make_shared<Derived>(static_cast<const Derived&>(*this));
    }
    refuse_copy();
  }
};

}  // namespace rush::nn
