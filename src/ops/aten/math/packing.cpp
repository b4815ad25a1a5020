#include "ops/aten/math/packing.h"

#include "kernels/matmul.h"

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

}  // namespace rush::ops
