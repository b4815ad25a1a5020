// Singular values and eigenvalues. A vector's sign is arbitrary, and may differ from that which LAPACK gives it. So may
// the order of a general matrix's eigenvalues.

#include <algorithm>

#include "ops/aten/linalg/dense/factorisations.h"
#include "ops/aten/linalg/matrix_batch.h"
#include "ops/aten/linalg/svd.h"
#include "ops/dispatch/define.h"

namespace rush::ops {
namespace {

/// Stands for vectors that weren't asked for.
Batched no_vectors(Step& step, DType dtype) {
  step.output(dtype, {0});
  return {};
}

void prepare_svd(Step& step, const Tensor& a, bool full, bool with_vectors, Unused) {
  const MatrixBatch batch(step, a);
  const int64_t rows = a.size(-2);
  const int64_t columns = a.size(-1);
  const int64_t count = std::min(rows, columns);
  const Batched in = batch.input(a);
  const Batched u = with_vectors ? batch.matrices(rows, full ? rows : count) : no_vectors(step, a.dtype());
  const Batched values = batch.vectors(count, real_dtype(a.dtype()));
  const Batched vh = with_vectors ? batch.matrices(full ? columns : count, columns) : no_vectors(step, a.dtype());
  visit_field(a, [&]<typename T>() {
    batch.run([=](const Memory& m, int64_t i) {
      dense::svd(rows, columns, in.get<T>(m, i), full, u.get<T>(m, i), values.get<double>(m, i), vh.get<T>(m, i));
    });
  });
}

void prepare_eigh(Step& step, const Tensor& a, bool with_vectors) {
  require_square(a);
  const MatrixBatch batch(step, a);
  const int64_t n = a.size(-1);
  const Batched in = batch.input(a);
  const Batched values = batch.vectors(n, real_dtype(a.dtype()));
  const Batched vectors = with_vectors ? batch.matrices(n, n) : no_vectors(step, a.dtype());
  visit_field(a, [&]<typename T>() {
    batch.run([=](const Memory& m, int64_t i) {
      dense::hermitian_eigen(n, in.get<T>(m, i), values.get<double>(m, i), vectors.get<T>(m, i));
    });
  });
}

void prepare_eig(Step& step, const Tensor& a, bool with_vectors) {
  require_square(a);
  const MatrixBatch batch(step, a);
  const int64_t n = a.size(-1);
  const DType dtype = promote(a.dtype(), DType::Complex64);
  const Batched in = batch.input(a);
  const Batched values = batch.vectors(n, dtype);
  const Batched vectors = with_vectors ? batch.matrices(n, n, dtype) : no_vectors(step, dtype);
  visit_field(a, [&]<typename T>() {
    batch.run([=](const Memory& m, int64_t i) {
      dense::eigen(n, in.get<T>(m, i), values.get<Complex>(m, i), vectors.get<Complex>(m, i));
    });
  });
}

Value svd(const Tensor& a, bool full, bool with_vectors) {
  return call<Value>("aten::_linalg_svd", a, full, with_vectors);
}

/// The older form gives V and not its transpose, and zeros for vectors that weren't asked for.
Tuple svd_with_v(const Tensor& a, bool thin, bool with_vectors) {
  const Value results = svd(a, !thin, with_vectors);
  if (with_vectors) return {results[0], results[1], adjoint(results[2].tensor())};
  const auto square = [&](int64_t n) { return zeros(a.sizes().slice(0, a.dim() - 2) + Dims{n, n}, a.dtype()); };
  return {square(a.size(-2)), results[1], square(a.size(-1))};
}

Value eigh(const Tensor& a, const std::string& triangle, bool with_vectors) {
  const bool upper = triangle == "U" || triangle == "u";
  check(upper || triangle == "L" || triangle == "l", "UPLO must be 'L' or 'U', but it is '{}'", triangle);
  require_square(a);
  return call<Value>("rush::eigh", upper ? adjoint(a) : a, with_vectors);
}

}  // namespace

void define_spectra(Definitions& ops) {
  // The driver chooses among CUDA's algorithms.
  ops.primitive(
      "aten::_linalg_svd(Tensor A, bool full_matrices=False, bool compute_uv=True, *, str? driver=None) -> (Tensor U, "
      "Tensor S, Tensor Vh)",
      prepare_svd);
  ops.composite(
      "aten::linalg_svd(Tensor A, bool full_matrices=True, *, str? driver=None) -> (Tensor U, Tensor S, Tensor Vh)",
      [](const Tensor& a, bool full, Unused) { return svd(a, full, true); });
  ops.composite("aten::linalg_svdvals(Tensor A, *, str? driver=None) -> Tensor",
                [](const Tensor& a, Unused) -> Value { return svd(a, false, false)[1]; });
  ops.composite("aten::svd(Tensor self, bool some=True, bool compute_uv=True) -> (Tensor U, Tensor S, Tensor V)",
                svd_with_v);

  ops.primitive("rush::eigh(Tensor A, bool compute_v) -> (Tensor eigenvalues, Tensor eigenvectors)", prepare_eigh);
  ops.composite(
      "aten::_linalg_eigh(Tensor A, str UPLO='L', bool compute_v=True) -> (Tensor eigenvalues, Tensor eigenvectors)",
      eigh);
  ops.composite("aten::linalg_eigh(Tensor self, str UPLO='L') -> (Tensor eigenvalues, Tensor eigenvectors)",
                [](const Tensor& a, const std::string& triangle) { return eigh(a, triangle, true); });
  ops.composite("aten::linalg_eigvalsh(Tensor self, str UPLO='L') -> Tensor",
                [](const Tensor& a, const std::string& triangle) -> Value { return eigh(a, triangle, false)[0]; });

  ops.primitive("rush::eig(Tensor A, bool compute_v) -> (Tensor eigenvalues, Tensor eigenvectors)", prepare_eig);
  ops.composite("aten::linalg_eig(Tensor self) -> (Tensor eigenvalues, Tensor eigenvectors)",
                [](const Tensor& a) { return call<Value>("rush::eig", a, true); });
  ops.composite("aten::linalg_eigvals(Tensor self) -> Tensor",
                [](const Tensor& a) -> Value { return call<Value>("rush::eig", a, false)[0]; });
  ops.alias("aten::_linalg_eigvals", "aten::linalg_eigvals");
}

}  // namespace rush::ops
