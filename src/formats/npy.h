#pragma once

#include <string>
#include <string_view>

#include "base/mapped_file.h"
#include "rushlight/core/tensor.h"

namespace rush::io {

constexpr std::string_view kNpyMagic = "\x93NUMPY";

/// A contiguous copy of the array in a `.npy` file of version 1, 2 or 3.
Tensor read_npy(const Bytes& file);

/// What comes before a tensor's row-major elements in a `.npy` file.
std::string npy_header(const TensorType& type);

}  // namespace rush::io
