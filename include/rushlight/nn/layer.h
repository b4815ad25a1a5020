#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "rushlight/module/module.h"

namespace rush::nn {

namespace detail {

/// A module that its `code()` defines. That one text serves to run it, to compile it into a model and to save it.
class Coded : public Module {
 public:
  Value invoke(std::string_view method, const Arguments& arguments) override;
  Arity arity() const override;

 protected:
  /// The code of a `forward` that takes the tensor `input`, runs the statements and returns a tensor.
  static std::string returning(std::string_view expression, std::string_view statements = {});
  /// Makes a call some other way, if there is one. It is asked when there is no code, or the arguments don't fit it.
  virtual std::optional<Value> call_without_code(const Arguments& /*arguments*/) { return std::nullopt; }
};

/// PyTorch's usual start for a weight or a bias: uniform within `1 / sqrt(fan_in)` of zero.
Parameter uniform_parameter(const Dims& sizes, int64_t fan_in);

}  // namespace detail

/// The base of the built-in layers. Their names, members and initial values are PyTorch's.
template <typename Derived, typename Result = Tensor>
class Layer : public detail::Coded {
 public:
  Result forward(const Tensor& input) { return Unbox<Result>::from(invoke("forward", Arguments::of(input))); }
  /// Calls it with its hooks, and with any further arguments that PyTorch's takes.
  template <typename... Args>
  Result operator()(Args&&... args) {
    return Unbox<Result>::from(call(Arguments::of(std::forward<Args>(args)...)));
  }

 protected:
  std::shared_ptr<Module> copy() const override {
    return std::make_shared<Derived>(static_cast<const Derived&>(*this));
  }
};

}  // namespace rush::nn
