#include "ops/aten/linalg/matrix_batch.h"

#include "base/check.h"
#include "base/parallel.h"
#include "core/format.h"
#include "core/layout.h"
#include "ops/dispatch/dispatch.h"
#include "ops/dispatch/promotion.h"

namespace rush::ops {

MatrixBatch::MatrixBatch(Step& step, const Tensor& x, const Dims& others) : step_(step), dtype_(x.dtype()) {
  require_matrices(x);
  batch_ = broadcast_sizes(batch_of(x), others);
  cost_ = Dims{x.size(-2), x.size(-1), x.size(-1)}.product();
}

TensorType MatrixBatch::layout(DType dtype, int64_t rows, int64_t columns) const {
  const int64_t rank = batch_.size();
  const Dims sizes = batch_ + Dims{rows, columns};
  return {dtype, sizes, dense_strides(sizes, Dims::range(rank) + Dims{rank + 1, rank})};
}

Batched MatrixBatch::input(const Tensor& x) const {
  return {step_.input(x, layout(double_precision(dtype_), x.size(-2), x.size(-1))), x.size(-2) * x.size(-1)};
}

Batched MatrixBatch::input_by_rows(const Tensor& x) const {
  const DType dtype = double_precision(dtype_);
  if (x.dim() == 2) return {step_.input(x, dtype), 0};
  const Dims matrix = x.sizes().slice(x.dim() - 2);
  return {step_.input(x, TensorType::contiguous(dtype, batch_ + matrix)), matrix.product()};
}

Batched MatrixBatch::pivots(const Tensor& x, int64_t length) const {
  check(!is_floating(x.dtype()) && x.dim() > 0 && x.size(-1) == length,
        "the pivots must be {} integers for each matrix, but they are {}", length, x.type());
  return {step_.input(x, TensorType::contiguous(DType::Int32, batch_ + Dims{length})), length};
}

Batched MatrixBatch::matrices(int64_t rows, int64_t columns, std::optional<DType> dtype) const {
  const DType own = dtype.value_or(dtype_);
  return {step_.output(layout(own, rows, columns), layout(double_precision(own), rows, columns)), rows * columns};
}

Batched MatrixBatch::vectors(int64_t length, std::optional<DType> dtype) const {
  const DType own = dtype.value_or(dtype_);
  return {step_.output(own, batch_ + Dims{length}, double_precision(own)), length};
}

Batched MatrixBatch::integers(const Dims& sizes) const {
  return {step_.output(DType::Int32, batch_ + sizes), sizes.product()};
}

void MatrixBatch::run(std::function<void(const Memory&, int64_t)> kernel) const {
  step_.run([kernel = std::move(kernel), count = batch_.product(), cost = cost_](const Memory& m) {
    parallel_each(count, cost, [&](int64_t member) { kernel(m, member); });
  });
}

DType double_precision(DType dtype) { return promote(dtype, DType::Float64); }

Tensor adjoint(const Tensor& matrices) { return call("aten::mH", matrices); }

void require_matrices(const Tensor& x) {
  check(x.dim() >= 2 && inexact(x.dtype()) == x.dtype(),
        "the input must hold floating-point or complex matrices, but it is {}", x.type());
}

void require_square(const Tensor& x) {
  require_matrices(x);
  check(x.size(-2) == x.size(-1), "the input {} must hold square matrices", x.sizes());
}

}  // namespace rush::ops
