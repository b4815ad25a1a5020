// What triangular factors give: solutions, inverses and determinants.

#include "ops/aten/linalg/solvers.h"

#include "base/parallel.h"
#include "kernels/lu.h"
#include "ops/aten/linalg/dense/factorisations.h"
#include "ops/aten/linalg/matrix_batch.h"
#include "ops/dispatch/define.h"

namespace rush::ops {
namespace {

/// `b` broadcasts to the batch of `a`.
void prepare_solve(Step& step, const Tensor& a, const Tensor& b, bool check_errors, int64_t structure) {
  require_square(a);
  check(b.dim() >= 2 && b.size(-2) == a.size(-1), "the right-hand sides {} don't fit the matrices {}", b.sizes(),
        a.sizes());
  const int64_t n = a.size(-1);
  const int64_t columns = b.size(-1);
  const MatrixBatch batch(step, a);
  const bool is_real = !is_complex(a.dtype());
  const Batched left = is_real ? batch.input_by_rows(a) : batch.input(a);
  const Batched right = is_real ? batch.input_by_rows(b) : batch.input(b);
  const Batched solutions = batch.matrices(n, columns);
  const Batched infos = batch.integers({});
  const auto check_info = [=](const Memory& m, int64_t i) {
    const int32_t info = *infos.get<int32_t>(m, i);
    check(info == 0 || !check_errors, "matrix {} of the batch is singular: its pivot {} is zero", i, info);
  };
  if (is_real && n > 0 && std::max(n, columns) <= kernels::float64::kLargestSmallSystem) {
    return step.run([=, count = batch.size()](const Memory& m) {
      parallel_for(count, n * n * (n + columns), [&](int64_t begin, int64_t end) {
        kernels::float64::solve_small({end - begin, n, columns, left.get<double>(m, begin), right.get<double>(m, begin),
                                       right.stride, solutions.get<double>(m, begin), infos.get<int32_t>(m, begin)});
        for (int64_t i = begin; i < end; ++i) check_info(m, i);
      });
    });
  }
  batch.run([=](const Memory& m, int64_t i) {
    *infos.get<int32_t>(m, i) =
        is_real
            ? real_solve(n, columns, left.get<double>(m, i), static_cast<Structure>(structure), right.get<double>(m, i),
                         solutions.get<double>(m, i))
            : dense::solve(n, columns, left.get<Complex>(m, i), right.get<Complex>(m, i), solutions.get<Complex>(m, i));
    check_info(m, i);
  });
}

void prepare_cholesky(Step& step, const Tensor& a, bool check_errors) {
  require_square(a);
  const int64_t n = a.size(-1);
  const MatrixBatch batch(step, a);
  const Batched in = batch.input(a);
  const Batched factors = batch.matrices(n, n);
  const Batched infos = batch.integers({});
  visit_field(a, [&]<typename T>() {
    batch.run([=](const Memory& m, int64_t i) {
      const int32_t info = dense::cholesky(n, in.get<T>(m, i), factors.get<T>(m, i));
      check(info == 0 || !check_errors,
            "matrix {} of the batch isn't positive-definite: its leading minor of order {} isn't", i, info);
      *infos.get<int32_t>(m, i) = info;
    });
  });
}

Value solve(const Tensor& a, const Tensor& b, bool left, bool check_errors) {
  return solve_systems(a, b, left, check_errors, Structure::General);
}

Value invert(const Tensor& a, bool check_errors) {
  require_square(a);
  return call<Value>("rush::solve", a, call("aten::eye", a.size(-1)), check_errors);
}

Value cholesky(const Tensor& a, bool upper, bool check_errors) {
  require_square(a);
  const auto results = call<Value>("rush::cholesky", upper ? transposed(a) : a, check_errors);
  return upper ? Tuple{transposed(results[0].tensor()), results[1]} : results;
}

/// An LU factorisation in double precision, in which the product of many pivots stays in range.
struct Determinant {
  explicit Determinant(const Tensor& a) : dtype(a.dtype()) {
    require_square(a);
    // PyTorch, too, factorises the transpose where that is column-major already.
    const Tensor matrices = a.is_contiguous() && !is_complex(dtype) ? transposed(a) : a;
    const auto results = call<std::vector<Tensor>>("aten::linalg_lu_factor_ex", to(matrices, double_precision(dtype)));
    lu = results[0];
    pivots = results[1];
    const Tensor diagonal = call("aten::diagonal", lu, 0, -2, -1);
    factors = where(eq(pivots, arange(a.size(-1)) + 1), diagonal, -diagonal);
  }

