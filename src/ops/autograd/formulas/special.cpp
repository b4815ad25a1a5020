// Special functions, and the samplers and the loss whose gradients are operators of their own.

#include <numbers>

#include "ops/autograd/formulas/common.h"

namespace rush::autograd {
namespace {

/// `I1' = I0 - I1 / x`, which tends to a half at 0. It holds for the scaled functions too, but for the scale's own
/// term.
Tensor first_order_slope(const Tensor& x, const Tensor& order_zero, const Tensor& order_one) {
  return where(eq(x, 0), 0.5, order_zero - quotient_or_zero(order_one, x));
}

Tensor gamma_density(const Tensor& shape, const Tensor& x) {
  return exp((shape - 1) * log(x) - x - call("aten::lgamma", shape));
}

void define_bessels(Rules& rules) {
  rules.primitive("aten::special_i0e",
                  {{"self: grad self result", [](const Tensor& g, const Tensor& x, const Tensor& y) {
                      return g * (call("aten::special_i1e", x) - call("aten::sgn", x) * y);
                    }}});
  rules.primitive("aten::special_i1",
                  {{"self: grad self result", [](const Tensor& g, const Tensor& x, const Tensor& y) {
                      return g * first_order_slope(x, call("aten::i0", x), y);
                    }}});
  rules.primitive("aten::special_i1e",
                  {{"self: grad self result", [](const Tensor& g, const Tensor& x, const Tensor& y) {
                      return g * (first_order_slope(x, call("aten::special_i0e", x), y) - call("aten::sgn", x) * y);
                    }}});
}

void define_gammas(Rules& rules) {
  rules.primitive("rush::polygamma", {{"self: grad self n", [](const Tensor& g, const Tensor& x, int64_t order) {
                                         return g * call("rush::polygamma", x, checked_add(order, 1));
                                       }}});
  rules.primitive("aten::special_zeta",
                  {{"other: grad self other", [](const Tensor& g, const Value& given, const Tensor& q) {
                      const Tensor s = operand_like(given, g);
                      return -g * s * call("aten::special_zeta", s + 1, q);
                    }}});
  for (const auto& [name, sign] : {std::pair("aten::igamma", 1), {"aten::igammac", -1}}) {
    rules.primitive(name, {{"other: grad self other", [sign = sign](const Tensor& g, const Tensor& a, const Tensor& x) {
                              return g * gamma_density(a, x) * sign;
                            }}});
  }
  rules.primitive("aten::_standard_gamma",
                  {{"self: grad self result", [](const Tensor& g, const Tensor& a, const Tensor& x) {
                      return g * call("aten::_standard_gamma_grad", a, x);
                    }}});
}

Tensor of_ctc(const Tensor& g, const Tensor& log_probs, const Tensor& targets, const Dims& input_lengths,
              const Dims& target_lengths, const Tensor& losses, const Tensor& log_alpha, int64_t blank,
              bool zero_infinity) {
  return call("aten::_ctc_loss_backward", g, log_probs, targets, input_lengths, target_lengths, losses, log_alpha,
              blank, zero_infinity);
}

}  // namespace

void define_special_formulas(Rules& rules) {
  using std::numbers::inv_sqrtpi;
  define_bessels(rules);
  define_gammas(rules);
  rules.primitive("aten::special_erfcx",
                  {{"self: grad self result",
                    [](const Tensor& g, const Tensor& x, const Tensor& y) { return g * (x * y - inv_sqrtpi) * 2; }}});
  rules.primitive("aten::special_log_ndtr",
                  {{"self: grad self result", [](const Tensor& g, const Tensor& x, const Tensor& y) {
                      return g * exp(-0.5 * x * x - y) * (inv_sqrtpi / std::numbers::sqrt2);
                    }}});
  rules.primitive("aten::frexp.Tensor", {{"self: grad result1", [](const Tensor& g, const Tensor& exponents) {
                                            return g / call("aten::exp2", to(exponents, g.dtype()));
                                          }}});
  rules.primitive("aten::nextafter", {{"self: grad self other", [](const Tensor& g, const Tensor& x,
                                                                   const Tensor& y) { return where(ne(x, y), g, 0); }},
                                      {"other: grad", flat}});
  rules.primitive("aten::poisson", {{"self: grad", flat}});
  rules.primitive(
      "aten::_ctc_loss",
      {{"log_probs: grad log_probs targets input_lengths target_lengths result result1 blank zero_infinity", of_ctc}});

  for (const char* name : {"airy_ai", "bessel_j0", "bessel_j1", "bessel_y0", "bessel_y1", "spherical_bessel_j0",
                           "modified_bessel_i0", "modified_bessel_i1", "modified_bessel_k0", "modified_bessel_k1",
                           "scaled_modified_bessel_k0", "scaled_modified_bessel_k1", "hermite_polynomial_h",
                           "hermite_polynomial_he", "laguerre_polynomial_l", "legendre_polynomial_p"}) {
    rules.constant(fmt::format("aten::special_{}", name));
  }
  for (const char kind : {'t', 'u', 'v', 'w'}) {
    rules.constant(fmt::format("aten::special_chebyshev_polynomial_{}", kind));
    rules.constant(fmt::format("aten::special_shifted_chebyshev_polynomial_{}", kind));
  }
}

}  // namespace rush::autograd
