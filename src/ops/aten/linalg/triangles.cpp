// Solving with triangular matrices.

#include "ops/aten/linalg/matrix_batch.h"
#include "ops/aten/linalg/solvers.h"
#include "ops/dispatch/define.h"

namespace rush::ops {
namespace {

/// The part of `a` that counts. The rest may hold anything.
Tensor triangle_of(const Tensor& a, bool upper, bool unit_diagonal) {
  require_square(a);
  const int64_t skipped = unit_diagonal ? 1 : 0;
  const Tensor triangle = upper ? call("aten::triu", a, skipped) : call("aten::tril", a, -skipped);
  return unit_diagonal ? triangle + call("aten::eye", a.size(-1), kw("dtype", a.dtype())) : triangle;
}

Tensor solve_triangular(const Tensor& a, const Tensor& b, bool upper, bool left, bool unit_diagonal) {
  require_matrices(b);
  const Tensor triangle = triangle_of(a, upper, unit_diagonal);
  // With as many dimensions as the matrices, the right-hand sides can't be taken for vectors.
  const Tensor sides = b.dim() < a.dim() ? unsqueeze(b, 0) : b;
  return solve_systems(triangle, sides, left, false, upper ? Structure::Upper : Structure::Lower)[0].tensor();
}

Tuple solve_and_copy(const Tensor& b, const Tensor& a, bool upper, bool transpose, bool unit_diagonal) {
  const Tensor solution = solve_triangular(transpose ? transposed(a) : a, b, upper != transpose, true, unit_diagonal);
  return {solution, clone(expand(a, batch_of(solution) + Dims{a.size(-1), a.size(-1)}))};
}

Tensor cholesky_solve(const Tensor& b, const Tensor& factor, bool upper) {
  const Tensor lower = upper ? adjoint(factor) : factor;
  return solve_triangular(adjoint(lower), solve_triangular(lower, b, false, true, false), true, true, false);
}

Tensor cholesky_inverse(const Tensor& factor, bool upper) {
  require_square(factor);
  return cholesky_solve(call("aten::eye", factor.size(-1), kw("dtype", factor.dtype())), factor, upper);
}

}  // namespace

void define_triangles(Definitions& ops) {
  ops.composite(
      "aten::linalg_solve_triangular(Tensor self, Tensor B, *, bool upper, bool left=True, bool unitriangular=False) "
      "-> Tensor",
      solve_triangular);
  ops.composite(
      "aten::triangular_solve(Tensor self, Tensor A, bool upper=True, bool transpose=False, bool unitriangular=False) "
      "-> (Tensor solution, Tensor cloned_coefficient)",
      solve_and_copy);
  ops.composite("aten::cholesky_solve(Tensor self, Tensor input2, bool upper=False) -> Tensor", cholesky_solve);
  ops.composite("aten::cholesky_inverse(Tensor self, bool upper=False) -> Tensor", cholesky_inverse);
}

}  // namespace rush::ops