  Tensor value() const { return to(call("aten::prod", factors, -1), dtype); }
  Tensor sign() const { return to(call("aten::prod", call("aten::sgn", factors), -1), dtype); }
  Tensor log_magnitude() const { return to(sum(log(abs(factors)), {-1}), real_dtype(dtype)); }

  DType dtype;
  Tensor lu;
  Tensor pivots;
  Tensor factors;  ///< The diagonal of U, negated where rows were swapped.
};

/// The inverse of `x` as a matrix whose rows are its first `split` dimensions.
Tensor invert_tensor(const Tensor& x, int64_t split) {
  check(split > 0 && split <= x.dim(), "ind is {}, but the input {} has {} dimensions", split, x.sizes(), x.dim());
  const Dims rows = x.sizes().slice(0, split);
  const Dims columns = x.sizes().slice(split);
  return reshape(call("aten::linalg_inv", reshape(x, {rows.product(), columns.product()})), columns + rows);
}

Tensor solve_tensor(const Tensor& given, const Tensor& b, const std::optional<Dims>& moved) {
  check(b.dim() <= given.dim() && (!moved || moved->size() <= given.dim()),
        "the input {} has too few dimensions for the right-hand side {}, or to move", given.sizes(), b.sizes());
  const Tensor a =
      moved ? call("aten::movedim", given, *moved, Dims::range(given.dim()).slice(given.dim() - moved->size())) : given;
  const Dims unknowns = a.sizes().slice(b.dim());
  return reshape(call("aten::linalg_solve", reshape(a, {b.numel(), unknowns.product()}), flatten(b)), unknowns);
}

void check_infos(const Tensor& infos, const std::string& name, Unused) {
  for (const int64_t info : infos.to_vector<int64_t>())
    check(info == 0, "{} failed at step {} of a factorisation", name, info);
}

}  // namespace

[[gnu::cold]] Value solve_systems(const Tensor& a, const Tensor& b, bool left, bool check_errors, Structure structure) {
  require_square(a);
  require_same_dtype(a, b, "right-hand side");
  const bool vectors = b.dim() == 1 || b.sizes() == a.sizes().slice(0, a.dim() - 1);
  check(b.dim() > 0 && (left || !vectors), "the right-hand side {} must hold matrices", b.sizes());
  const Tensor sides = vectors ? unsqueeze(b, -1) : left ? b : transposed(b);
  const Dims batch = broadcast_sizes(batch_of(a), batch_of(sides));
  const Tensor matrices = left ? a : transposed(a);
  const Structure mirrored = structure == Structure::Lower ? Structure::Upper : Structure::Lower;
  const auto known = static_cast<int64_t>(left || structure == Structure::General ? structure : mirrored);
  const auto shaped = [&](const Tensor& x) { return vectors ? squeeze(x, -1) : left ? x : transposed(x); };
  if (batch_of(a).product() == 1 && batch.product() > 1 && sides.size(-2) == a.size(-1) && sides.numel() > 0) {
    // One factorisation serves the whole batch, whose right-hand sides are laid side by side.
    const Tensor columns = transposed(expand(sides, batch + sides.sizes().slice(sides.dim() - 2)));
    const auto one = call<std::vector<Tensor>>("rush::solve", reshape(matrices, a.sizes().slice(a.dim() - 2)),
                                               transposed(flatten(columns, 0, -2)), check_errors, known);
    return Tuple{shaped(transposed(reshape(transposed(one[0]), columns.sizes()))), reshape(one[1], batch_of(a))};
  }
  const auto results = call<std::vector<Tensor>>("rush::solve", expand(matrices, batch + a.sizes().slice(a.dim() - 2)),
                                                 sides, check_errors, known);
  // Where `b` has the larger batch, the infos come from a second pass with nothing to solve for.
  const Value info = batch == batch_of(a)
                         ? Value(results[1])
                         : call<Value>("rush::solve", matrices, zeros({a.size(-1), 0}), false, known)[1];
  return Tuple{shaped(results[0]), info};
}

void define_solvers(Definitions& ops) {
  ops.primitive("rush::solve(Tensor A, Tensor B, bool check_errors, int structure=0) -> (Tensor result, Tensor info)",
                prepare_solve);
  ops.primitive("rush::cholesky(Tensor A, bool check_errors) -> (Tensor L, Tensor info)", prepare_cholesky);
  ops.effect("aten::_linalg_check_errors(Tensor info, str api_name, *, bool is_matrix) -> ()", check_infos);

  ops.composite(
      "aten::linalg_solve_ex(Tensor A, Tensor B, *, bool left=True, bool check_errors=False) -> (Tensor result, Tensor "
      "info)",
      solve);
  ops.composite("aten::linalg_solve(Tensor A, Tensor B, *, bool left=True) -> Tensor",
                [](const Tensor& a, const Tensor& b, bool left) -> Value { return solve(a, b, left, true)[0]; });

  const auto inverse = [](const Tensor& a) -> Value { return invert(a, true)[0]; };
  ops.composite("aten::linalg_inv_ex(Tensor A, *, bool check_errors=False) -> (Tensor inverse, Tensor info)", invert);
  ops.composite("aten::linalg_inv(Tensor A) -> Tensor", inverse);
  ops.composite("aten::inverse(Tensor self) -> Tensor", inverse);
  ops.composite("aten::linalg_tensorinv(Tensor self, int ind=2) -> Tensor", invert_tensor);
  ops.composite("aten::linalg_tensorsolve(Tensor self, Tensor other, int[]? dims=None) -> Tensor", solve_tensor);

  ops.composite(
      "aten::linalg_cholesky_ex(Tensor self, *, bool upper=False, bool check_errors=False) -> (Tensor L, Tensor info)",
      cholesky);
  ops.composite("aten::linalg_cholesky(Tensor self, bool upper=False) -> Tensor",
                [](const Tensor& a, bool upper) -> Value {
                  return call<Value>("aten::linalg_cholesky_ex", a, kw("upper", upper), kw("check_errors", true))[0];
                });
  ops.alias("aten::cholesky", "aten::linalg_cholesky");

  const auto det = [](const Tensor& a) { return Determinant(a).value(); };
  ops.composite("aten::linalg_det(Tensor A) -> Tensor", det);
  ops.composite("aten::det(Tensor self) -> Tensor", det);
  ops.composite("aten::_linalg_det(Tensor A) -> (Tensor result, Tensor LU, Tensor pivots)", [](const Tensor& a) {
    const Determinant determinant(a);
    return Tuple{determinant.value(), to(determinant.lu, a.dtype()), determinant.pivots};
  });
  const auto slogdet = [](const Tensor& a) {
    const Determinant determinant(a);
    return Tuple{determinant.sign(), determinant.log_magnitude()};
  };
  ops.composite("aten::linalg_slogdet(Tensor A) -> (Tensor sign, Tensor logabsdet)", slogdet);
  ops.composite("aten::slogdet(Tensor self) -> (Tensor sign, Tensor logabsdet)", slogdet);
  ops.composite("aten::_linalg_slogdet(Tensor A) -> (Tensor sign, Tensor logabsdet, Tensor LU, Tensor pivots)",
                [](const Tensor& a) {
                  const Determinant determinant(a);
                  return Tuple{determinant.sign(), determinant.log_magnitude(), to(determinant.lu, a.dtype()),
                               determinant.pivots};
                });
  ops.composite("aten::logdet(Tensor self) -> Tensor", [](const Tensor& a) {
    const Determinant determinant(a);
    return determinant.log_magnitude() + log(determinant.sign());
  });
  ops.composite(
      "aten::_linalg_solve_ex(Tensor A, Tensor B, *, bool left=True, bool check_errors=False) -> (Tensor result, "
      "Tensor LU, Tensor pivots, Tensor info)",
      [](const Tensor& a, const Tensor& b, bool left, bool check_errors) {
        const Value solved = solve(a, b, left, check_errors);
        const auto factors = call<Value>("aten::linalg_lu_factor_ex", a);
        return Tuple{solved[0], factors[0], factors[1], solved[1]};
      });
}

}  // namespace rush::ops
