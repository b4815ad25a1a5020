// LU and QR factors. With a triangle that isn't square, its square part is solved for, and the rest follows linearly.

#include "ops/autograd/formulas/common.h"

namespace rush::autograd {
namespace {

Tensor below_diagonal(const Tensor& x) { return call("aten::tril", x, -1); }
Tensor upper_triangle(const Tensor& x) { return call("aten::triu", x); }

/// `x upper^-H` and `lower^-H x`.
Tensor over_upper(const Tensor& x, const Tensor& upper) {
  return call("aten::linalg_solve_triangular", adjoint(upper), x, kw("upper", false), kw("left", false));
}
Tensor under_lower(const Tensor& lower, const Tensor& x) {
  return call("aten::linalg_solve_triangular", adjoint(lower), x, kw("upper", true));
}

/// `x` with zeros after its rows and columns, up to the shape of `like`.
Tensor filled_up(const Tensor& x, const Tensor& like) {
  return call("aten::constant_pad_nd", x, Dims{0, like.size(-1) - x.size(-1), 0, like.size(-2) - x.size(-2)});
}

Tensor of_lu(const Tensor& g, const Tensor& packed, const Tensor& pivots) {
  const auto parts = call<std::vector<Tensor>>("aten::lu_unpack", packed, pivots);
  const Tensor& lower = parts[1];
  const Tensor& upper = parts[2];
  const int64_t count = lower.size(-1);
  const Tensor g_lower = below_diagonal(narrow(g, -1, 0, count));
  const Tensor g_upper = upper_triangle(narrow(g, -2, 0, count));
  const Tensor mixed = matmul(adjoint(lower), g_lower) - matmul(g_upper, adjoint(upper));
  if (count == g.size(-2)) {
    const Tensor square = over_upper(below_diagonal(mixed), narrow(upper, -1, 0, count));
    return matmul(parts[0], under_lower(lower, g_upper + filled_up(square, g)));
  }
  const Tensor square = under_lower(narrow(lower, -2, 0, count), upper_triangle(mixed));
  return matmul(parts[0], over_upper(g_lower - filled_up(square, g), upper));
}

Tensor of_qr(const Tensor& given_q, const Tensor& given_r, const Tensor& q, const Tensor& r) {
  const int64_t count = r.size(-2);
  check(count <= r.size(-1), "the complete factors of a matrix with more rows than columns have no gradient");
  const Tensor g_q = given_q.defined() ? given_q : zeros(q.sizes(), q.dtype());
  const Tensor g_r = given_r.defined() ? given_r : zeros(r.sizes(), r.dtype());
  const Tensor along = matmul(adjoint(q), g_q);
  const Tensor mixed = along - matmul(g_r, adjoint(r));
  const Tensor turn =
      call("aten::tril", mixed - adjoint(mixed)) * (1 - call("aten::eye", count, kw("dtype", q.dtype())) / 2);
  // A tall Q can also move out of its own span.
  const Tensor moved = q.size(-2) > count ? g_q + matmul(q, turn - along) : matmul(q, turn);
  const Tensor direct = matmul(q, g_r);
  return direct + filled_up(over_upper(moved, narrow(r, -1, 0, count)), direct);
}

}  // namespace

void define_factor_formulas(Rules& rules) {
  rules.primitive("aten::linalg_lu_factor_ex", {{"A: grad result result1", of_lu}});
  rules.primitive("rush::qr", {{"A: grad grad1 result result1", of_qr}});
}

}  // namespace rush::autograd
