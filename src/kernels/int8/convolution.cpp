#include "kernels/int8/convolution.h"

#include <algorithm>
#include <numeric>

#include "base/integers.h"
#include "base/parallel.h"
#include "kernels/int8/methods.h"
#include "kernels/product.h"

namespace rush::kernels {
namespace {

/// An estimate in multiplications for each pair of channels. A tile of 1 is the direct method.
double cost_of(const IntegerShape& shape, int tile) {
  constexpr double kWeightCost = 6;      // Of fetching one from memory.
  constexpr double kTransformCost = 16;  // For each point and channel.
  const int64_t tiles = shape.batch * ceil_div(shape.height.output, tile) * ceil_div(shape.width.output, tile);
  const double transforms = tile == 1 ? 0 : kTransformCost / shape.in_channels + kTransformCost / shape.out_channels;
  return (tile + 2) * (tile + 2) * (tiles * (1 + transforms) + kWeightCost);
}

}  // namespace

std::shared_ptr<const IntegerConvolution> IntegerConvolution::choose(const IntegerShape& shape,
                                                                     const Multiplier& multiplier) {
  const bool planar =
      shape.depth.input == 1 && shape.depth.output == 1 && shape.depth.taps == 1 && shape.depth.padding == 0;
  if (planar && shape.groups > 1 && shape.groups == shape.in_channels && shape.groups == shape.out_channels) {
    const auto with_vnni = vnni_depthwise(shape);
    return with_vnni != nullptr ? with_vnni : integer_depthwise(shape);
  }
  // Winograd's method needs pairs of 16 bits, which are slower than bytes.
  const Multiplier& wide =
      multiplier.value_size == 2 ? multiplier : Multiplier::choose(shape.largest_input, /*byte_weights=*/false);
  int best = 1;
  double least_cost = cost_of(shape, 1) * wide.speed / multiplier.speed;
  for (const int tile : {2, 4}) {
    if (planar && suits_winograd(shape, tile) && cost_of(shape, tile) < least_cost)
      least_cost = cost_of(shape, best = tile);
  }
  return best == 1 ? integer_direct(shape, multiplier) : integer_winograd(shape, wide, best);
}

int threads_for(double multiplications) {
  constexpr double kLeastShared = 2e5;  // About 3 microseconds.
  return multiplications < kLeastShared ? 1 : thread_count();
}

void share_out(int threads, int64_t tasks, Task task) {
  if (threads > 1) return parallel_tasks(tasks, task);
  for (int64_t index = 0; index < tasks; ++index) task(index, 0);
}

Division::Division(int64_t rows, int64_t most_rows, int64_t columns, int threads) : rows_(rows), columns_(columns) {
  constexpr int64_t kEnoughTasksPerThread = 4;
  const int64_t chunks = ceil_div(columns, kChunkColumns);
  blocks_ = ceil_div(rows, most_rows);
  if (blocks_ < kEnoughTasksPerThread * threads) {
    spans_ = std::min(chunks, threads / std::gcd(blocks_, threads));
    blocks_ = std::min(rows, round_up(blocks_, threads / std::gcd(spans_, threads)));
  }
  block_rows_ = ceil_div(rows, blocks_);
  if (block_rows_ >= 4 * kTileRows) block_rows_ = std::min(round_up(block_rows_, kTileRows), rows);
  blocks_ = ceil_div(rows, block_rows_);
}

Division::Part Division::operator[](int64_t task) const {
  const int64_t first_row = task / spans_ * block_rows_;
  const auto edge = [&](int64_t span) {
    return std::min(ceil_div(columns_, kChunkColumns) * span / spans_ * kChunkColumns, columns_);
  };
  return {first_row, std::min(block_rows_, rows_ - first_row), edge(task % spans_), edge(task % spans_ + 1)};
}

}  // namespace rush::kernels
