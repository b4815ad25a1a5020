// LU and LDL factors in LAPACK's packed formats, and solving with them.

#include <algorithm>
#include <numeric>

#include "ops/aten/linalg/dense/factorisations.h"
#include "ops/aten/linalg/elimination.h"
#include "ops/aten/linalg/matrix_batch.h"
#include "ops/dispatch/define.h"

namespace rush::ops {
namespace {

void store_info(const Batched& infos, const Memory& m, int64_t member, int32_t info, bool check_errors) {
  check(info == 0 || !check_errors, "matrix {} of the batch is singular: its pivot {} is zero", member, info);
  *infos.get<int32_t>(m, member) = info;
}

void prepare_lu(Step& step, const Tensor& a, bool pivot, bool check_errors) {
  check<UnsupportedError>(pivot, "factors without pivoting are unsupported, as on PyTorch's CPU");
  const MatrixBatch batch(step, a);
  const int64_t rows = a.size(-2);
  const int64_t columns = a.size(-1);
  const bool is_real = !is_complex(a.dtype());
  const Batched in = is_real ? batch.input_by_rows(a) : batch.input(a);
  const Batched factors = batch.matrices(rows, columns);
  const Batched pivots = batch.integers({std::min(rows, columns)});
  const Batched infos = batch.integers({});
  batch.run([=](const Memory& m, int64_t i) {
    auto* swaps = pivots.get<int32_t>(m, i);
    const int32_t info = is_real ? real_lu(rows, columns, in.get<double>(m, i), factors.get<double>(m, i), swaps)
                                 : dense::lu(rows, columns, in.get<Complex>(m, i), factors.get<Complex>(m, i), swaps);
    store_info(infos, m, i, info, check_errors);
  });
}

/// Which of a matrix's rows is where, after the swaps that its pivots stand for.
void prepare_row_order(Step& step, const Tensor& factors, const Tensor& pivots) {
  const MatrixBatch batch(step, factors);
  const int64_t rows = factors.size(-2);
  const Batched swaps = batch.pivots(pivots, std::min(rows, factors.size(-1)));
  const Batched orders = batch.integers({rows});
  batch.run([=](const Memory& m, int64_t i) {
    auto* order = orders.get<int32_t>(m, i);
    std::iota(order, order + rows, 0);
    for (int64_t k = 0; k < swaps.stride; ++k) {
      const int32_t row = swaps.get<int32_t>(m, i)[k];
      check(row >= 1 && row <= rows, "a pivot must be from 1 to {}, but is {}", rows, row);
      std::swap(order[k], order[row - 1]);
    }
  });
}

Tensor row_order(const Tensor& factors, const Tensor& pivots) {
  return to(call("rush::row_order", factors.detach(), pivots), DType::Int64);
}

Tuple unpack_lu(const Tensor& factors, const Tensor& pivots, bool with_factors, bool with_permutation) {
  require_matrices(factors);
  const DType dtype = factors.dtype();
  const int64_t rows = factors.size(-2);
  const int64_t count = std::min(rows, factors.size(-1));
  const Tensor permutation = with_permutation
                                 ? to(eq(unsqueeze(arange(rows), 1), unsqueeze(row_order(factors, pivots), -2)), dtype)
                                 : zeros({0}, dtype);
  if (!with_factors) return {permutation, zeros({0}, dtype), zeros({0}, dtype)};
  return {permutation,
          call("aten::tril", narrow(factors, -1, 0, count), -1) + call("aten::eye", rows, count, kw("dtype", dtype)),
          call("aten::triu", narrow(factors, -2, 0, count))};
}

Tensor solve_with_lu(const Tensor& factors, const Tensor& pivots, const Tensor& b, bool left, bool of_adjoint) {
  require_square(factors);
  require_matrices(b);
  if (!left) return adjoint(solve_with_lu(factors, pivots, adjoint(b), true, !of_adjoint));
  check(b.size(-2) == factors.size(-1), "the right-hand sides {} don't fit the factors {}", b.sizes(), factors.sizes());
  const Dims sizes = broadcast_sizes(batch_of(factors), batch_of(b)) + b.sizes().slice(b.dim() - 2);
  const Tensor order = expand(unsqueeze(row_order(factors, pivots), -1), sizes);
  const auto divided = [&](const Tensor& sides, bool by_upper) {
    return call("aten::linalg_solve_triangular", of_adjoint ? adjoint(factors) : factors, sides,
                kw("upper", by_upper != of_adjoint), kw("unitriangular", !by_upper));
  };
  if (!of_adjoint) return divided(divided(gather(expand(b, sizes), -2, order), false), true);
  return call("aten::scatter", zeros(sizes, b.dtype()), -2, order, divided(divided(expand(b, sizes), true), false));
}

void prepare_ldl(Step& step, const Tensor& a, bool hermitian, bool check_errors) {
  require_square(a);
  const MatrixBatch batch(step, a);
  const int64_t n = a.size(-1);
  const Batched in = batch.input(a);
  const Batched factors = batch.matrices(n, n);
  const Batched pivots = batch.integers({n});
  const Batched infos = batch.integers({});
  visit_field(a, [&]<typename T>() {
    batch.run([=](const Memory& m, int64_t i) {
      const int32_t info = dense::ldl(n, in.get<T>(m, i), hermitian, factors.get<T>(m, i), pivots.get<int32_t>(m, i));
      store_info(infos, m, i, info, check_errors);
    });
  });
}

void prepare_ldl_solve(Step& step, const Tensor& ld, const Tensor& pivots, const Tensor& b, bool hermitian) {
  require_square(ld);
  require_matrices(b);
  require_same_dtype(ld, b, "right-hand side");
  check(b.size(-2) == ld.size(-1), "the right-hand sides {} don't fit the factors {}", b.sizes(), ld.sizes());
  const int64_t n = ld.size(-1);
  const int64_t columns = b.size(-1);
  const MatrixBatch batch(step, ld, batch_of(b));
  const Batched factors = batch.input(ld);
  const Batched swaps = batch.pivots(pivots, n);
  const Batched sides = batch.input(b);
  const Batched solutions = batch.matrices(n, columns);
  visit_field(ld, [&]<typename T>() {
    batch.run([=](const Memory& m, int64_t i) {
      std::copy_n(sides.get<T>(m, i), n * columns, solutions.get<T>(m, i));
      dense::ldl_solve(n, columns, factors.get<T>(m, i), swaps.get<int32_t>(m, i), hermitian, solutions.get<T>(m, i));
    });
  });
}

Tuple without_info(const Value& results) { return {results[0], results[1]}; }

void define_lu(Definitions& ops) {
  static constexpr auto kFactorise = [](const Tensor& a, bool pivot, bool check_errors) {
    return call<Value>("aten::linalg_lu_factor_ex", a, kw("pivot", pivot), kw("check_errors", check_errors));
  };
  ops.primitive(
      "aten::linalg_lu_factor_ex(Tensor A, *, bool pivot=True, bool check_errors=False) -> (Tensor LU, Tensor pivots, "
      "Tensor info)",
      prepare_lu);
  ops.composite("aten::linalg_lu_factor(Tensor A, *, bool pivot=True) -> (Tensor LU, Tensor pivots)",
                [](const Tensor& a, bool pivot) { return without_info(kFactorise(a, pivot, true)); });
  // PyTorch ignores this one's last argument.
  ops.composite(
      "aten::_lu_with_info(Tensor self, bool pivot=True, bool check_errors=True) -> (Tensor LU, Tensor pivots, "
      "Tensor info)",
      [](const Tensor& a, bool pivot, Unused) { return kFactorise(a, pivot, false); });
  ops.composite("aten::linalg_lu(Tensor A, *, bool pivot=True) -> (Tensor P, Tensor L, Tensor U)",
                [](const Tensor& a, bool pivot) {
                  const Value packed = kFactorise(a, pivot, false);
                  return unpack_lu(packed[0].tensor(), packed[1].tensor(), true, true);
                });
  ops.primitive("rush::row_order(Tensor LU, Tensor pivots) -> Tensor", prepare_row_order);
  ops.composite(
      "aten::lu_unpack(Tensor LU_data, Tensor LU_pivots, bool unpack_data=True, bool unpack_pivots=True) -> (Tensor P, "
      "Tensor L, Tensor U)",
      unpack_lu);
  ops.composite(
      "aten::linalg_lu_solve(Tensor LU, Tensor pivots, Tensor B, *, bool left=True, bool adjoint=False) -> Tensor",
      solve_with_lu);
  ops.composite("aten::lu_solve(Tensor self, Tensor LU_data, Tensor LU_pivots) -> Tensor",
                [](const Tensor& b, const Tensor& factors, const Tensor& pivots) {
                  return solve_with_lu(factors, pivots, b, true, false);
                });
}

}  // namespace

void define_pivoted_factors(Definitions& ops) {
  define_lu(ops);
  ops.primitive(
      "aten::linalg_ldl_factor_ex(Tensor self, *, bool hermitian=False, bool check_errors=False) -> (Tensor LD, "
      "Tensor pivots, Tensor info)",
      prepare_ldl);
  ops.composite("aten::linalg_ldl_factor(Tensor self, *, bool hermitian=False) -> (Tensor LD, Tensor pivots)",
                [](const Tensor& a, bool hermitian) {
                  return without_info(call<Value>("aten::linalg_ldl_factor_ex", a, kw("hermitian", hermitian),
                                                  kw("check_errors", true)));
                });
  ops.primitive("aten::linalg_ldl_solve(Tensor LD, Tensor pivots, Tensor B, *, bool hermitian=False) -> Tensor",
                prepare_ldl_solve);
}

}  // namespace rush::ops
