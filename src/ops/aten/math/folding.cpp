#include "ops/aten/math/folding.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/check.h"
#include "base/integers.h"
#include "base/parallel.h"
#include "core/copy.h"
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

void fold_integers(Step& step, const Tensor& x, const Folding& folding, kernels::IntegerFunction function) {
  const DType dtype = function == kernels::IntegerFunction::Add ? DType::Int64 : x.dtype();
  const Operand in = folding.input(step, x, dtype);
  const int64_t width = size_of(dtype);
  const kernels::FoldShape shape = folding.shape;
  if (shape.inner == 1 || shape.length == 0) {
    const Operand out = folding.output(step, x.dtype(), DType::Int64);
    return step.run([=, fold = integer_fold(function, element_of(dtype))](const Memory& m) {
      parallel_each(shape.outer * shape.inner, shape.length, [&](int64_t line) {
        m.get<int64_t>(out)[line] =
            shape.length == 0 ? 0 : fold(m.get<std::byte>(in) + line * shape.length * width, shape.length);
      });
    });
  }
  const Operand out = folding.output(step, x.dtype(), dtype);
  step.run([=, combine = integer_kernel(function, element_of(dtype))](const Memory& m) {
    const int64_t most = 8192 / width;  // The results so far stay in the first-level cache.
    const int64_t blocks = ceil_div(shape.inner, most);
    parallel_each(shape.outer * blocks, shape.length * std::min(shape.inner, most), [&](int64_t task) {
      const int64_t column = task % blocks * most;
      const int64_t count = std::min(most, shape.inner - column);
      const std::byte* first = m.get<std::byte>(in) + (task / blocks * shape.length * shape.inner + column) * width;
      std::byte* results = m.get<std::byte>(out) + (task / blocks * shape.inner + column) * width;
      std::memcpy(results, first, count * width);
      for (int64_t row = 1; row < shape.length; ++row)
        combine({results}, {first + row * shape.inner * width}, results, count);
    });
  });
}

}  // namespace rush::ops
