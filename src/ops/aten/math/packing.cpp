#include "ops/aten/math/packing.h"

#include "base/parallel.h"
#include "core/format.h"
#include "kernels/matmul.h"
#include "ops/aten/math/fusion.h"

namespace rush::ops {

Operand packed_weight(Step& step, const Tensor& weight) {
  const TensorType type = readable_as(weight, DType::Float32);
  const int64_t n = weight.size(0);
  const int64_t k = weight.size(1);
  return step.derive(step.input(weight, type), "matmul", kernels::packed_matrix_size(k, n) * sizeof(float),
                     [k, n, strides = type.strides](void* to, const void* from) {
                       kernels::pack_matrix({static_cast<const float*>(from), strides[1], strides[0]}, k, n,
                                            static_cast<float*>(to));
                     });
}

void prepare_compressed_product(Step& step, const Tensor& x, const kernels::CompressedLayout& layout,
                                const CompressedParts& weight, const Tensor& counts, const Epilogue& epilogue) {
  const auto result = TensorType::contiguous(DType::Float32, x.sizes().with(x.dim() - 1, layout.n));
  const Operand c = step.output(x.dtype(), result.sizes, DType::Float32);
  if (!step.needs_kernel()) return;

  const Operand a = step.input(x, DType::Float32);
  const Operand values = step.derive(
      step.input(weight.values), fmt::format("compressed, {} deep", layout.k), layout.packed_size(),
      [layout, stride = weight.values.size(1) * size_of(weight.values.dtype())](void* to, const void* from) {
        kernels::pack_compressed(layout, static_cast<const std::byte*>(from), stride, static_cast<std::byte*>(to));
      });
  const auto by_block = [&](const Tensor& numbers, DType dtype) {
    if (!numbers.defined()) return Operand();
    return step.derive(step.input(numbers, dtype), fmt::format("for each {} of {}", weight.group, layout.k),
                       layout.scale_count() * size_of(dtype),
                       [layout, size = size_of(dtype), group = weight.group](void* to, const void* from) {
                         kernels::pack_scales(layout, static_cast<const std::byte*>(from), size, group,
                                              static_cast<std::byte*>(to));
                       });
  };
  const Operand scales = by_block(weight.scales, layout.rounds_inputs ? DType::BFloat16 : DType::Float32);
  const Operand zero_points = by_block(weight.zero_points, DType::Float32);
  const Operand lengths = step.input(counts);
  const int64_t rows = result.sizes.product() / layout.n;
  const Operand scratch = step.scratch(kernels::compressed_scratch_size(layout, rows) * thread_count());
  const EpilogueOperands tail(step, epilogue, result, layout.n);
  step.flops = counts.defined() ? 0 : 2.0 * rows * layout.n * layout.k;
  step.run([=, sequences = counts.defined() ? static_cast<size_t>(counts.numel()) : 0](const Memory& m) {
    const kernels::CompressedMatrix b{layout, m.get<std::byte>(values), m.get<std::byte>(scales),
                                      m.get<float>(zero_points)};
    kernels::multiply({rows, m.get<float>(a), b, m.get<float>(c), tail(m), {m.get<int64_t>(lengths), sequences}},
                      m.get<std::byte>(scratch));
  });
}

void prepare_half_product(Step& step, const Tensor& x, const Tensor& weight, const Tensor& counts,
                          const Epilogue& epilogue) {
  using enum kernels::WeightFormat;
  const kernels::CompressedLayout layout{weight.dtype() == DType::Float16 ? Float16 : BFloat16, weight.size(1),
                                         weight.size(0)};
  prepare_compressed_product(step, x, layout, {weight}, counts, epilogue);
}

}  // namespace rush::ops
