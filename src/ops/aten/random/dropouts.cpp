#include <cmath>

#include "ops/dispatch/define.h"

namespace rush::ops {
namespace {

enum class Unit : uint8_t { Element, Channel };

/// Ones for the units of `x` that are kept, and zeros for the rest.
Tensor keep_mask(const Tensor& x, Unit unit, double p) {
  Dims sizes = x.sizes();
  if (unit == Unit::Channel) {
    check(x.dim() >= 2, "the input {} must have a batch and a channel dimension", x.sizes());
    sizes = sizes.slice(0, 2) + Dims::filled(x.dim() - 2, 1);
  }
  return to(ge(call("aten::rand", sizes, kw("dtype", DType::Float32)), p), x.dtype());
}

Tensor rescaled(const Tensor& x, const Tensor& mask, double p) { return x * (mask * (p == 1 ? 0 : 1 / (1 - p))); }

/// Dropped units take SELU's lowest value, and an affine map then restores the mean and the variance.
Tensor self_normalised(const Tensor& x, const Tensor& mask, double p) {
  if (p == 1) return x * mask;
  constexpr double kSaturation = 1.7580993408473766;
  const double scale = 1 / std::sqrt((kSaturation * kSaturation * p + 1) * (1 - p));
  return x * (mask * scale) + (mask + (p - 1)) * (kSaturation * scale);
}

bool drops(double p, bool train) {
  check(p >= 0 && p <= 1, "the probability must be between 0 and 1, but is {}", p);
  return train && p > 0;
}

void define_dropout(Definitions& ops, std::string_view name, Unit unit, decltype(&rescaled) apply) {
  const auto dropout = [=](const Tensor& x, double p, bool train) {
    return drops(p, train) ? apply(x, keep_mask(x, unit, p), p) : x;
  };
  ops.composite(fmt::format("aten::{}(Tensor input, float p, bool train) -> Tensor", name), dropout);
  // The derived form would write even in evaluation mode.
  ops.composite(fmt::format("aten::{}_(Tensor(a!) self, float p, bool train) -> Tensor(a!)", name),
                [=](const Tensor& x, double p, bool train) {
                  if (drops(p, train)) copy_(x, dropout(x, p, train));
                  return x;
                });
}

Tuple native_dropout(const Tensor& x, double p, std::optional<bool> train) {
  if (!drops(p, train.value_or(true))) return {clone(x), ones(x.sizes(), DType::Bool)};
  const Tensor mask = keep_mask(x, Unit::Element, p);
  return {rescaled(x, mask, p), to(mask, DType::Bool)};
}

Tensor rrelu(const Tensor& x, double lower, double upper, bool training, const Value& generator) {
  check(lower <= upper, "the lower bound {} is above the upper bound {}", lower, upper);
  if (!training) return call("aten::leaky_relu", x, (lower + upper) / 2);
  return call("aten::_prelu_kernel", x, call("aten::uniform", x, lower, upper, kw("generator", generator)));
}

/// It also gives the slope of each element, from which an exported program computes the gradient.
Tuple rrelu_with_noise(const Tensor& x, const Tensor& noise, double lower, double upper, bool training,
                       const Value& generator) {
  if (!training) return {rrelu(x, lower, upper, false, generator), call("aten::clone", noise)};
  const Tensor drawn = call("aten::uniform", call("aten::detach", x), lower, upper, kw("generator", generator));
  const Tensor slopes = call("aten::masked_fill", drawn, call("aten::gt", x, 0), 1);
  return {x * slopes, slopes};
}

}  // namespace

void define_dropouts(Definitions& ops) {
  define_dropout(ops, "dropout", Unit::Element, rescaled);
  define_dropout(ops, "feature_dropout", Unit::Channel, rescaled);
  define_dropout(ops, "alpha_dropout", Unit::Element, self_normalised);
  define_dropout(ops, "feature_alpha_dropout", Unit::Channel, self_normalised);
  ops.composite("aten::native_dropout(Tensor input, float p, bool? train) -> (Tensor, Tensor)", native_dropout);
  ops.composite(
      "aten::rrelu(Tensor self, Scalar lower=0.125, Scalar upper=0.3333333333333333, bool training=False, "
      "Generator? generator=None) -> Tensor",
      rrelu);
  ops.composite(
      "aten::rrelu_with_noise_functional(Tensor self, Tensor noise, Scalar lower=0.125, "
      "Scalar upper=0.3333333333333333, bool training=False, Generator? generator=None) -> (Tensor, Tensor noise_out)",
      rrelu_with_noise);
}

}  // namespace rush::ops
