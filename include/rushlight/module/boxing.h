#pragma once

#include <optional>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "rushlight/base/error.h"
#include "rushlight/core/value.h"

// How the arguments and results of a C++ `forward` cross to and from values.

namespace rush::nn {

/// `Unbox<T>::from(value)` reads a `T`. Specialise it to let `forward` take a type of your own.
template <typename T>
struct Unbox {
  static T from(const Value& value) {
    if constexpr (std::is_same_v<T, bool>) {
      return value.to_bool();
    } else if constexpr (std::is_integral_v<T>) {
      return static_cast<T>(value.to_int());
    } else if constexpr (std::is_floating_point_v<T>) {
      return static_cast<T>(value.to_float());
    } else if constexpr (std::is_same_v<T, Tensor>) {
      return value.is_none() ? Tensor() : value.tensor();
    } else if constexpr (std::is_same_v<T, std::string>) {
      return value.string();
    } else if constexpr (std::is_same_v<T, Dims>) {
      return Unbox<std::vector<typename T::value_type>>::from(value);
    } else if constexpr (std::is_same_v<T, Tuple>) {
      return value.tuple();
    } else if constexpr (std::is_same_v<T, List>) {
      return value.list();
    } else if constexpr (std::is_same_v<T, Dict>) {
      return value.dict();
    } else if constexpr (requires { typename T::mapped_type; }) {
      T map;
      for (const auto& [key, item] : value.dict().entries())
        map.emplace(Unbox<typename T::key_type>::from(key), Unbox<typename T::mapped_type>::from(item));
      return map;
    } else if constexpr (requires { T::held_by(value); }) {
      if (std::optional<T> held = T::held_by(value)) return *std::move(held);
      throw Error("the parameter's type doesn't take " + describe(value));
    } else {
      return value;
    }
  }
};

template <typename T>
struct Unbox<std::optional<T>> {
  static std::optional<T> from(const Value& value) {
    return value.is_none() ? std::nullopt : std::optional<T>(Unbox<T>::from(value));
  }
};

template <typename T>
struct Unbox<std::vector<T>> {
  static std::vector<T> from(const Value& value) {
    std::vector<T> items;
    for (const Value& item : value.items()) items.push_back(Unbox<T>::from(item));
    return items;
  }
};

template <typename... Ts>
struct Unbox<std::tuple<Ts...>> {
  static std::tuple<Ts...> from(const Value& value) {
    return [&]<int64_t... I>(std::integer_sequence<int64_t, I...>) {
      return std::tuple<Ts...>(Unbox<Ts>::from(value[I])...);
    }(std::make_integer_sequence<int64_t, sizeof...(Ts)>());
  }
};

template <typename A, typename B>
struct Unbox<std::pair<A, B>> {
  static std::pair<A, B> from(const Value& value) { return {Unbox<A>::from(value[0]), Unbox<B>::from(value[1])}; }
};

namespace detail {

/// A `std::tuple` or a `std::pair` becomes a tuple.
template <typename T>
Value box(const T& result) {
  if constexpr (requires { std::tuple_size<T>::value; }) {
    return std::apply([](const auto&... items) { return Tuple(std::vector<Value>{detail::box(items)...}); }, result);
  } else {
    return result;
  }
}

/// The plain types in a member function's signature. It is only ever named, never called.
template <typename Result, typename... Parameters>
struct Shape {
  using result = std::remove_cvref_t<Result>;
  using parameters = std::tuple<std::remove_cvref_t<Parameters>...>;
};
template <typename Result, typename Class, typename... Parameters>
Shape<Result, Parameters...> shape_of(Result (Class::*)(Parameters...));
template <typename Result, typename Class, typename... Parameters>
Shape<Result, Parameters...> shape_of(Result (Class::*)(Parameters...) const);

template <typename M>
concept HasForward = requires { detail::shape_of(&M::forward); };

template <HasForward M>
using Forward = decltype(detail::shape_of(&M::forward));

/// A call's result as the type that `M::forward` returns, if it has one.
template <typename M>
auto result_as(const Value& result) {
  if constexpr (!HasForward<M>) {
    return result;
  } else if constexpr (!std::is_void_v<typename Forward<M>::result>) {
    return Unbox<typename Forward<M>::result>::from(result);
  }
}

}  // namespace detail
}  // namespace rush::nn
