#pragma once

// What a file of operator definitions includes.

#include <array>
#include <list>
#include <memory_resource>
#include <optional>
#include <utility>

#include "base/check.h"
#include "core/format.h"
#include "core/layout.h"
#include "ops/dispatch/arguments.h"
#include "ops/dispatch/dispatch.h"
#include "ops/dispatch/promotion.h"
#include "ops/dispatch/step.h"
#include "rushlight/ops/functions.h"

namespace rush::ops {

class OperatorTable;

namespace detail {

template <typename... Params>
struct Unboxer {
  static constexpr size_t kCount = (kWidth<std::decay_t<Params>> + ... + 0);

  template <typename F, typename... Leading>
  static decltype(auto) apply(const F& function, Args args, Leading&... leading) {
    return [&]<size_t... I>(std::index_sequence<I...>) -> decltype(auto) {
      return function(leading..., Unbox<std::decay_t<Params>>::from(args.data() + offset(I))...);
    }(std::index_sequence_for<Params...>());
  }

  static constexpr size_t offset(size_t parameter) {
    constexpr size_t kWidths[] = {kWidth<std::decay_t<Params>>..., 0};
    return parameter == 0 ? 0 : offset(parameter - 1) + kWidths[parameter - 1];
  }
};

/// An implementation with its C++ types erased, and the number of schema parameters that it reads.
struct Erased {
  std::function<Value(Args)> body;
  std::function<void(Step&, Args)> prepare;
  std::optional<size_t> parameter_count;  ///< Unknown if it reads them itself.
  std::function<Value(Args)> body_in_place;
};

template <typename F, typename Result, typename... Params>
Erased erase(F function, Result (*)(Params...)) {
  const auto body = [function = std::move(function)](Args args) -> Value {
    if constexpr (std::is_void_v<Result>) {
      Unboxer<Params...>::apply(function, args);
      return {};
    } else {
      return Unboxer<Params...>::apply(function, args);
    }
  };
  return {body, nullptr, Unboxer<Params...>::kCount};
}

template <typename F, typename... Params>
Erased erase(F function, void (*)(Step&, Params...)) {
  const auto prepare = [function](Step& step, Args args) { Unboxer<Params...>::apply(function, args, step); };
  return {nullptr, prepare, Unboxer<Params...>::kCount};
}

template <typename Lambda, typename Result, typename... Params>
auto pointer_like(Result (Lambda::*)(Params...) const) -> Result (*)(Params...);

/// Functions and captureless lambdas of one signature share their glue, which keeps the build short.
template <typename F>
Erased erase(F function) {
  if constexpr (requires { +function; }) {
    return erase(+function, +function);
  } else {
    return erase(std::move(function), decltype(pointer_like(&F::operator()))());
  }
}

}  // namespace detail

/// Fills the built-in table. Each method takes PyTorch's schema and a function with one C++ parameter for each of the
/// schema's, of a type in `ops/arguments.h`. `Operator::Kind` explains the kinds. It must outlive the table.
class Definitions {
 public:
  explicit Definitions(OperatorTable& table) : table_(table) {}

  void composite(std::string_view schema, auto function) {
    add(Kind::Composite, schema, detail::erase(std::move(function)));
  }
  /// `in_place` takes the same parameters, and is the operator's `body_in_place`.
  void composite(std::string_view schema, auto function, auto in_place) {
    detail::Erased implementation = detail::erase(std::move(function));
    implementation.body_in_place = detail::erase(std::move(in_place)).body;
    add(Kind::Composite, schema, std::move(implementation));
  }
  void reader(std::string_view schema, auto function) { add(Kind::Reader, schema, detail::erase(std::move(function))); }
  void edit(std::string_view schema, auto function) { add(Kind::Edit, schema, detail::erase(std::move(function))); }
  void effect(std::string_view schema, auto function) { add(Kind::Effect, schema, detail::erase(std::move(function))); }
  /// For these three, the function's first parameter is the `Step&` to prepare.
  void primitive(std::string_view schema, auto function) {
    add(Kind::Primitive, schema, detail::erase(std::move(function)));
  }
  void random(std::string_view schema, auto function) { add(Kind::Random, schema, detail::erase(std::move(function))); }
  void write(std::string_view schema, auto function) { add(Kind::Write, schema, detail::erase(std::move(function))); }

  /// For a function that reads the bound arguments itself, as a variadic one must.
  void untyped(Operator::Kind kind, std::string_view schema, std::function<Value(Args)> body);
  void alias(std::string_view name, std::string_view original);

 private:
  using Kind = Operator::Kind;

  struct Definition {
    Operator make() const;

    Kind kind;
    std::pmr::string schema;
    detail::Erased implementation;
  };

  void add(Kind kind, std::string_view schema, detail::Erased implementation);

  OperatorTable& table_;
  std::pmr::monotonic_buffer_resource memory_;
  std::pmr::list<Definition> definitions_{&memory_};
};

}  // namespace rush::ops
