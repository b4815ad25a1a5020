// Orthogonal polynomials, in double precision. A degree is truncated to an integer, and a negative one gives 0.

#include <cmath>
#include <utility>

#include "base/watchdog.h"
#include "ops/dispatch/define.h"
#include "ops/dispatch/elementwise.h"

namespace rush::ops {
namespace {

/// The member `degree` of a sequence that starts with 1 and `linear`. `next(k, p[k], p[k - 1])` gives `p[k + 1]`.
double by_recurrence(int64_t degree, double linear, const auto& next) {
  double before = 1;
  double now = linear;
  for (int64_t k = 1; k < degree && !std::isnan(now); ++k) {
    if (k % 1024 == 0) checkpoint(1024);
    before = std::exchange(now, next(static_cast<double>(k), now, before));
  }
  return degree == 0 ? 1 : now;
}

/// The four kinds share a recurrence, and differ in their linear member.
template <char kKind>
double chebyshev(double x, int64_t degree) {
  const double linear = kKind == 't' ? x : kKind == 'u' ? 2 * x : kKind == 'v' ? 2 * x - 1 : 2 * x + 1;
  const double n = degree;
  if (std::abs(x) == 1) return (degree % 2 == 0 ? 1 : x) * (1 + n * (x * linear - 1));
  if (degree <= 8 || !(std::abs(x) < 1))
    return by_recurrence(degree, linear, [x](double, double now, double before) { return 2 * x * now - before; });
  const double angle = std::acos(x);
  if (kKind == 't') return std::cos(n * angle);
  if (kKind == 'u') return std::sin((n + 1) * angle) / std::sin(angle);
  if (kKind == 'v') return std::cos((n + 0.5) * angle) / std::cos(angle / 2);
  return std::sin((n + 0.5) * angle) / std::sin(angle / 2);
}

template <char kKind>
double shifted_chebyshev(double x, int64_t degree) {
  return chebyshev<kKind>(2 * x - 1, degree);
}

/// The physicists' polynomials have the scale 2, and the probabilists' 1.
template <int kScale>
double hermite(double x, int64_t degree) {
  return by_recurrence(degree, kScale * x,
                       [x](double k, double now, double before) { return kScale * (x * now - k * before); });
}

double laguerre(double x, int64_t degree) {
  return by_recurrence(degree, 1 - x, [x](double k, double now, double before) {
    return ((2 * k + 1 - x) * now - k * before) / (k + 1);
  });
}

double legendre(double x, int64_t degree) {
  return by_recurrence(
      degree, x, [x](double k, double now, double before) { return ((2 * k + 1) * x * now - k * before) / (k + 1); });
}

struct Polynomial {
  std::string_view name;
  double (*function)(double x, int64_t degree);
};

constexpr Polynomial kPolynomials[] = {
    {"chebyshev_polynomial_t", chebyshev<'t'>},
    {"chebyshev_polynomial_u", chebyshev<'u'>},
    {"chebyshev_polynomial_v", chebyshev<'v'>},
    {"chebyshev_polynomial_w", chebyshev<'w'>},
    {"shifted_chebyshev_polynomial_t", shifted_chebyshev<'t'>},
    {"shifted_chebyshev_polynomial_u", shifted_chebyshev<'u'>},
    {"shifted_chebyshev_polynomial_v", shifted_chebyshev<'v'>},
    {"shifted_chebyshev_polynomial_w", shifted_chebyshev<'w'>},
    {"hermite_polynomial_h", hermite<2>},
    {"hermite_polynomial_he", hermite<1>},
    {"laguerre_polynomial_l", laguerre},
    {"legendre_polynomial_p", legendre},
};

void prepare_polynomial(Step& step, const Polynomial& polynomial, const Value& points, const Value& degrees) {
  const auto apply = [&polynomial]<typename T>(T x, T n) -> T {
    return n > -1 && n < 0x1p63 ? polynomial.function(x, static_cast<int64_t>(n)) : 0;
  };
  elementwise<Floats>(step, inexact(result_type({points, degrees})), apply, points, degrees);
}

}  // namespace

void define_polynomials(Definitions& ops) {
  for (const Polynomial& polynomial : kPolynomials) {
    for (const char* parameters : {"Tensor x, Tensor|Scalar n", "Scalar x, Tensor n"}) {
      ops.primitive(
          fmt::format("aten::special_{}({}) -> Tensor", polynomial.name, parameters),
          [&polynomial](Step& step, const Value& x, const Value& n) { prepare_polynomial(step, polynomial, x, n); });
    }
  }
}

}  // namespace rush::ops
