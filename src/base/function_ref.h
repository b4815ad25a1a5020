#pragma once

#include <type_traits>
#include <utility>

namespace rush {

template <typename Signature>
class FunctionRef;

/// A borrowed callable, for parameters. Unlike std::function it never allocates.
template <typename Result, typename... Args>
class FunctionRef<Result(Args...)> {
 public:
  template <typename F>
    requires(std::is_class_v<F> && std::is_invocable_r_v<Result, const F&, Args...>)
  FunctionRef(const F& callable)
      : callable_(&callable), invoke_([](const void* f, Args... args) -> Result {
          return (*static_cast<const F*>(f))(std::forward<Args>(args)...);
        }) {}

  FunctionRef(Result (*function)(Args...))
      : callable_(reinterpret_cast<const void*>(function)), invoke_([](const void* f, Args... args) -> Result {
          return reinterpret_cast<Result (*)(Args...)>(const_cast<void*>(f))(std::forward<Args>(args)...);
        }) {}

  Result operator()(Args... args) const { return invoke_(callable_, std::forward<Args>(args)...); }

 private:
  const void* callable_;
  Result (*invoke_)(const void*, Args...);
};

}  // namespace rush
