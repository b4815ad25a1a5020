#pragma once

#include <string_view>

#include "rushlight/core/tensor.h"

namespace rush::io {

/// The numbers of a table as a matrix, without its title and header.
Tensor read_csv(std::string_view file, DType dtype);

}  // namespace rush::io
