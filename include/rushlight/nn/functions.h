#pragma once

#include "rushlight/nn/layer.h"

// The layers that have no weights. Each is one expression, and a setting is an attribute, as in
// `dropout->set_attr("p", 0.2)`. With `inplace`, a layer overwrites its input.

namespace rush::nn {

namespace detail {

template <typename Derived>
class Expression : public Layer<Derived> {
 public:
  explicit Expression(std::string text, Named<Value> settings = {})
      : text_(std::move(text)), settings_(std::move(settings)) {}

  std::string code() const override { return Coded::returning(text_); }
  void fields(Fields& f) override {
    for (auto& [name, value] : settings_) f(name, value);
  }

 private:
  std::string text_;
  Named<Value> settings_;
};

/// The call of an operator on `input`, or of its in-place form.
inline std::string applying(const std::string& name, bool inplace, const std::string& rest = "") {
  return "torch." + name + (inplace ? "_(input" : "(input") + rest + ")";
}

/// A window's size, and its stride and padding. No stride means the size.
template <typename Derived>
struct Pool : Expression<Derived> {
  explicit Pool(const Dims& kernel_size, const Dims& stride = {}, const Dims& padding = {0}, bool ceil_mode = false)
      : Expression<Derived>(std::string(Derived::kOperator) +
                                "(input, self.kernel_size, self.stride, self.padding, ceil_mode=self.ceil_mode)",
                            {{"kernel_size", kernel_size},
                             {"stride", stride.empty() ? kernel_size : stride},
                             {"padding", padding},
                             {"ceil_mode", ceil_mode}}) {}
};

}  // namespace detail

struct Identity : detail::Expression<Identity> {
  Identity() : Expression("input") {}
};
struct Flatten : detail::Expression<Flatten> {
  explicit Flatten(int64_t start_dim = 1, int64_t end_dim = -1)
      : Expression("torch.flatten(input, self.start_dim, self.end_dim)",
                   {{"start_dim", start_dim}, {"end_dim", end_dim}}) {}
};
struct Dropout : detail::Expression<Dropout> {
  explicit Dropout(double p = 0.5, bool inplace = false)
      : Expression(detail::applying("dropout", inplace, ", self.p, self.training"), {{"p", p}}) {}
};

struct ReLU : detail::Expression<ReLU> {
  ReLU() : ReLU(false) {}
  explicit ReLU(bool inplace) : Expression(detail::applying("relu", inplace)) {}
};
struct ReLU6 : detail::Expression<ReLU6> {
  ReLU6() : ReLU6(false) {}
  explicit ReLU6(bool inplace) : Expression(detail::applying("relu6", inplace)) {}
};
struct LeakyReLU : detail::Expression<LeakyReLU> {
  explicit LeakyReLU(double negative_slope = 0.01, bool inplace = false)
      : Expression(detail::applying("leaky_relu", inplace, ", self.negative_slope"),
                   {{"negative_slope", negative_slope}}) {}
};
struct ELU : detail::Expression<ELU> {
  explicit ELU(double alpha = 1, bool inplace = false)
      : Expression(detail::applying("elu", inplace, ", self.alpha"), {{"alpha", alpha}}) {}
};
struct GELU : detail::Expression<GELU> {
  explicit GELU(const std::string& approximate = "none")
      : Expression("torch.gelu(input, approximate=self.approximate)", {{"approximate", approximate}}) {}
};
struct SiLU : detail::Expression<SiLU> {
  SiLU() : SiLU(false) {}
  explicit SiLU(bool inplace) : Expression(detail::applying("silu", inplace)) {}
};
struct Sigmoid : detail::Expression<Sigmoid> {
  Sigmoid() : Expression("torch.sigmoid(input)") {}
};
struct Tanh : detail::Expression<Tanh> {
  Tanh() : Expression("torch.tanh(input)") {}
};
struct Hardswish : detail::Expression<Hardswish> {
  Hardswish() : Hardswish(false) {}
  explicit Hardswish(bool inplace) : Expression(detail::applying("hardswish", inplace)) {}
};
struct Hardsigmoid : detail::Expression<Hardsigmoid> {
  Hardsigmoid() : Hardsigmoid(false) {}
  explicit Hardsigmoid(bool inplace) : Expression(detail::applying("hardsigmoid", inplace)) {}
};
struct Softmax : detail::Expression<Softmax> {
  explicit Softmax(int64_t dim) : Expression("torch.softmax(input, self.dim)", {{"dim", dim}}) {}
};
struct LogSoftmax : detail::Expression<LogSoftmax> {
  explicit LogSoftmax(int64_t dim) : Expression("torch.log_softmax(input, self.dim)", {{"dim", dim}}) {}
};

struct MaxPool1d : detail::Pool<MaxPool1d> {
  static constexpr const char* kOperator = "torch.max_pool1d";
  using Pool::Pool;
};
struct MaxPool2d : detail::Pool<MaxPool2d> {
  static constexpr const char* kOperator = "torch.max_pool2d";
  using Pool::Pool;
};
struct AvgPool1d : detail::Pool<AvgPool1d> {
  static constexpr const char* kOperator = "torch.avg_pool1d";
  using Pool::Pool;
};
struct AvgPool2d : detail::Pool<AvgPool2d> {
  static constexpr const char* kOperator = "torch.avg_pool2d";
  using Pool::Pool;
};
struct AdaptiveAvgPool1d : detail::Expression<AdaptiveAvgPool1d> {
  explicit AdaptiveAvgPool1d(int64_t size)
      : Expression("torch.adaptive_avg_pool1d(input, self.output_size)", {{"output_size", Dims{size}}}) {}
};
struct AdaptiveAvgPool2d : detail::Expression<AdaptiveAvgPool2d> {
  explicit AdaptiveAvgPool2d(int64_t size) : AdaptiveAvgPool2d(size, size) {}
  AdaptiveAvgPool2d(int64_t height, int64_t width)
      : Expression("torch.adaptive_avg_pool2d(input, self.output_size)", {{"output_size", Dims{height, width}}}) {}
};
struct AdaptiveMaxPool2d : detail::Expression<AdaptiveMaxPool2d> {
  explicit AdaptiveMaxPool2d(int64_t size) : AdaptiveMaxPool2d(size, size) {}
  AdaptiveMaxPool2d(int64_t height, int64_t width)
      : Expression("torch.adaptive_max_pool2d(input, self.output_size)[0]", {{"output_size", Dims{height, width}}}) {}
};

}  // namespace rush::nn
