#pragma once

#include <memory>

#include "rushlight/core/tensor.h"

// A quantized tensor is a view of plain integers, whose type says what they stand for.

namespace rush {

/// PyTorch's numbers for `torch.qscheme`.
enum class QScheme : int64_t { PerTensor = 0, PerChannel = 1, PerChannelFloat = 4 };

QScheme scheme_of(const Quantization& quantization);
std::shared_ptr<const Quantization> per_tensor(double scale, int64_t zero_point);
/// From two vectors, of which the second may be floating.
std::shared_ptr<const Quantization> per_channel(const Tensor& scales, const Tensor& zero_points, int64_t axis);

/// The dtype that a quantized one stores. Any other is left as it is.
DType stored_dtype(DType dtype);

struct IntegerRange {
  int64_t least;
  int64_t most;
};
/// Throws unless the dtype is quantized.
IntegerRange range_of(DType dtype);

/// Throws unless `x` is quantized.
const Quantization& quantization_of(const Tensor& x);
/// The scales and the zero points as vectors, in the dtypes that PyTorch gives them.
Tensor scales_of(const Quantization& quantization);
Tensor zero_points_of(const Quantization& quantization);

/// The stored integers, as a view.
Tensor integers_of(const Tensor& x);
/// The inverse: a quantized view of uint8, int8 or int32 elements.
Tensor quantized_view(const Tensor& integers, std::shared_ptr<const Quantization> quantization);

/// Throws unless the type has a quantization that suits it, or needs none.
void check_quantization(const TensorType& type);

/// A contiguous float32 copy of the real numbers, made without operators.
Tensor real_values(const Tensor& x);

}  // namespace rush
