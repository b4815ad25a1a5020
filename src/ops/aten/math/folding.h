#pragma once

#include "base/blocks.h"
#include "kernels/folds.h"
#include "ops/aten/math/reduction.h"

namespace rush::ops {

/// A reduction as the vector kernels take it, in the layout that is nearest to that of its input. There is no copy
/// unless the input has gaps, or kept dimensions lie between reduced ones.
class Folding {
 public:
  /// With `in_order`, a line's values come in row-major order.
  Folding(const Tensor& x, const Reduction& reduction, bool in_order = false);

  Operand input(Step& step, const Tensor& x, DType as) const { return step.input(x, layout(x, as)); }
  /// The layout in which the kernels see a tensor of the input's shape.
  TensorType layout(const Tensor& x, DType as) const { return {as, x.sizes(), strides_}; }
  /// The next result, which the kernel writes by the numbers of the lines.
  Operand output(Step& step, DType dtype, DType as) const;

  /// Prepares `body(memory, lines)` for all the lines of the operand.
  template <typename T, typename Body>
  void run(Step& step, Operand in, const Body& body) const {
    step.run([=, shape = shape](const Memory& m) {
      kernels::for_each_lines<T>(shape, m.get<T>(in), [&](const kernels::Lines<T>& lines) { body(m, lines); });
    });
  }

  kernels::FoldShape shape{1, 1, 1};

 private:
  Dims strides_;
  Dims result_sizes_;
  Dims result_strides_;
};

/// Prepares a fold of integers or bools that `kernels::integer_fold` has. Its lines may be empty only for a sum.
void fold_integers(Step& step, const Tensor& x, const Folding& folding, kernels::IntegerFunction function);

/// Prepares one result of the dtype of `x`, which is computed as `T`. `fold(lines, results)` writes it in float64.
template <typename T, typename Fold>
void fold_lines(Step& step, const Tensor& x, const Folding& folding, const Fold& fold) {
  const Operand in = folding.input(step, x, dtype_of<T>());
  const Operand out = folding.output(step, x.dtype(), dtype_of<T>());
  folding.run<T>(step, in, [=](const Memory& m, const kernels::Lines<T>& lines) {
    double results[kernels::Lines<T>::kMost];
    fold(lines, results);
    T* y = m.get<T>(out);
    if (lines.number_step == 1)
      return fill_in_blocks(y + lines.first_number, lines.count,
                            [&](int64_t i, int64_t j) { return static_cast<T>(results[i + j]); });
    for (int64_t i = 0; i < lines.count; ++i) y[lines.number(i)] = static_cast<T>(results[i]);
  });
}

}  // namespace rush::ops
