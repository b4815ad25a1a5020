#pragma once

#include <cstdint>

#include "rushlight/base/standard.h"

namespace rush::distributed {

/// How `all_reduce` combines the ranks' elements.
enum class ReduceOp : uint8_t { Sum, Avg, Product, Min, Max };

}  // namespace rush::distributed
