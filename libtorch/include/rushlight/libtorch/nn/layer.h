#pragma once

#include "rushlight/libtorch/nn/module.h"
#include "rushlight/libtorch/nn/options.h"

// What the built-in layers share.

namespace rush::libtorch::nn {

/// A layer with `options`, which it makes from its constructor's arguments.
template <typename Derived, typename Options>
class Layer : public Cloneable<Derived> {
 public:
  explicit Layer(Options options) : options(std::move(options)) {}
  void reset() override {}

  Options options;
};

struct NoOptions {};

/// A part of a layer's printout that appears only under a condition.
template <typename... Parts>
std::string print_if(bool is_shown, const Parts&... parts) {
  return is_shown ? str(std::boolalpha, parts...) : "";
}

}  // namespace rush::libtorch::nn

/// Gives a layer's class its printout, "torch::nn::" and then the parts. As in libtorch, the stream goes on spelling
/// out its bools.
#define RUSH_TORCH_PRINTS(...)                                                \
  void pretty_print(std::ostream& out) const override {                       \
    out << std::boolalpha << str(std::boolalpha, "torch::nn::", __VA_ARGS__); \
  }

/// The constructors of a layer: from its options, or from the arguments of those.
#define RUSH_TORCH_CONSTRUCTORS(Class, Options)                                                       \
  explicit Class(const Options& given) : Class::Layer(given) { Class::reset(); }                      \
  template <typename... Args, typename = std::enable_if_t<std::is_constructible_v<Options, Args...>>> \
  explicit Class(Args... arguments) : Class::Layer(Options(arguments...)) {                           \
    Class::reset();                                                                                   \
  }

/// Declares a layer without weights and its holder. `result` is an expression in `input` and `options`, and the rest is
/// what it prints between its brackets.
#define RUSH_TORCH_LAYER(Name, Options, result, ...)       \
  struct Name##Impl : Layer<Name##Impl, Options> {         \
    RUSH_TORCH_CONSTRUCTORS(Name##Impl, Options)           \
    Tensor forward(const Tensor& input) { return result; } \
    RUSH_TORCH_PRINTS(#Name "(", __VA_ARGS__, ")")         \
  };                                                       \
  TORCH_MODULE(Name)
