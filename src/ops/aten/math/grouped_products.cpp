// The products of mixture-of-experts layers, in which each run of rows has its own weight.

#include <algorithm>

#include "base/integers.h"
#include "base/memory.h"
#include "kernels/matmul.h"
#include "ops/dispatch/define.h"

namespace rush::ops {
namespace {

/// The rows from `ends[g - 1]` up to `ends[g]`, times `weights[g]`. Rows after the last group give zeros.
void prepare_grouped_rows(Step& step, const Tensor& x, const Tensor& weights, const Tensor& ends) {
  check(x.dim() == 2 && weights.dim() == 3 && x.size(1) == weights.size(1) && ends.sizes() == Dims{weights.size(0)},
        "the rows {}, the matrices {} and the offsets {} don't fit", x.sizes(), weights.sizes(), ends.sizes());
  const int64_t groups = weights.size(0);
  const int64_t rows = x.size(0);
  const int64_t k = x.size(1);
  const int64_t n = weights.size(2);
  const int64_t panel = round_up(kernels::packed_matrix_size(k, n), kAlignment / sizeof(float));
  const TensorType type = readable_as(weights, DType::Float32);
  const auto pack = [=, strides = type.strides](void* to, const void* from) {
    for (int64_t g = 0; g < groups; ++g) {
      kernels::pack_matrix({static_cast<const float*>(from) + g * strides[0], strides[1], strides[2]}, k, n,
                           static_cast<float*>(to) + g * panel);
    }
  };

  const Operand a = step.input(x, DType::Float32);
  const Operand b =
      step.derive(step.input(weights, type), "grouped", Dims{groups, panel, sizeof(float)}.product(), pack);
  const Operand offsets = step.input(ends, DType::Int64);
  const Operand c = step.output(x.dtype(), {rows, n}, DType::Float32);
  step.flops = 2.0 * rows * n * k;
  step.run([=](const Memory& m) {
    int64_t begin = 0;
    for (int64_t g = 0; g < groups; ++g) {
      const int64_t end = m.get<int64_t>(offsets)[g];
      check(end >= begin && end <= rows, "offset {} is {}, but it must be from {} to {}", g, end, begin, rows);
      kernels::matmul({end - begin, n, k}, m.get<float>(a) + begin * k, k, m.get<float>(b) + g * panel,
                      m.get<float>(c) + begin * n, n, {});
      begin = end;
    }
    std::fill(m.get<float>(c) + begin * n, m.get<float>(c) + rows * n, 0.0F);
  });
}

/// One product for each run of the inner dimension. Only gradients take this form, so it does without a kernel.
Tensor multiply_inner_groups(const Tensor& a, const Tensor& b, const Tensor& ends) {
  const Tensor begins = slice(cat({zeros({1}, ends.dtype()), ends}), 0, 0, -1);
  const Tensor positions = arange(a.size(1));
  const Tensor inside = ge(positions, unsqueeze(begins, 1)) & lt(positions, unsqueeze(ends, 1));
  return matmul(where(unsqueeze(inside, 1), a, 0), where(unsqueeze(inside, 2), b, 0));
}

Tensor grouped_mm(const Tensor& a, const Tensor& b, const Tensor& ends, const Tensor& bias,
                  std::optional<DType> dtype) {
  check<UnsupportedError>(!bias.defined(), "a bias is unsupported");
  check<UnsupportedError>(dtype.value_or(a.dtype()) == a.dtype(), "an out_dtype other than the input's is unsupported");
  check<UnsupportedError>(compute_dtype(a.dtype()) == DType::Float32, "{} tensors are unsupported", a.dtype());
  require_same_dtype(a, b, "other operand");
  check(std::min(a.dim(), b.dim()) >= 2 && std::max(a.dim(), b.dim()) <= 3,
        "the operands {} and {} must have 2 or 3 dimensions", a.sizes(), b.sizes());
  check(ends.defined() == (a.dim() == 2 || b.dim() == 2), "offsets are needed just when an operand has 2 dimensions");
  if (!ends.defined()) return call("aten::bmm", a, b);
  check(ends.dim() == 1 && is_integer(ends.dtype()), "the offsets must be a vector of integers, not {}", ends.type());
  if (b.dim() == 3) return call("rush::grouped_rows", a, b, ends);
  if (a.dim() == 2) return multiply_inner_groups(a, b, ends);
  return contiguous(transpose(call("rush::grouped_rows", transpose(b, 0, 1), transpose(a, 1, 2), ends), 0, 1));
}

}  // namespace

void define_grouped_products(Definitions& ops) {
  ops.primitive("rush::grouped_rows(Tensor self, Tensor weights, Tensor ends) -> Tensor", prepare_grouped_rows);
  ops.composite(
      "aten::_grouped_mm(Tensor self, Tensor mat2, Tensor? offs=None, Tensor? bias=None, ScalarType? out_dtype=None) "
      "-> Tensor",
      grouped_mm);
}

}  // namespace rush::ops
