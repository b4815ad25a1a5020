#pragma once

#include <bit>
#include <string_view>

#include "base/mapped_file.h"
#include "rushlight/core/tensor.h"
#include "rushlight/core/value.h"

namespace rush::io {

/// A vector over all the whole elements in `bytes`. They are used where they lie, unless they must be aligned or
/// swapped first.
Tensor vector_over(Bytes bytes, DType dtype, std::endian order = std::endian::little);

/// A row-major tensor over `bytes`, which must be of just its size.
Tensor tensor_over(const Bytes& bytes, DType dtype, const Dims& sizes, std::endian order = std::endian::little);

/// Makes every byte of a bool tensor 0 or 1. A file may hold any, but C++ allows only those two.
void normalise_bools(std::byte* data, int64_t size);

/// The elements in row-major order. They are copied only if they don't lie so already.
Bytes dense_bytes(const Tensor& tensor);

/// The sizes or strides in a tuple or a list.
Dims to_dims(const Value& items);

}  // namespace rush::io
