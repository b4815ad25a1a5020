// Powers, exponentials, pseudo-inverses and ranks of matrices, and Vandermonde's matrix of powers.

#include <algorithm>
#include <cmath>
#include <limits>

#include "ops/aten/linalg/matrix_batch.h"
#include "ops/dispatch/define.h"

namespace rush::ops {
namespace {

Tensor identity_like(const Tensor& a) {
  return expand(call("aten::eye", a.size(-1), kw("dtype", a.dtype())), a.sizes());
}

Tensor matrix_power(const Tensor& a, int64_t exponent) {
  check(a.dim() >= 2 && a.size(-2) == a.size(-1), "the input {} must hold square matrices", a.sizes());
  // Overwriting a copy gives the input a gradient of zeros, and not none.
  if (exponent == 0) return call("aten::copy_", call("aten::clone", a, kw("memory_format", 0)), identity_like(a));
  Tensor square = exponent < 0 ? call("aten::linalg_inv", a) : clone(a);
  Tensor product;
  for (uint64_t bits = exponent < 0 ? 0 - static_cast<uint64_t>(exponent) : exponent;;
       square = matmul(square, square)) {
    if ((bits & 1) != 0) product = product.defined() ? matmul(product, square) : square;
    bits >>= 1;
    if (bits == 0) return product;
  }
}

/// Taylor's series for the matrix halved until its norm is at most 1, and then as many squarings.
Tensor matrix_exponential(const Tensor& a) {
  constexpr int kTerms = 18;  // 1 / 19! is below a double's precision.
  require_square(a);
  if (a.numel() == 0) return clone(a);
  Tensor x = to(a, double_precision(a.dtype()));
  const Tensor norms = call("aten::nan_to_num", sum(abs(x), {-2}), 0.0, 0.0);
  const int halvings = std::max(std::ilogb(std::max(call<double>("aten::item", call("aten::max", norms)), 0.5)) + 1, 0);
  x = x * std::ldexp(1.0, -halvings);
  Tensor power = identity_like(x);
  for (int term = kTerms; term > 0; --term) power = matmul(x, power) / term + identity_like(x);
  for (int i = 0; i < halvings; ++i) power = matmul(power, power);
  return to(power, a.dtype());
}

/// The Hermitian matrix that the lower triangle of `a` stands for.
Tensor from_lower_triangle(const Tensor& a) {
  require_square(a);
  const Tensor below = call("aten::tril", a, -1);
  return below + adjoint(below) + call("aten::real", call("aten::tril", a) - below);
}

/// A singular value decomposition, and which of its values count as more than zero.
struct Spectrum {
  /// Each tolerance is None, a number, or a tensor with one for each matrix.
  Spectrum(const Tensor& a, const Value& absolute, const Value& relative, bool symmetric) {
    require_matrices(a);
    const Tensor whole = symmetric && a.numel() > 0 ? from_lower_triangle(a) : a;
    const auto factors = call<std::vector<Tensor>>("aten::linalg_svd", whole, false);
    u = factors[0];
    values = factors[1];
    vh = factors[2];

    const auto per_matrix = [](const Value& tolerance) { return unsqueeze(as_tensor(tolerance, DType::Float64), -1); };
    const double epsilon = values.dtype() == DType::Float64 ? std::numeric_limits<double>::epsilon()
                                                            : std::numeric_limits<float>::epsilon();
    const Tensor floor = per_matrix(absolute.is_none() ? Value(0) : absolute);
    const Tensor share = relative.is_none()
                             ? where(gt(floor, 0), 0, per_matrix(epsilon * std::max(a.size(-2), a.size(-1))))
                             : per_matrix(relative);
    counted = gt(values, maximum(floor, share * slice(values, -1, 0, 1)));
  }

  Tensor rank() const { return sum(counted, {-1}); }
  Tensor pseudo_inverse() const {
    return matmul(adjoint(vh) * unsqueeze(where(counted, reciprocal(values), 0), -2), adjoint(u));
  }

