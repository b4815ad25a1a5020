#include "ops/aten/math/reduction.h"

#include "base/check.h"
#include "core/format.h"
#include "core/layout.h"

namespace rush::ops {

Reduction::Reduction(const Tensor& x, const Dims& requested, bool keepdim) {
  Dims chosen;
  for (const int64_t dim : requested) {
    check(!chosen.contains(wrap_dim(dim, x.dim())), "{} names a dimension twice", requested);
    chosen.push_back(wrap_dim(dim, x.dim()));
  }
  for (int64_t d = 0; d < x.dim(); ++d) {
    const bool reduced = chosen.empty() || chosen.contains(d);
    (reduced ? dims : kept).push_back(d);
    int64_t& count = reduced ? length : rows;
    count = checked_mul(count, x.size(d));
    if (keepdim || !reduced) result_sizes.push_back(reduced ? 1 : x.size(d));
  }
}

TensorType Reduction::layout(const Tensor& x, DType dtype) const {
  return {dtype, x.sizes(), dense_strides(x.sizes(), kept + dims)};
}

}  // namespace rush::ops
