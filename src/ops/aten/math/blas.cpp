// The products of vectors and matrices that BLAS and NumPy name.

#include "ops/dispatch/define.h"

namespace rush::ops {
namespace {

using MaybeDType = std::optional<DType>;

void require_ranks(const Tensor& a, int64_t a_rank, const Tensor& b, int64_t b_rank) {
  check(a.dim() == a_rank && b.dim() == b_rank, "the operands must have {} and {} dimensions, but they are {} and {}",
        a_rank, b_rank, a.sizes(), b.sizes());
}

Tensor converted(const Tensor& x, MaybeDType dtype) { return dtype ? to(x, *dtype) : x; }

Tensor mm(const Tensor& a, const Tensor& b, MaybeDType dtype) {
  require_ranks(a, 2, b, 2);
  return matmul(converted(a, dtype), converted(b, dtype));
}

Tensor bmm(const Tensor& a, const Tensor& b, MaybeDType dtype) {
  require_ranks(a, 3, b, 3);
  check(a.size(0) == b.size(0), "the batches {} and {} differ in size", a.sizes(), b.sizes());
  return matmul(converted(a, dtype), converted(b, dtype));
}

Tensor mv(const Tensor& matrix, const Tensor& vector) {
  require_ranks(matrix, 2, vector, 1);
  return matmul(matrix, vector);
}

/// A sum is quicker than a matrix product with one row and one column, and more precise.
Tensor dot(const Tensor& a, const Tensor& b) {
  require_ranks(a, 1, b, 1);
  check(a.numel() == b.numel(), "the vectors have {} and {} elements", a.numel(), b.numel());
  require_same_dtype(a, b, "other operand");
  return to(sum(to(a, compute_dtype(a.dtype())) * b), a.dtype());
}

Tensor outer(const Tensor& a, const Tensor& b) {
  require_ranks(a, 1, b, 1);
  return unsqueeze(a, 1) * b;
}

/// `beta * self + alpha * product`. As in BLAS, a `beta` of 0 hides even the NaNs in `self`.
Tensor accumulate(const Tensor& self, const Tensor& product, const Value& beta, const Value& alpha) {
  require_same_dtype(product, self, "tensor to add");
  const auto scaled = [](const Tensor& x, const Value& factor) {
    if (equal(factor, 1)) return x;
    return x * (compute_dtype(x.dtype()) == DType::Int64 ? Value(scalar_tensor(factor, x.dtype())) : factor);
  };
  if (equal(beta, 0)) return scaled(product, alpha);
  return scaled(product, alpha) + expand(scaled(self, beta), product.sizes());
}

Tensor addmm(const Tensor& self, const Tensor& a, const Tensor& b, MaybeDType dtype, const Value& beta,
             const Value& alpha) {
  require_ranks(a, 2, b, 2);
  const bool is_bias = self.sizes() == Dims{b.size(1)} || self.sizes() == Dims{1, b.size(1)};
  if (is_bias && !dtype && equal(beta, 1) && equal(alpha, 1)) return linear(a, transpose(b, 0, 1), flatten(self));
  return accumulate(converted(self, dtype), mm(a, b, dtype), beta, alpha);
}

Tensor cross_along(const Tensor& a, const Tensor& b, int64_t dim) {
  check(a.dim() == b.dim() && a.size(dim) == 3 && b.size(dim) == 3,
        "the operands {} and {} must have one rank, and 3 elements along dimension {}", a.sizes(), b.sizes(), dim);
  require_same_dtype(a, b, "other operand");
  const auto minor = [&](int64_t i, int64_t j) {
    return select(a, dim, i) * select(b, dim, j) - select(a, dim, j) * select(b, dim, i);
  };
  return stack({minor(1, 2), minor(2, 0), minor(0, 1)}, dim);
}

Tensor cross(const Tensor& a, const Tensor& b, std::optional<int64_t> dim) {
  check(dim || a.sizes().contains(3), "the input {} has no dimension of size 3", a.sizes());
  int64_t first = 0;
  while (!dim && a.size(first) != 3) ++first;
  return cross_along(a, b, dim.value_or(first));
}

/// Unlike in the other products that add, the operands are promoted, and may be bools.
Tensor addr(const Tensor& self, const Tensor& a, const Tensor& b, const Value& beta, const Value& alpha) {
  const DType common = result_type({self, a, b});
  return accumulate(to(self, common), outer(to(a, common), b), beta, alpha);
}

Tensor inner_product(const Tensor& a, const Tensor& b) {
  if (a.dim() == 0 || b.dim() == 0) return a * b;
  check(a.size(-1) == b.size(-1), "the last dimensions of {} and {} differ", a.sizes(), b.sizes());
  return call("aten::tensordot", a, b, Dims{-1}, Dims{-1});
}

Tensor kronecker_product(const Tensor& a, const Tensor& b) {
  const auto size = [](const Tensor& x, int64_t d) { return -d <= x.dim() ? x.size(d) : 1; };
  Dims outer_sizes;
  Dims inner_sizes;
  Dims sizes;
  for (int64_t d = -std::max(a.dim(), b.dim()); d < 0; ++d) {
    outer_sizes = std::move(outer_sizes) + Dims{size(a, d), 1};
    inner_sizes = std::move(inner_sizes) + Dims{1, size(b, d)};
    sizes.push_back(checked_mul(size(a, d), size(b, d)));
  }
  return reshape(view(a, outer_sizes) * view(b, inner_sizes), sizes);
}

Tensor chained_product(const std::vector<Tensor>& factors) {
  check(!factors.empty(), "there are no matrices to multiply");
  Tensor product = factors.size() == 1 ? clone(factors[0]) : factors[0];
  for (size_t i = 1; i < factors.size(); ++i) product = matmul(product, factors[i]);
  return product;
}

}  // namespace

void define_blas(Definitions& ops) {
  ops.composite("aten::mm(Tensor self, Tensor mat2, ScalarType? out_dtype=None) -> Tensor", mm);
  ops.composite("aten::bmm(Tensor self, Tensor mat2, ScalarType? out_dtype=None) -> Tensor", bmm);
  ops.composite("aten::mv(Tensor self, Tensor vec) -> Tensor", mv);
  ops.composite("aten::dot(Tensor self, Tensor tensor) -> Tensor", dot);
  ops.composite("aten::outer(Tensor self, Tensor vec2) -> Tensor", outer);
  ops.alias("aten::ger", "aten::outer");
  ops.composite("aten::cross(Tensor self, Tensor other, int? dim=None) -> Tensor", cross);
  ops.composite("aten::linalg_cross(Tensor self, Tensor other, *, int dim=-1) -> Tensor", cross_along);

  ops.composite(
      "aten::addmm(Tensor self, Tensor mat1, Tensor mat2, ScalarType? out_dtype=None, *, Scalar beta=1, Scalar "
      "alpha=1) -> Tensor",
      addmm);
  ops.composite(
      "aten::baddbmm(Tensor self, Tensor batch1, Tensor batch2, ScalarType? out_dtype=None, *, Scalar beta=1, Scalar "
      "alpha=1) -> Tensor",
      [](const Tensor& self, const Tensor& a, const Tensor& b, MaybeDType dtype, const Value& beta,
         const Value& alpha) { return accumulate(converted(self, dtype), bmm(a, b, dtype), beta, alpha); });
  ops.composite("aten::addmv(Tensor self, Tensor mat, Tensor vec, *, Scalar beta=1, Scalar alpha=1) -> Tensor",
                [](const Tensor& self, const Tensor& matrix, const Tensor& vector, const Value& beta,
                   const Value& alpha) { return accumulate(self, mv(matrix, vector), beta, alpha); });
  ops.composite("aten::addbmm(Tensor self, Tensor batch1, Tensor batch2, *, Scalar beta=1, Scalar alpha=1) -> Tensor",
                [](const Tensor& self, const Tensor& a, const Tensor& b, const Value& beta, const Value& alpha) {
                  return accumulate(self, to(sum(bmm(a, b, {}), {0}), a.dtype()), beta, alpha);
                });
  ops.composite("aten::addr(Tensor self, Tensor vec1, Tensor vec2, *, Scalar beta=1, Scalar alpha=1) -> Tensor", addr);

  ops.composite("aten::vdot(Tensor self, Tensor other) -> Tensor",
                [](const Tensor& a, const Tensor& b) { return dot(call("aten::conj", a), b); });
  ops.composite("aten::linalg_vecdot(Tensor x, Tensor y, *, int dim=-1) -> Tensor",
                [](const Tensor& a, const Tensor& b, int64_t dim) { return sum(call("aten::conj", a) * b, {dim}); });
  ops.composite("aten::inner(Tensor self, Tensor other) -> Tensor", inner_product);
  ops.composite("aten::kron(Tensor self, Tensor other) -> Tensor", kronecker_product);
  ops.composite("aten::linalg_matmul(Tensor self, Tensor other) -> Tensor", matmul);
  ops.composite("aten::linalg_multi_dot(Tensor[] tensors) -> Tensor", chained_product);
  ops.composite("aten::chain_matmul(Tensor[] matrices) -> Tensor", chained_product);
}

}  // namespace rush::ops