  Tensor u;
  Tensor values;
  Tensor vh;
  Tensor counted;
};

/// Every driver gives the solution of least norm here. They differ in which other results they fill.
Tuple least_squares(const Tensor& a, const Tensor& b, const Value& rcond, const std::optional<std::string>& requested) {
  const std::string driver = requested.value_or("gelsy");
  check(driver == "gels" || driver == "gelsy" || driver == "gelsd" || driver == "gelss", "there is no driver '{}'",
        driver);
  require_matrices(a);
  const bool vectors = b.dim() == 1 || b.sizes() == a.sizes().slice(0, a.dim() - 1);
  const Tensor sides = vectors ? unsqueeze(b, -1) : b;
  const Dims sizes = broadcast_sizes(batch_of(a), batch_of(sides)) + Dims{a.size(-2), a.size(-1)};
  const bool by_precision = !rcond.is_none() && (rcond.to_float() < 0 || driver == "gels");
  const Value tolerance = by_precision ? Value() : rcond;
  const Spectrum spectrum(expand(a, sizes), {}, tolerance, false);
  // The operator's own gradient stays accurate where singular values are close.
  const Tensor inverse = a.requires_grad() ? call("aten::linalg_pinv", expand(a, sizes), kw("rtol", tolerance))
                                           : spectrum.pseudo_inverse();
  const Tensor solution = matmul(inverse, sides);

  const Tensor nothing = zeros({0}, real_dtype(a.dtype()));
  const bool has_residuals = a.size(-2) > a.size(-1) && driver != "gelsy" &&
                             (driver == "gels" || call<bool>("aten::is_nonzero", call("aten::all", spectrum.counted)));
  return {vectors ? squeeze(solution, -1) : solution,
          has_residuals ? sum(pow(abs(matmul(a, solution) - sides), 2), {-2}) : nothing,
          driver == "gels" ? zeros({0}, DType::Int64) : spectrum.rank(),
          driver == "gelsd" || driver == "gelss" ? spectrum.values.detach() : nothing};
}

/// The powers of `x` from 0 up, along a new last dimension.
Tensor vandermonde(const Tensor& x, int64_t count) {
  check(count >= 0, "N must not be negative, but it is {}", count);
  const Tensor factors = where(eq(arange(count), 0), 1, unsqueeze(x, -1));
  return call("aten::cumprod", factors, -1);
}

}  // namespace

void define_matrix_functions(Definitions& ops) {
  ops.composite("aten::linalg_matrix_power(Tensor self, int n) -> Tensor", matrix_power);
  ops.alias("aten::matrix_power", "aten::linalg_matrix_power");
  ops.composite("aten::linalg_matrix_exp(Tensor self) -> Tensor", matrix_exponential);
  ops.alias("aten::matrix_exp", "aten::linalg_matrix_exp");
  ops.composite("aten::linalg_vander(Tensor x, *, SymInt? N=None) -> Tensor",
                [](const Tensor& x, std::optional<int64_t> given) {
                  const Tensor points = call("aten::atleast_1d", x);
                  const int64_t count = given.value_or(points.size(-1));
                  check(count > 1, "N must be greater than 1, but it is {}", count);
                  return vandermonde(points, count);
                });
  ops.composite("aten::vander(Tensor x, int? N=None, bool increasing=False) -> Tensor",
                [](const Tensor& x, std::optional<int64_t> count, bool increasing) {
                  check(x.dim() == 1, "the input {} must be a vector", x.sizes());
                  const Tensor powers = vandermonde(x, count.value_or(x.numel()));
                  return increasing ? powers : call("aten::flip", powers, Dims{1});
                });

  constexpr std::string_view kTolerances =
      "*, Tensor|Scalar? atol=None, Tensor|Scalar? rtol=None, bool hermitian=False";
  ops.composite(fmt::format("aten::linalg_pinv(Tensor self, {}) -> Tensor", kTolerances),
                [](const Tensor& a, const Value& absolute, const Value& relative, bool symmetric) {
                  return Spectrum(a, absolute, relative, symmetric).pseudo_inverse();
                });
  ops.composite("aten::linalg_pinv(Tensor self, Tensor|Scalar rcond, bool hermitian=False) -> Tensor",
                [](const Tensor& a, const Value& relative, bool symmetric) {
                  return Spectrum(a, {}, relative, symmetric).pseudo_inverse();
                });
  ops.composite("aten::pinverse(Tensor self, float rcond=1e-15) -> Tensor", [](const Tensor& a, const Value& relative) {
    return Spectrum(a, {}, relative, false).pseudo_inverse();
  });
  ops.composite(fmt::format("aten::linalg_matrix_rank(Tensor self, {}) -> Tensor", kTolerances),
                [](const Tensor& a, const Value& absolute, const Value& relative, bool symmetric) {
                  return Spectrum(a, absolute, relative, symmetric).rank();
                });
  ops.composite("aten::linalg_matrix_rank(Tensor self, Tensor|Scalar tol, bool hermitian=False) -> Tensor",
                [](const Tensor& a, const Value& absolute, bool symmetric) {
                  return Spectrum(a, absolute, 0, symmetric).rank();
                });
  ops.composite(
      "aten::linalg_lstsq(Tensor self, Tensor b, float? rcond=None, *, str? driver=None) -> (Tensor solution, Tensor "
      "residuals, Tensor rank, Tensor singular_values)",
      least_squares);
}

}  // namespace rush::ops
