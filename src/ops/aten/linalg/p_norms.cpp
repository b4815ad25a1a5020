#include "kernels/elementary.h"
#include "ops/aten/linalg/matrix_batch.h"
#include "ops/aten/math/folding.h"
#include "ops/aten/math/folds.h"
#include "ops/dispatch/define.h"

namespace rush::ops {
namespace {

using MaybeDims = std::optional<Dims>;
using MaybeDType = std::optional<DType>;

void prepare_norm(Step& step, const Tensor& x, double p, const Dims& dims, bool keepdim) {
  const Reduction reduction(x, dims, keepdim);
  check(reduction.length > 0 || (p >= 0 && p < kInfinity),
        "the norm of order {} needs elements, but {} has none along the dimensions {}", p, x.sizes(), reduction.dims);
  Floats::visit(x.dtype(), [&]<typename T>() {
    if (p == 1 || p == 2) {
      return fold_lines<T>(step, x, Folding(x, reduction), [p](const kernels::Lines<T>& lines, double* norms) {
        lines.fold(p == 1 ? kernels::Fold::Magnitudes : kernels::Fold::Squares, norms);
        if (p == 2)
          kernels::elementary(
              kernels::Elementary::Sqrt, [](double a) { return std::sqrt(a); }, norms, norms, lines.count);
      });
    }
    fold_rows<T>(step, x, reduction, [p](const T* values, int64_t length) {
      return p_norm(p, length, [&](int64_t i) { return values[i]; });
    });
  });
}

Tensor inexact_input(const Tensor& x, MaybeDType dtype) {
  require_inexact(x);
  return to(x, dtype.value_or(x.dtype()));
}

Tensor vector_norm(const Tensor& input, double p, const MaybeDims& dims, bool keepdim, MaybeDType dtype) {
  const Tensor x = inexact_input(input, dtype);
  return call("rush::norm", is_complex(x.dtype()) ? abs(x) : x, p, dims.value_or(Dims()), keepdim);
}

Tensor matrix_norm(const Tensor& input, const Value& order, const Dims& dims, bool keepdim, MaybeDType dtype) {
  const Tensor x = inexact_input(input, dtype);
  check(x.dim() >= 2 && dims.size() == 2, "a matrix norm takes two dimensions of {}, but got {}", x.sizes(), dims);
  if (equal(order, "fro")) return vector_norm(x, 2, dims, keepdim, {});
  const Tensor matrices = call("aten::movedim", x, dims, Dims{-2, -1});
  const Dims sizes = Reduction(x, dims, keepdim).result_sizes;
  if (equal(order, "nuc")) return view(sum(call("aten::linalg_svdvals", matrices), {-1}), sizes);

  const double p = order.is_string() ? 0 : order.to_float();
  if (std::abs(p) != 1 && std::abs(p) != 2 && !std::isinf(p)) fail("there is no matrix norm of order {}", repr(order));
  // The rest are the largest or the smallest of the singular values, the rows' sums or the columns' sums.
  const Tensor candidates = std::abs(p) == 2 ? call("aten::linalg_svdvals", matrices)
                                             : vector_norm(matrices, 1, Dims{std::isinf(p) ? -1 : -2}, false, {});
  if (p > 0 && candidates.size(-1) == 0) return zeros(sizes, candidates.dtype());
  return view(call(p > 0 ? "aten::amax" : "aten::amin", candidates, -1), sizes);
}

Tensor any_norm(const Tensor& x, const Value& order, const MaybeDims& dims, bool keepdim, MaybeDType dtype) {
  if (order.is_none()) return vector_norm(x, 2, dims, keepdim, dtype);
  const Dims chosen = dims.value_or(Dims::range(x.dim()));
  check(chosen.size() == 1 || chosen.size() == 2, "a norm with an order takes one or two dimensions, but got {}",
        chosen);
  if (chosen.size() == 2 || order.is_string()) return matrix_norm(x, order, chosen, keepdim, dtype);
  return vector_norm(x, order.to_float(), chosen, keepdim, dtype);
}

Tensor condition_number(const Tensor& a, const Value& order) {
  require_matrices(a);
  const double p = order.is_none() ? 2 : order.is_string() ? 0 : order.to_float();
  if (std::abs(p) != 2) {
    require_square(a);
    const Tensor inverse = call<Value>("aten::linalg_inv_ex", a)[0].tensor();
    const Tensor product =
        matrix_norm(a, order, {-2, -1}, false, {}) * matrix_norm(inverse, order, {-2, -1}, false, {});
    return where(ne(product, product), kInfinity, product);
  }
  const Tensor values = call("aten::linalg_svdvals", a);
  if (values.size(-1) == 0) return sum(values, {-1});
  return select(values, -1, p > 0 ? 0 : -1) / select(values, -1, p > 0 ? -1 : 0);
}

/// Shrinks each slice along `dim` whose norm is above `most`.
Tensor renorm(const Tensor& x, double p, int64_t dim, double most) {
  check(x.dim() >= 2 && p > 0 && most >= 0,
        "the input {} needs 2 dimensions, p = {} must be positive and maxnorm = {} not negative", x.sizes(), p, most);
  Dims others = Dims::range(x.dim());
  others.erase(wrap_dim(dim, x.dim()));
  const Tensor norms = vector_norm(x, p, others, true, {});
  return x * where(gt(norms, most), most / (norms + 1e-7), 1);
}

}  // namespace

void define_p_norms(Definitions& ops) {
  ops.primitive("rush::norm(Tensor self, float p, int[] dims, bool keepdim) -> Tensor", prepare_norm);
  ops.composite(
      "aten::linalg_vector_norm(Tensor self, Scalar ord=2, int[1]? dim=None, bool keepdim=False, *, ScalarType? "
      "dtype=None) -> Tensor",
      vector_norm);
  ops.composite(
      "aten::linalg_matrix_norm(Tensor self, Scalar|str ord='fro', int[] dim=[-2, -1], bool keepdim=False, *, "
      "ScalarType? dtype=None) -> Tensor",
      matrix_norm);
  ops.composite(
      "aten::linalg_norm(Tensor self, Scalar?|str ord=None, int[1]? dim=None, bool keepdim=False, *, ScalarType? "
      "dtype=None) -> Tensor",
      any_norm);
  ops.composite("aten::linalg_cond(Tensor self, Scalar?|str p=None) -> Tensor", condition_number);

  ops.composite(
      "aten::norm(Tensor self, Scalar? p=2, int[1] dim=[], bool keepdim=False, *, ScalarType? dtype=None) -> Tensor",
      [](const Tensor& x, std::optional<double> p, const Dims& dims, bool keepdim, MaybeDType dtype) {
        return vector_norm(to(x, dtype.value_or(x.dtype())), p.value_or(2), dims, keepdim, {});
      });
  ops.composite("aten::frobenius_norm(Tensor self, int[1] dim=[], bool keepdim=False) -> Tensor",
                [](const Tensor& x, const Dims& dims, bool keepdim) { return vector_norm(x, 2, dims, keepdim, {}); });
  ops.composite("aten::nuclear_norm(Tensor self, bool keepdim=False) -> Tensor",
                [](const Tensor& x, bool keepdim) { return matrix_norm(x, "nuc", Dims::range(x.dim()), keepdim, {}); });
  ops.composite(
      "aten::nuclear_norm.dim(Tensor self, int[2] dim, bool keepdim=False) -> Tensor",
      [](const Tensor& x, const Dims& dims, bool keepdim) { return matrix_norm(x, "nuc", dims, keepdim, {}); });
  ops.composite("aten::renorm(Tensor self, Scalar p, int dim, Scalar maxnorm) -> Tensor", renorm);
}

}  // namespace rush::ops
