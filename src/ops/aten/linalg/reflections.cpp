// QR factors, and Householder's reflections, of which Q is a product.

#include <algorithm>

#include "ops/aten/linalg/dense/factorisations.h"
#include "ops/aten/linalg/matrix_batch.h"
#include "ops/dispatch/define.h"

namespace rush::ops {
namespace {

void prepare_qr(Step& step, const Tensor& a, bool complete) {
  const MatrixBatch batch(step, a);
  const int64_t rows = a.size(-2);
  const int64_t columns = a.size(-1);
  const int64_t kept = complete ? rows : std::min(rows, columns);
  const Batched in = batch.input(a);
  const Batched q = batch.matrices(rows, kept);
  const Batched r = batch.matrices(kept, columns);
  visit_field(a, [&]<typename T>() {
    batch.run([=](const Memory& m, int64_t i) {
      dense::qr(rows, columns, in.get<T>(m, i), kept, q.get<T>(m, i), r.get<T>(m, i));
    });
  });
}

Value qr_in_mode(const Tensor& a, const std::string& mode) {
  check(mode == "reduced" || mode == "complete" || mode == "r",
        "the mode must be 'reduced', 'complete' or 'r', but it is '{}'", mode);
  const auto factors = call<Value>("rush::qr", a, mode == "complete");
  return mode == "r" ? Tuple{zeros({0}, a.dtype()), factors[1]} : factors;
}

void prepare_reflectors(Step& step, const Tensor& a) {
  const MatrixBatch batch(step, a);
  const int64_t rows = a.size(-2);
  const int64_t columns = a.size(-1);
  const Batched in = batch.input(a);
  const Batched factors = batch.matrices(rows, columns);
  const Batched taus = batch.vectors(std::min(rows, columns));
  visit_field(a, [&]<typename T>() {
    batch.run([=](const Memory& m, int64_t i) {
      dense::reflectors(rows, columns, in.get<T>(m, i), factors.get<T>(m, i), taus.get<T>(m, i));
    });
  });
}

/// `Q x`, or `Q^H x` if `inverse`, for the Q whose reflections `geqrf` gave.
Tensor reflected(const Tensor& factors, const Tensor& taus, Tensor x, bool inverse) {
  require_matrices(factors);
  require_matrices(x);
  require_same_dtype(factors, taus, "tau");
  const int64_t rows = factors.size(-2);
  const int64_t count = taus.size(-1);
  check(taus.sizes() == batch_of(factors) + Dims{count} && count <= std::min(rows, factors.size(-1)) &&
            batch_of(x) == batch_of(factors) && x.size(-2) == rows,
        "the reflections {}, their scales {} and the matrices {} don't fit", factors.sizes(), taus.sizes(), x.sizes());
  const Tensor vectors =
      call("aten::tril", narrow(factors, -1, 0, count), -1) + call("aten::eye", rows, count, kw("dtype", x.dtype()));
  const Tensor scaled = vectors * unsqueeze(inverse ? call("aten::conj", taus) : taus, -2);
  // With no reflections, one empty step still ties the result to the arguments.
  for (int64_t step = 0; step < std::max<int64_t>(count, 1); ++step) {
    const int64_t k = inverse ? step : count - 1 - step;
    x = x - matmul(slice(scaled, -1, k, k + 1), matmul(adjoint(slice(vectors, -1, k, k + 1)), x));
  }
  return x;
}

Tensor householder_product(const Tensor& factors, const Tensor& taus) {
  require_matrices(factors);
  check(factors.size(-2) >= factors.size(-1), "the input {} must not have more columns than rows", factors.sizes());
  const Tensor identity = call("aten::eye", factors.size(-2), factors.size(-1), kw("dtype", factors.dtype()));
  return reflected(factors, taus, expand(identity, factors.sizes()), false);
}

}  // namespace

void define_reflections(Definitions& ops) {
  ops.primitive("rush::qr(Tensor A, bool complete) -> (Tensor Q, Tensor R)", prepare_qr);
  ops.composite("aten::linalg_qr(Tensor A, str mode='reduced') -> (Tensor Q, Tensor R)", qr_in_mode);
  ops.composite("aten::qr(Tensor self, bool some=True) -> (Tensor Q, Tensor R)",
                [](const Tensor& a, bool reduced) { return call<Value>("rush::qr", a, !reduced); });

  ops.primitive("aten::geqrf(Tensor self) -> (Tensor a, Tensor tau)", prepare_reflectors);
  ops.composite("aten::linalg_householder_product(Tensor input, Tensor tau) -> Tensor", householder_product);
  ops.composite("aten::orgqr(Tensor self, Tensor input2) -> Tensor", householder_product);
  ops.composite(
      "aten::ormqr(Tensor self, Tensor input2, Tensor input3, bool left=True, bool transpose=False) -> Tensor",
      [](const Tensor& factors, const Tensor& taus, const Tensor& x, bool left, bool inverse) {
        return left ? reflected(factors, taus, x, inverse) : adjoint(reflected(factors, taus, adjoint(x), !inverse));
      });
}

}  // namespace rush::ops
