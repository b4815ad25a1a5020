// The meanings of integer arguments that both an operator and its gradient read.
#pragma once

#include <cstdint>

namespace rush::ops {

/// How an element of `rush::scatter` meets the one in its place.
enum class Combine : uint8_t { Replace, Sum, Product, Maximum, Minimum };

// These are numbered as in PyTorch.
enum class BagMode : uint8_t { Sum, Mean, Max };
enum class Interpolation : uint8_t { Linear, Nearest, Cubic };
enum class Padding : uint8_t { Zeros, Border, Reflection };

}  // namespace rush::ops
