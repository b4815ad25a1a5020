#include "ops/autograd/formulas/common.h"

namespace rush::autograd {
namespace {

/// `a^-H b`.
Tensor solve_adjoint(const Tensor& a, const Tensor& b) {
  return call<Value>("rush::solve", adjoint(a), b, false)[0].tensor();
}

Tensor identity_like(const Tensor& a) { return call("aten::eye", a.size(-1), kw("dtype", a.dtype())); }

Tensor per_matrix(const Tensor& x) { return unsqueeze(unsqueeze(x, -1), -1); }

Tuple of_solution(const Tensor& g, const Tensor& a, const Tensor& x) {
  const Tensor of_sides = solve_adjoint(a, g);
  return {-matmul(of_sides, adjoint(x)), of_sides};
}

Tensor of_cholesky(const Tensor& g, const Tensor& factor, bool upper) {
  const Tensor lower = upper ? adjoint(factor) : factor;
  const Tensor half = call("aten::tril", matmul(adjoint(lower), upper ? adjoint(g) : g));
  const Tensor symmetric = (half + adjoint(call("aten::tril", half, -1))) / 2;
  return adjoint(solve_adjoint(lower, adjoint(solve_adjoint(lower, symmetric))));
}

/// For a function of `factor factor^H`, whose gradient is `-product`. As in PyTorch, the unread triangle gets its
/// share.
Tensor of_factor(const Tensor& product, const Tensor& factor, bool upper) {
  const Tensor symmetric = product + adjoint(product);
  return upper ? -matmul(factor, symmetric) : -matmul(symmetric, factor);
}

Tuple of_cholesky_solution(const Tensor& g, const Tensor& factor, const Tensor& x, bool upper) {
  const Tensor of_sides = call("aten::cholesky_solve", g, factor, upper);
  return {of_sides, of_factor(matmul(of_sides, adjoint(x)), factor, upper)};
}

Tensor of_cholesky_inverse(const Tensor& g, const Tensor& factor, const Tensor& inverse, bool upper) {
  return of_factor(matmul(matmul(inverse, g), inverse), factor, upper);
}

/// It holds at a constant rank, where the gradients of the singular vectors needn't exist.
Tensor of_pseudo_inverse(const Tensor& g, const Tensor& a, const Tensor& inverse) {
  const Tensor back = adjoint(inverse);
  const Tensor left = matmul(matmul(adjoint(g), inverse), back);
  const Tensor right = matmul(matmul(back, inverse), adjoint(g));
  return left - matmul(matmul(a, inverse), left) + right - matmul(right, matmul(inverse, a)) -
         matmul(matmul(back, g), back);
}

/// The cofactors by the singular values, which a singular matrix has too.
Tensor cofactors(const Tensor& a) {
  const auto parts = call<std::vector<Tensor>>("aten::linalg_svd", a);
  const Tensor others = call("aten::prod", where(eq(identity_like(a), 1), 1, unsqueeze(parts[1], -2)), -1);
  const Tensor sign = call("aten::det", parts[0]) * call("aten::det", parts[2]);
  return per_matrix(conjugate(sign)) * matmul(parts[0] * unsqueeze(others, -2), parts[2]);
}

Tensor of_logdet(const Tensor& g, const Tensor& a) { return per_matrix(g) * solve_adjoint(a, identity_like(a)); }

Tensor of_determinant(const Tensor& g, const Tensor& a, const Tensor& determinant) {
  if (call<bool>("aten::is_nonzero", call("aten::any", eq(determinant, 0)))) return per_matrix(g) * cofactors(a);
  return of_logdet(g * conjugate(determinant), a);
}

Tensor of_slogdet(const Tensor& g_sign, const Tensor& g_log, const Tensor& a, const Tensor& sign) {
  Tensor g = g_log.defined() ? g_log : flat(a);
  if (g_sign.defined() && is_complex(a.dtype())) {
    g = g + call("aten::imag", conjugate(sign) * g_sign) * std::complex(0.0, 1.0);
  }
  return of_logdet(g, a);
}

/// How orthonormal columns turn into each other: the skew part of `vectors^H g`, over the gaps between their values.
/// A complex column also turns its own phase, for which `own_gaps` stands in.
Tensor turning(const Tensor& g, const Tensor& vectors, const Tensor& values, const Value& own_gaps = 1) {
  const Tensor products = matmul(adjoint(vectors), g);
  const Tensor gaps = unsqueeze(values, -2) - unsqueeze(values, -1);
  return (products - adjoint(products)) / where(eq(identity_like(gaps), 1), own_gaps, gaps);
}

Tensor of_eigh(const Tensor& g_values, const Tensor& g_vectors, const Tensor& a, bool has_vectors) {
  const auto parts = call<std::vector<Tensor>>("rush::eigh", a, true);
  Tensor middle = g_values.defined() ? call("aten::diag_embed", to(g_values, a.dtype())) : flat(a);
  if (has_vectors && g_vectors.defined()) middle = middle + turning(g_vectors, parts[1], parts[0]) / 2;
  return middle.dim() == 0 ? middle : matmul(matmul(parts[1], middle), adjoint(parts[1]));
}

Tensor of_eig(const Tensor& g_values, const Tensor& g_vectors, const Tensor& a, bool has_vectors) {
  const auto parts = call<std::vector<Tensor>>("rush::eig", a, true);
  const Tensor back = adjoint(parts[1]);
  Tensor middle = g_values.defined() ? call("aten::diag_embed", g_values) : zeros(a.sizes(), back.dtype());
  if (has_vectors && g_vectors.defined()) {
    // The vectors keep their length, so what would stretch them is taken out.
    const Tensor stretch = call("aten::real", sum(conjugate(parts[1]) * g_vectors, {-2}, true));
    const Tensor gaps = conjugate(unsqueeze(parts[0], -2) - unsqueeze(parts[0], -1));
    const Tensor identity = identity_like(gaps);
    middle = middle + matmul(back, g_vectors - parts[1] * stretch) * (1 - identity) / (gaps + identity);
  }
  return solve_adjoint(parts[1], matmul(middle, back));
}

/// The share of one side's singular vectors `u`, when those of the other side are `v`.
Tensor of_singular_vectors(const Tensor& g, const Tensor& u, const Tensor& values, const Tensor& v) {
  const Tensor scales = unsqueeze(values, -2);
  const Value own_gaps = is_complex(u.dtype()) ? Value(4 * scales * scales) : 1;
  Tensor left = matmul(u, turning(g, u, values * values, own_gaps) * scales);
  if (u.size(-2) > u.size(-1)) left = left + (g - matmul(u, matmul(adjoint(u), g))) / scales;
  return matmul(left, adjoint(v));
}

Tensor of_svd(const Tensor& g_u, const Tensor& g_values, const Tensor& g_vh, const Tensor& a, bool full,
              bool has_vectors) {
  const auto parts = call<std::vector<Tensor>>("aten::_linalg_svd", a, full && has_vectors, true);
  const auto thin = [count = parts[1].size(-1)](const Tensor& x) { return narrow(x, -1, 0, count); };
  const Tensor u = thin(parts[0]);
  const Tensor v = thin(adjoint(parts[2]));
  Tensor total = g_values.defined() ? matmul(u * unsqueeze(g_values, -2), adjoint(v)) : flat(a);
  if (has_vectors && g_u.defined()) total = total + of_singular_vectors(thin(g_u), u, parts[1], v);
  if (has_vectors && g_vh.defined()) total = total + adjoint(of_singular_vectors(thin(adjoint(g_vh)), v, parts[1], u));
  return total;
}

Tensor lengths(const Tensor& differences, double p) {
  return differences.size(-1) == 0 ? sum(differences, {-1}) : call("aten::linalg_vector_norm", differences, p, -1);
}

void define_distances(Rules& rules) {
  rules.stand_in("rush::distances", [](const Tensor& a, const Tensor& b, double p) {
    return lengths(unsqueeze(a, -2) - unsqueeze(b, -3), p);
  });
  rules.stand_in("aten::pdist", [](const Tensor& x, double p) {
    check(x.dim() == 2 && p >= 0, "the input {} must be a matrix, and p, which is {}, not negative", x.sizes(), p);
    const Tensor pairs = call("aten::triu_indices", x.size(0), x.size(0), 1);
    return lengths(index_select(x, 0, select(pairs, 0, 0)) - index_select(x, 0, select(pairs, 0, 1)), p);
  });
}

}  // namespace

void define_linalg_formulas(Rules& rules) {
  rules.primitive("rush::solve", {{"A B: grad A result", of_solution}});
  rules.composite("aten::linalg_cholesky_ex", {{"self: grad result upper", of_cholesky}});
  rules.composite("aten::cholesky_solve", {{"self input2: grad input2 result upper", of_cholesky_solution}});
  rules.composite("aten::cholesky_inverse", {{"self: grad self result upper", of_cholesky_inverse}});
  rules.composite("aten::linalg_pinv", {{"self: grad self result", of_pseudo_inverse}});
  rules.composite("aten::det", {{"self: grad self result", of_determinant}});
  rules.composite("aten::linalg_det", {{"A: grad A result", of_determinant}});
  rules.composite("aten::_linalg_det", {{"A: grad A result", of_determinant}});
  rules.composite("aten::slogdet", {{"self: grad grad1 self result", of_slogdet}});
  rules.composite("aten::linalg_slogdet", {{"A: grad grad1 A result", of_slogdet}});
  rules.composite("aten::logdet", {{"self: grad self", of_logdet}});
  rules.primitive("rush::eigh", {{"A: grad grad1 A compute_v", of_eigh}});
  rules.primitive("rush::eig", {{"A: grad grad1 A compute_v", of_eig}});
  rules.primitive("aten::_linalg_svd", {{"A: grad grad1 grad2 A full_matrices compute_uv", of_svd}});
  define_distances(rules);
}

}  // namespace rush::autograd
