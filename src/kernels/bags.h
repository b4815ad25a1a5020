#pragma once

#include <cstdint>

namespace rush::kernels {

/// Some rows of a dense float32 table, named by indices that have been checked.
struct Bag {
  const float* table;
  int64_t width;
  const int64_t* indices;
  const float* factors;  ///< One for each index, or null.
  int64_t count;
  int64_t readable;  ///< The indices go on to here, unchecked, and name the rows that will be wanted next.
  int64_t skipped;   ///< An index whose row is left out.
};

/// The sum of the rows, each times its factor, divided by `divisor`. It runs on the calling thread.
void sum_bag(const Bag& bag, float divisor, float* y);

}  // namespace rush::kernels
