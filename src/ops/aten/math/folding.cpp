#include "ops/aten/math/folding.h"

#include <algorithm>
#include <utility>

#include "base/check.h"
#include "core/layout.h"

namespace rush::ops {

Folding::Folding(const Tensor& x, const Reduction& reduction, bool in_order) : result_sizes_(reduction.result_sizes) {
  Dims outer;
  Dims reduced;
  Dims inner;
  for (const int64_t d : memory_order(x.type())) {
    if (x.size(d) == 1) {
      outer.push_back(d);
    } else if (reduction.dims.contains(d)) {
      reduced.push_back(d);
      outer = outer + std::exchange(inner, {});
    } else {
      inner.push_back(d);
    }
  }
  if (in_order) std::ranges::sort(reduced);
  shape.length = reduction.length;
  for (const int64_t d : outer) shape.outer = checked_mul(shape.outer, x.size(d));
  for (const int64_t d : inner) shape.inner = checked_mul(shape.inner, x.size(d));
  const Dims order = outer + reduced + inner;
  strides_ = dense_strides(x.sizes(), order);

  const Dims present = result_sizes_.size() == x.dim() ? Dims::range(x.dim()) : reduction.kept;
  Dims result_order;
  for (const int64_t d : order) {
    if (present.contains(d)) result_order.push_back(std::ranges::find(present, d) - present.begin());
  }
  result_strides_ = dense_strides(result_sizes_, result_order);
}

Operand Folding::output(Step& step, DType dtype, DType as) const {
  return step.output(TensorType::contiguous(dtype, result_sizes_), {as, result_sizes_, result_strides_});
}

}  // namespace rush::ops
