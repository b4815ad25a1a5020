// Winograd convolution. A task transforms a block of input tiles, and then for each slice of the filters does one
// product for each point and transforms the results back. Its intermediate values never leave the core's caches.

#include <algorithm>

#include <fmt/format.h>

#include "base/integers.h"
#include "base/parallel.h"
#include "kernels/convolution_methods.h"
#include "kernels/winograd_transforms.h"

namespace rush::kernels {
namespace {

// Whole panels on every instruction set.
constexpr int64_t kSliceFilters = 64;

// The floats of intermediate values that a block aims for: 384 KB.
constexpr int64_t kBlockSize = 96 * 1024;

// Every block streams all the weights, so it has to use each of them this many times, whatever its size.
constexpr int64_t kLeastBlockTiles = 4 * kTileRows;

constexpr int64_t kLineFloats = 16;

/// An odd number of cache lines. The transforms touch all points at once, and those mustn't fall in one cache set.
int64_t staggered(int64_t size) { return (ceil_div(size, kLineFloats) | 1) * kLineFloats; }

class WinogradConvolution final : public Convolution {
 public:
  WinogradConvolution(const ConvolutionShape& shape, int64_t side)
      : tiling_{shape, side, ceil_div(shape.height.output, side), ceil_div(shape.width.output, side)},
        depth_(shape.in_channels),
        filters_(shape.out_channels),
        slices_(ceil_div(filters_, kSliceFilters)),
        threads_(thread_count()) {
    const int64_t input_row = round_up(depth_, kLineFloats);
    const int64_t tiles_that_fit = kBlockSize / (tiling_.points() * (input_row + kSliceFilters));
    blocks_ = std::max<int64_t>(tiling_.count() / std::max(tiles_that_fit, kLeastBlockTiles), 1);
    // Threads that share a block each transform its inputs, which costs less than fetching all the weights each.
    if (blocks_ < threads_) tasks_per_block_ = std::min(ceil_div(threads_, blocks_), slices_);
    if (tasks_per_block_ == 1) blocks_ = std::min(round_up(blocks_, threads_), ceil_div(tiling_.count(), kTileRows));
    const int64_t block_tiles = round_up(ceil_div(tiling_.count(), blocks_), kTileRows);
    inputs_ = {nullptr, staggered(block_tiles * input_row), input_row};
    products_ = {nullptr, staggered(block_tiles * kSliceFilters), kSliceFilters};
  }

  std::string packing_format() const override {
    return fmt::format("winograd F({}, 3), {} columns a panel", tiling_.side, panel_layout().width);
  }

  int64_t packed_size() const override { return tiling_.points() * packed_matrix_size(depth_, filters_); }
  int64_t scratch_size() const override { return threads_ * workspace_size(); }

  /// The layout is `[slice, point, packed matrix]`, the order in which a task reads it.
  void pack(const float* weights, float* packed) const override {
    const int64_t width = panel_layout().width;
    parallel_for(ceil_div(filters_, width), tiling_.points() * depth_ * width, [&](int64_t begin, int64_t end) {
      for (int64_t first = begin * width; first < end * width; first += width) {
        const Range slice = slice_filters(first / kSliceFilters);
        transform_filters(tiling_, weights, {first, std::min(first + width, filters_)},
                          packed + slice_offset(slice) + (first - slice.begin) * depth_,
                          packed_matrix_size(depth_, slice.size()));
      }
    });
  }

  void run(const float* x, const float* packed, float* y, const Epilogue& epilogue, float* scratch) const override {
    const int64_t tasks = blocks_ * tasks_per_block_;
    const auto run_task = [&](int64_t task, int worker) {
      convolve(share(tiling_.count(), kTileRows, blocks_, task / tasks_per_block_),
               share(slices_, 1, tasks_per_block_, task % tasks_per_block_), x, packed, y, epilogue,
               scratch + worker * workspace_size());
    };
    if (thread_count() <= threads_) return parallel_tasks(tasks, run_task);
    // The pool has more threads than there are workspaces.
    parallel_tasks(threads_, [&](int64_t workspace, int) {
      for (int64_t task = workspace; task < tasks; task += threads_) run_task(task, workspace);
    });
  }

 private:
  int64_t workspace_size() const { return tiling_.points() * (inputs_.point_stride + products_.point_stride); }
  Range slice_filters(int64_t slice) const {
    return {slice * kSliceFilters, std::min((slice + 1) * kSliceFilters, filters_)};
  }
  int64_t slice_offset(Range filters) const { return filters.begin * depth_ * tiling_.points(); }

  void convolve(Range tiles, Range slices, const float* x, const float* packed, float* y, const Epilogue& epilogue,
                float* workspace) const {
    PointMatrices inputs = inputs_;
    PointMatrices products = products_;
    inputs.values = workspace;
    products.values = workspace + tiling_.points() * inputs.point_stride;
    transform_inputs(tiling_, tiles, x, inputs);
    for (int64_t slice = slices.begin; slice < slices.end; ++slice) {
      const Range filters = slice_filters(slice);
      const int64_t matrix_size = packed_matrix_size(depth_, filters.size());
      const float* weights = packed + slice_offset(filters);
      for (int64_t point = 0; point < tiling_.points(); ++point, weights += matrix_size) {
        multiply({.shape = {tiles.size(), matrix_size / depth_, depth_},
                  .a = {inputs.values + point * inputs.point_stride, inputs.row_stride},
                  .packed_b = weights,
                  .c = products.values + point * products.point_stride,
                  .c_stride = products.row_stride,
                  .next_b = weights + matrix_size});
      }
      transform_outputs(tiling_, tiles, filters, products, y, epilogue);
    }
  }

  Tiling tiling_;
  int64_t depth_;
  int64_t filters_;
  int64_t slices_;
  int64_t threads_;
  int64_t blocks_;
  int64_t tasks_per_block_ = 1;
  PointMatrices inputs_;  ///< This and the next have only their strides. Each thread brings the memory.
  PointMatrices products_;
};

}  // namespace

std::shared_ptr<const Convolution> winograd_convolution(const ConvolutionShape& shape, int64_t side) {
  return std::make_shared<WinogradConvolution>(shape, side);
}

}  // namespace rush::kernels
