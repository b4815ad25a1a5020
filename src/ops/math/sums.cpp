#include "base/parallel.h"
#include "kernels/pooling.h"
#include "kernels/rows.h"
#include "ops/compute.h"
#include "ops/define.h"
#include "ops/math/reduction.h"

namespace rush::ops {
namespace {

/// Sums of a channels-last image over its positions, which would otherwise be transposed first.
bool prepare_column_sums(Step& step, const Tensor& x, const Reduction& reduction, bool average) {
  if (x.dtype() != DType::Float32 || x.dim() < 3 || x.numel() == 0 || x.size(1) == 1 ||
      reduction.dims != Dims::range(x.dim()).slice(2) || !lies_as(x.type(), channels_last_strides(x.sizes()))) {
    return false;
  }
  const Operand in = step.input(x, x.type());
  const Operand out = step.output(DType::Float32, reduction.result_sizes);
  const int64_t width = x.size(-1);
  const int64_t height = reduction.length / width;
  step.run([=, batch = x.size(0), channels = x.size(1)](const Memory& m) {
    const kernels::PoolSpan rows[] = {{0, height, average ? height : 1}};
    const kernels::PoolSpan columns[] = {{0, width, average ? width : 1}};
    kernels::average_pool({batch, channels, height, width, rows, columns}, m.get<float>(in), m.get<float>(out));
  });
  return true;
}

template <typename T>
void sum_rows(const T* x, T* y, int64_t rows, int64_t length, bool average) {
  if constexpr (std::is_same_v<T, float>) {
    if (length > 0) return kernels::sum_rows(x, y, rows, length, average ? 1.0F / length : 1);
  }
  using Sum = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
  parallel_for(rows, length, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      Sum total{};
      for (int64_t i = 0; i < length; ++i) total += x[row * length + i];
      if constexpr (!std::is_integral_v<T>) total /= average ? length : 1.0;
      y[row] = total;
    }
  });
}

void prepare_sum(Step& step, const Tensor& x, const Dims& dims, bool keepdim, bool average) {
  const Reduction reduction(x, dims, keepdim);
  if (prepare_column_sums(step, x, reduction, average)) return;
  Numbers::visit(x.dtype(), [&]<typename T>() {
    const Operand in = reduction.input(step, x, dtype_of<T>());
    const Operand out = step.output(x.dtype(), reduction.result_sizes, dtype_of<T>());
    step.run([=, rows = reduction.rows, length = reduction.length](const Memory& m) {
      sum_rows(m.get<T>(in), m.get<T>(out), rows, length, average);
    });
  });
}

Tensor sum_over(const Tensor& x, const std::optional<Dims>& dims, bool keepdim, std::optional<DType> dtype) {
  const DType natural = compute_dtype(x.dtype()) == DType::Int64 ? DType::Int64 : x.dtype();
  return call("rush::sum", to(x, dtype.value_or(natural)), dims.value_or(Dims()), keepdim, false);
}

Tensor mean_over(const Tensor& x, const std::optional<Dims>& dims, bool keepdim, std::optional<DType> dtype) {
  const Tensor values = to(x, dtype.value_or(x.dtype()));
  check(inexact(values.dtype()) == values.dtype(), "the input must be floating-point or complex, but it is {}",
        values.type());
  return call("rush::sum", values, dims.value_or(Dims()), keepdim, true);
}

}  // namespace

void define_sums(Definitions& ops) {
  ops.primitive("rush::sum(Tensor self, int[] dims, bool keepdim, bool average) -> Tensor", prepare_sum);
  ops.composite("aten::sum(Tensor self, int[1]? dim=None, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor",
                sum_over);
  ops.composite("aten::mean(Tensor self, int[1]? dim=None, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor",
                mean_over);
}

}  // namespace rush::ops
