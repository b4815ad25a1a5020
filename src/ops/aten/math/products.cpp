#include <algorithm>

#include "base/budget.h"
#include "base/integers.h"
#include "base/memory.h"
#include "base/parallel.h"
#include "base/watchdog.h"
#include "kernels/matmul.h"
#include "ops/aten/math/fusion.h"
#include "ops/aten/math/packing.h"
#include "ops/dispatch/compute.h"
#include "ops/dispatch/define.h"

namespace rush::ops {
namespace {

using kernels::MatmulShape;

/// `x @ weight.T` with an epilogue, for dtypes that are computed as float32.
void prepare_linear(Step& step, const Tensor& x, const Tensor& weight, const Epilogue& epilogue) {
  check(x.dim() >= 1 && weight.dim() == 2 && x.size(-1) == weight.size(1), "{} and {} don't fit", x.sizes(),
        weight.sizes());
  const MatmulShape shape{x.sizes().slice(0, x.dim() - 1).product(), weight.size(0), weight.size(1)};
  const auto layout = TensorType::contiguous(DType::Float32, x.sizes().with(x.dim() - 1, shape.n));
  const Operand c = step.output(x.dtype(), layout.sizes, DType::Float32);
  if (!step.needs_kernel()) return;

  const Operand a = step.input(x, DType::Float32);
  const Operand b = packed_weight(step, weight);
  const EpilogueOperands tail(step, epilogue, layout, shape.n);
  step.flops = 2.0 * shape.m * shape.n * shape.k;
  step.run([=](const Memory& m) {
    kernels::matmul(shape, m.get<float>(a), shape.k, m.get<float>(b), m.get<float>(c), shape.n, tail(m));
  });
}

/// Where each matrix of a batch starts.
std::vector<int64_t> matrix_offsets(const TensorType& type, const Dims& batch) {
  const Dims strides = broadcast_strides(type, batch + type.sizes.slice(type.sizes.size() - 2));
  std::vector<int64_t> offsets(check_allocatable(batch.product(), sizeof(int64_t)));
  for (size_t i = 0; i < offsets.size(); ++i) {
    for (int64_t d = batch.size() - 1, rest = i; d >= 0; rest /= batch[d--]) offsets[i] += rest % batch[d] * strides[d];
  }
  return offsets;
}

template <typename T>
void multiply_plainly(const MatmulShape& shape, const T* a, int64_t a_stride, const T* b, T* c) {
  using Sum = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
  parallel_each(shape.m, shape.n * shape.k, [&](int64_t i) {
    checkpoint(shape.n * shape.k);
    T* row = c + i * shape.n;
    std::fill_n(row, shape.n, T());
    for (int64_t p = 0; p < shape.k; ++p) {
      const Sum factor = a[i * a_stride + p];
      for (int64_t j = 0; j < shape.n; ++j) row[j] = Sum(row[j]) + factor * Sum(b[p * shape.n + j]);
    }
  });
}

/// Products of matrices whose leading dimensions broadcast.
void prepare_batched(Step& step, const Tensor& a, const Tensor& b) {
  const MatmulShape shape{a.size(-2), b.size(-1), a.size(-1)};
  check(shape.k == b.size(-2), "{} and {} don't fit", a.sizes(), b.sizes());
  const DType computed = compute_dtype(a.dtype());
  const Dims batch = broadcast_sizes(a.sizes().slice(0, a.dim() - 2), b.sizes().slice(0, b.dim() - 2));
  const Operand out = step.output(a.dtype(), batch + Dims{shape.m, shape.n}, computed);
  if (!step.needs_kernel()) return;

  const auto layout = [&](const Tensor& x, bool usable) {
    return usable ? readable_as(x, computed) : TensorType::contiguous(computed, x.sizes());
  };
  const TensorType a_type = layout(a, a.stride(-1) == 1);
  const TensorType b_type = layout(b, computed == DType::Float32);
  const Operand left = step.input(a, a_type);
  const Operand right = step.input(b, b_type);
  const std::vector<int64_t> a_at = matrix_offsets(a_type, batch);
  const std::vector<int64_t> b_at = matrix_offsets(b_type, batch);
  const int64_t a_stride = a_type.strides[a.dim() - 2];
  const int64_t count = batch.product();
  step.flops = 2.0 * count * shape.m * shape.n * shape.k;

  if (computed != DType::Float32) {
    return Types<double, int64_t, Complex>::visit(a.dtype(), [&]<typename T>() {
      step.run([=](const Memory& m) {
        for (int64_t i = 0; i < count; ++i) {
          multiply_plainly(shape, m.get<T>(left) + a_at[i], a_stride, m.get<T>(right) + b_at[i],
                           m.get<T>(out) + i * shape.m * shape.n);
        }
      });
    });
  }
  const int64_t panel = round_up(kernels::packed_matrix_size(shape.k, shape.n), kAlignment / sizeof(float));
  const Operand panels = step.scratch(panel * sizeof(float) * thread_count());
  step.run([=, b_strides = b_type.strides.slice(b.dim() - 2)](const Memory& m) {
    parallel_tasks(count, [&](int64_t i, int worker) {
      float* packed = m.get<float>(panels) + worker * panel;
      kernels::pack_matrix({m.get<float>(right) + b_at[i], b_strides[0], b_strides[1]}, shape.k, shape.n, packed);
      kernels::matmul(shape, m.get<float>(left) + a_at[i], a_stride, packed, m.get<float>(out) + i * shape.m * shape.n,
                      shape.n, {});
    });
  });
}

Tensor multiply(const Tensor& a, const Tensor& b) {
  check(a.dim() > 0 && b.dim() > 0 && a.size(-1) == b.size(b.dim() == 1 ? 0 : -2),
        "the shapes {} and {} can't be multiplied", a.sizes(), b.sizes());
  require_same_dtype(a, b, "other operand");
  check(a.dtype() != DType::Bool, "bool tensors can't be multiplied as matrices");
  if (b.dim() == 1) return squeeze(multiply(a, unsqueeze(b, 1)), -1);
  if (b.dim() == 2 && compute_dtype(a.dtype()) == DType::Float32) return call("rush::linear", a, transpose(b, 0, 1));
  return a.dim() == 1 ? squeeze(multiply(unsqueeze(a, 0), b), -2) : call("rush::batched_matmul", a, b);
}

Tensor apply_linear(const Tensor& x, const Tensor& weight, const Tensor& bias) {
  check(x.dim() > 0 && (weight.dim() == 1 || weight.dim() == 2),
        "the input {} or the weight {} has the wrong number of dimensions", x.sizes(), weight.sizes());
  check(x.size(-1) == weight.size(-1), "the input {} has {} features, but the weight {} takes {}", x.sizes(),
        x.size(-1), weight.sizes(), weight.size(-1));
  require_same_dtype(x, weight, "weight");
  require_same_dtype(x, bias, "bias");
  if (weight.dim() == 2 && compute_dtype(x.dtype()) == DType::Float32 && (!bias.defined() || bias.dim() == 1)) {
    return call("rush::linear", x, weight, bias);
  }
  const Tensor product = multiply(x, transpose(weight, 0, -1));
  return bias.defined() ? product + bias : product;
}

}  // namespace

void define_products(Definitions& ops) {
  ops.primitive("rush::linear(Tensor input, Tensor weight, Epilogue) -> Tensor", prepare_linear);
  ops.primitive("rush::batched_matmul(Tensor self, Tensor other) -> Tensor", prepare_batched);
  ops.composite("aten::matmul(Tensor self, Tensor other) -> Tensor", multiply);
  ops.composite("aten::linear(Tensor input, Tensor weight, Tensor? bias=None) -> Tensor", apply_linear);
}

}  // namespace rush::ops
