// Triangular factors: making them by QR, and solving with them.

#include <algorithm>

#include "ops/aten/linalg/factorisations.h"
#include "ops/aten/linalg/matrix_batch.h"
#include "ops/dispatch/define.h"

namespace rush::ops {
namespace {

void prepare_qr(Step& step, const Tensor& a, bool complete) {
  require_floating(a, "input");
  const MatrixBatch batch(step, a);
  const int64_t rows = a.size(-2);
  const int64_t columns = a.size(-1);
  const int64_t kept = complete ? rows : std::min(rows, columns);
  const Batched in = batch.input(a);
  const Batched q = batch.matrices(rows, kept);
  const Batched r = batch.matrices(kept, columns);
  batch.run([=](const Memory& m, int64_t i) {
    dense::qr(rows, columns, in.get<double>(m, i), kept, q.get<double>(m, i), r.get<double>(m, i));
  });
}

Value qr_in_mode(const Tensor& a, const std::string& mode) {
  check(mode == "reduced" || mode == "complete" || mode == "r",
        "the mode must be 'reduced', 'complete' or 'r', but it is '{}'", mode);
  const auto factors = call<Value>("rush::qr", a, mode == "complete");
  return mode == "r" ? Tuple{zeros({0}, a.dtype()), factors[1]} : factors;
}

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
  return call<Value>("aten::linalg_solve_ex", triangle, sides, kw("left", left))[0].tensor();
}

Tuple solve_and_copy(const Tensor& b, const Tensor& a, bool upper, bool transpose, bool unit_diagonal) {
  const Tensor solution = solve_triangular(transpose ? transposed(a) : a, b, upper != transpose, true, unit_diagonal);
  return {solution, clone(expand(a, batch_of(solution) + Dims{a.size(-1), a.size(-1)}))};
}

Tensor cholesky_solve(const Tensor& b, const Tensor& factor, bool upper) {
  const Tensor lower = upper ? call("aten::mH", factor) : factor;
  return solve_triangular(call("aten::mH", lower), solve_triangular(lower, b, false, true, false), true, true, false);
}

Tensor cholesky_inverse(const Tensor& factor, bool upper) {
  require_square(factor);
  return cholesky_solve(call("aten::eye", factor.size(-1), kw("dtype", factor.dtype())), factor, upper);
}

}  // namespace

void define_triangles(Definitions& ops) {
  ops.primitive("rush::qr(Tensor A, bool complete) -> (Tensor Q, Tensor R)", prepare_qr);
  ops.composite("aten::linalg_qr(Tensor A, str mode='reduced') -> (Tensor Q, Tensor R)", qr_in_mode);
  ops.composite("aten::qr(Tensor self, bool some=True) -> (Tensor Q, Tensor R)",
                [](const Tensor& a, bool reduced) { return call<Value>("rush::qr", a, !reduced); });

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
