#pragma once

#include <cstdint>
#include <span>

#include "kernels/pooling.h"

namespace rush::kernels {

/// The windows of one output line of a max pool over a dense channels-last volume.
struct PoolLine {
  int64_t channels;
  int64_t first;  ///< The position at which the windows' first input line starts.
  int64_t planes;
  int64_t plane_step;  ///< From one plane of a window to the next, in positions.
  int64_t rows;
  int64_t row_step;
  std::span<const PoolSpan> columns;
  int64_t column_step;
};

/// For each window and channel, the position of the first of the largest values, or of the last NaN. Positions must fit
/// in 32 bits. It runs on the calling thread.
void locate_maxima(const PoolLine& line, const float* x, int64_t* y);

}  // namespace rush::kernels
