#pragma once

#include "ops/dispatch/compute.h"
#include "ops/dispatch/step.h"
#include "rushlight/ops/functions.h"

namespace rush::ops {

/// An operand that holds one matrix or vector for each member of a batch.
struct Batched {
  Operand operand;
  int64_t stride = 0;

  template <typename T>
  T* get(const Memory& m, int64_t member) const {
    return m.get<T>(operand) + member * stride;
  }
};

/// Declares the operands of a step that factorises a batch of matrices. Whatever their dtype, the kernel sees them in
/// double precision and column-major, which is also how PyTorch lays out such results.
class MatrixBatch {
 public:
  /// `x` gives the dtype, and the batch's sizes, which are broadcast with `others`.
  MatrixBatch(Step& step, const Tensor& x, const Dims& others = {});

  Batched input(const Tensor& x) const;
  /// The same, but row-major. A lone matrix isn't repeated for each member, and has the stride 0.
  Batched input_by_rows(const Tensor& x) const;
  /// An int32 operand with `length` entries for each member.
  Batched pivots(const Tensor& x, int64_t length) const;

  /// Results, of the batch's dtype unless another is given.
  Batched matrices(int64_t rows, int64_t columns, std::optional<DType> dtype = {}) const;
  Batched vectors(int64_t length, std::optional<DType> dtype = {}) const;
  /// An int32 result with `sizes` for each member.
  Batched integers(const Dims& sizes) const;

  int64_t size() const { return batch_.product(); }

  /// Hands over the kernel, which is called for each member.
  void run(std::function<void(const Memory&, int64_t member)> kernel) const;

 private:
  TensorType layout(DType dtype, int64_t rows, int64_t columns) const;

  Step& step_;
  DType dtype_;
  Dims batch_;
  int64_t cost_;
};

/// float64 or complex128.
DType double_precision(DType dtype);

/// Calls `visitor.operator()<T>()` with the type in which kernels see the elements of `x`.
template <typename Visitor>
void visit_field(const Tensor& x, const Visitor& visitor) {
  Types<double, Complex>::visit(double_precision(x.dtype()), visitor);
}

/// The conjugate transpose of each matrix.
Tensor adjoint(const Tensor& matrices);
inline Tensor transposed(const Tensor& matrices) { return transpose(matrices, -2, -1); }
inline Dims batch_of(const Tensor& matrices) { return matrices.sizes().slice(0, matrices.dim() - 2); }

/// These throw unless `x` is a floating-point or complex matrix, or a batch of them.
void require_matrices(const Tensor& x);
void require_square(const Tensor& x);

}  // namespace rush::ops
