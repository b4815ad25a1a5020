#pragma once

#include <optional>

#include "rushlight/core/tensor.h"

namespace rush::ops {

/// PyTorch's numbers for `torch.memory_format`.
enum MemoryFormat : int64_t { kContiguous = 0, kPreserve = 1, kChannelsLast = 2, kChannelsLast3d = 3 };

/// The strides of a new tensor like `x` in a memory format. No format preserves `x`'s own.
Dims strides_in(std::optional<int64_t> format, const TensorType& x);

/// Whether dimension 1 is innermost and isn't so merely because others have size 1.
bool has_channels_innermost(const TensorType& x);

/// The type that PyTorch gives the result of an image operator: channels-last if its 4-d or 5-d input is.
TensorType image_like(const TensorType& input, const Dims& sizes);

TensorType channels_last(DType dtype, const Dims& sizes);

/// A new tensor of the given type with the elements of `x`, broadcast and converted.
Tensor copy_as(const Tensor& x, const TensorType& type);

}  // namespace rush::ops
