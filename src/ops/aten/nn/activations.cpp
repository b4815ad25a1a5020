#include <numbers>

#include "ops/aten/math/element_functions.h"
#include "ops/dispatch/define.h"
#include "ops/dispatch/stages.h"

namespace rush::ops {
namespace {

using kernels::Activation;
using kernels::Elementary;
using kernels::Unary;

/// An activation with a vector kernel, and `function` for float64.
template <typename F>
void activate(Step& step, const Tensor& x, const Activation& activation, const F& function) {
  require_floating(x, "input");
  vectorised_or<Types<double>>(step, x.dtype(), activation, function, x);
}

/// `exact` is a generic lambda.
void map_elementary(Step& step, const Tensor& x, Elementary function, const auto& exact) {
  require_floating(x, "input");
  vectorised(step, x.dtype(), function, exact, exact, x);
}

double hard_sigmoid(double x) { return smaller(larger(x + 3, 0.0), 6.0) / 6; }

void prepare_gelu(Step& step, const Tensor& x, const std::string& approximate) {
  if (approximate == "none") {
    if (compute_dtype(x.dtype()) == DType::Float32) return vectorised(step, x.dtype(), {Unary::Gelu}, x);
    return map_elementary(step, x, Elementary::Gelu,
                          []<typename T>(T a) { return a / 2 * std::erfc(-a / std::numbers::sqrt2_v<T>); });
  }
  check(approximate == "tanh", "approximate must be 'none' or 'tanh', but is '{}'", approximate);
  require_floating(x, "input");
  if (x.dtype() != DType::Float64) return vectorised(step, x.dtype(), {Unary::GeluTanh}, x);
  // `(1 + tanh(u)) / 2` is `sigmoid(2 u)`, which is 1 from 40 on.
  const auto twice = [](double a) {
    return smaller(2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi * (a + 0.044715 * a * a * a), 40.0);
  };
  staged<Types<double>>(step, x.dtype(), twice, Elementary::Sigmoid, std::multiplies(), x);
}

void prepare_elu(Step& step, const Tensor& x, double alpha, double scale, double input_scale) {
  require_floating(x, "input");
  if (input_scale == 1 && x.dtype() != DType::Float64)
    return vectorised(step, x.dtype(), {Unary::Elu, static_cast<float>(alpha * scale), static_cast<float>(scale)}, x);
  const auto exponent = [=]<typename T>(T a) { return a > 0 ? T(0) : a * T(input_scale); };
  const auto finish = [=]<typename T>(T a, T excess) { return a > 0 ? a * T(scale) : excess * T(alpha * scale); };
  staged<Floats>(step, x.dtype(), exponent, Elementary::Expm1, finish, x);
}

Tensor hardtanh(const Tensor& x, const Value& min, const Value& max) {
  if (is_floating(x.dtype())) return clamp(x, min, max);
  // The bounds don't promote an integer tensor, as they would in `clamp`.
  return clamp(x, call<Value>("aten::Int", min), call<Value>("aten::Int", max));
}

Tensor prelu(const Tensor& x, const Tensor& weight) {
  require_same_dtype(x, weight, "weight");
  const int64_t channels = x.dim() > 1 ? x.size(1) : 1;
  check(weight.dim() <= 1 && (weight.numel() == 1 || weight.numel() == channels),
        "the weight {} must have one slope, or one for each of the {} channels of the input {}", weight.sizes(),
        channels, x.sizes());
  const Dims ones = Dims::filled(x.dim(), 1);
  return call("aten::_prelu_kernel", x, reshape(weight, x.dim() > 1 ? ones.with(1, weight.numel()) : ones));
}

void prepare_prelu(Step& step, const Tensor& x, const Tensor& slope) {
  const auto prelu = [](double a, double k) { return a > 0 ? a : k * a; };
  vectorised_or<Types<double>>(step, x.dtype(), kernels::Binary::Prelu, prelu, x, slope);
}

void prepare_softplus(Step& step, const Tensor& x, double beta, double threshold) {
  require_floating(x, "input");
  if (compute_dtype(x.dtype()) == DType::Float32)
    return vectorised(step, x.dtype(), {Unary::Softplus, static_cast<float>(beta), static_cast<float>(threshold)}, x);
  const auto softplus = [=]<typename T>(const T* from, T* to, int64_t count) {
    if constexpr (std::is_same_v<T, double>) kernels::softplus(beta, threshold, from, to, count);
  };
  vectorised_floats(step, x.dtype(), softplus, x);
}

Tensor glu(const Tensor& x, int64_t dim) {
  check(x.dim() > 0 && x.size(dim) % 2 == 0, "dimension {} of the input {} must have an even size", dim, x.sizes());
  const int64_t half = x.size(dim) / 2;
  return narrow(x, dim, 0, half) * sigmoid(narrow(x, dim, half, half));
}

void prepare_threshold(Step& step, const Tensor& x, const Value& threshold, const Value& value) {
  elementwise<Reals>(
      step, x.dtype(), [](auto a, auto limit, auto low) { return a <= limit ? low : a; }, x, threshold, value);
}

void define_rectifiers(Definitions& ops) {
  ops.primitive("aten::relu(Tensor self) -> Tensor", [](Step& step, const Tensor& x) {
    if (is_integral(x.dtype())) return vectorised(step, x.dtype(), kernels::IntegerFunction::Maximum, x, 0);
    const auto relu = [](double a) { return larger(a, 0.0); };
    vectorised_or<Types<double>>(step, x.dtype(), Activation{Unary::Clamp, 0, HUGE_VALF}, relu, x);
  });
  ops.composite(
      "aten::_add_relu(Tensor self, Tensor|Scalar other, Scalar alpha=1) -> Tensor",
      [](const Tensor& a, const Value& b, const Value& alpha) { return relu(call("aten::add", a, b, alpha)); });
  ops.composite("aten::relu6(Tensor self) -> Tensor", [](const Tensor& x) { return clamp(x, 0, 6); });
  ops.composite("aten::hardtanh(Tensor self, Scalar min_val=-1, Scalar max_val=1) -> Tensor", hardtanh);
  ops.primitive("aten::leaky_relu(Tensor self, Scalar negative_slope=0.01) -> Tensor",
                [](Step& step, const Tensor& x, double slope) {
                  activate(step, x, {Unary::LeakyRelu, static_cast<float>(slope)},
                           [slope](double a) { return a > 0 ? a : a * slope; });
                });
  ops.composite("aten::prelu(Tensor self, Tensor weight) -> Tensor", prelu);
  ops.primitive("aten::_prelu_kernel(Tensor self, Tensor weight) -> Tensor", prepare_prelu);
  ops.primitive("aten::threshold(Tensor self, Scalar threshold, Scalar value) -> Tensor", prepare_threshold);
  ops.primitive("aten::hardsigmoid(Tensor self) -> Tensor", [](Step& step, const Tensor& x) {
    activate(step, x, {Unary::HardSigmoid}, [](double a) { return hard_sigmoid(a); });
  });
  ops.primitive("aten::hardswish(Tensor self) -> Tensor", [](Step& step, const Tensor& x) {
    activate(step, x, {Unary::HardSwish}, [](double a) { return a * hard_sigmoid(a); });
  });
  ops.composite("aten::hardshrink(Tensor self, Scalar lambd=0.5) -> Tensor",
                [](const Tensor& x, double limit) { return where(le(abs(x), limit), 0, x); });
  ops.composite("aten::softshrink(Tensor self, Scalar lambd=0.5) -> Tensor", [](const Tensor& x, double limit) {
    check(limit >= 0, "lambd must not be negative, but is {}", limit);
    return x - clamp(x, -limit, limit);
  });
}

void define_smooth_activations(Definitions& ops) {
  ops.primitive("aten::gelu(Tensor self, *, str approximate='none') -> Tensor", prepare_gelu);
  ops.primitive("aten::silu(Tensor self) -> Tensor", [](Step& step, const Tensor& x) {
    const auto silu = []<typename T>(T a) { return a / (T(1) + std::exp(-a)); };
    if (is_complex(x.dtype())) return elementwise<Types<Complex>>(step, x.dtype(), silu, x);
    if (compute_dtype(x.dtype()) == DType::Float32) return vectorised(step, x.dtype(), {Unary::Silu}, x);
    map_elementary(step, x, Elementary::Silu, silu);
  });
  ops.primitive("aten::elu(Tensor self, Scalar alpha=1, Scalar scale=1, Scalar input_scale=1) -> Tensor", prepare_elu);
  ops.composite("aten::selu(Tensor self) -> Tensor",
                [](const Tensor& x) { return call("aten::elu", x, 1.6732632423543772, 1.0507009873554805); });
  ops.composite("aten::celu(Tensor self, Scalar alpha=1.0) -> Tensor", [](const Tensor& x, double alpha) {
    check(alpha != 0, "alpha must not be zero");
    return call("aten::elu", x, alpha, 1, 1 / alpha);
  });
  ops.primitive("aten::softplus(Tensor self, Scalar beta=1, Scalar threshold=20) -> Tensor", prepare_softplus);
  ops.primitive("aten::mish(Tensor self) -> Tensor", [](Step& step, const Tensor& x) {
    if (compute_dtype(x.dtype()) == DType::Float32) return vectorised(step, x.dtype(), {Unary::Mish}, x);
    map_elementary(step, x, Elementary::Mish, [](auto a) { return a * std::tanh(std::log1p(std::exp(a))); });
  });
  ops.primitive("aten::log_sigmoid(Tensor self) -> Tensor", [](Step& step, const Tensor& x) {
    map_elementary(step, x, Elementary::LogSigmoid,
                   []<typename T>(T a) { return smaller(a, T(0)) - std::log1p(std::exp(-std::abs(a))); });
  });
  ops.composite("aten::log_sigmoid_forward(Tensor self) -> (Tensor output, Tensor buffer)",
                [](const Tensor& x) { return Tuple{call("aten::log_sigmoid", x), exp(-abs(x))}; });
  ops.composite("aten::glu(Tensor self, int dim=-1) -> Tensor", glu);
}

}  // namespace

void define_activations(Definitions& ops) {
  define_rectifiers(ops);
  define_smooth_activations(ops);
}

}  // namespace rush::ops
