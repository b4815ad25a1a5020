// Winograd convolution. A task transforms a block of input tiles, and then for each slice of the filters does one
// product for each point and transforms the results back. Its intermediate values never leave the core's caches.

#include <algorithm>
#include <vector>

#include <fmt/format.h>

#include "base/cores.h"
#include "base/integers.h"
#include "base/parallel.h"
#include "kernels/convolution_methods.h"
#include "kernels/winograd_transforms.h"

namespace rush::kernels {
namespace {

// Whole panels on every instruction set.
constexpr int64_t kSliceFilters = 64;

// Every block streams all the weights, so it has to use each of them this many times, whatever its size.
constexpr int64_t kLeastBlockRows = 4 * kTileRows;

constexpr int64_t kLineFloats = 16;

/// An odd number of cache lines. The transforms touch all points at once, and those mustn't fall in one cache set.
int64_t staggered(int64_t size) { return (ceil_div(size, kLineFloats) | 1) * kLineFloats; }

int64_t slice_width(const ConvolutionShape& shape) {
  return std::min(round_up(shape.out_channels / shape.groups, panel_layout().lanes), kSliceFilters);
}

}  // namespace

WinogradBlock winograd_block(const Tiling& tiling) {
  const int64_t room = core_cache_size() * 3 / 4 / sizeof(float);
  const int64_t row_size = tiling.points() * (tiling.outer.stride * tiling.tile_values() + slice_width(tiling.shape));
  const int64_t rows = std::max(room / row_size, kLeastBlockRows);
  // Layers that one block takes together share the inputs of their taps, so it takes few tiles from each of many.
  const int64_t fewest_tiles = tiling.outer.taps > tiling.outer.stride ? kTileRows * tiling.columns.chunks : rows;
  const int64_t layers = std::clamp<int64_t>(rows / std::min(fewest_tiles, tiling.count()), 1, tiling.outer.output);
  return {std::min(rows / layers, tiling.count()), layers};
}

namespace {

class WinogradConvolution final : public Convolution {
 public:
  explicit WinogradConvolution(const Tiling& tiling)
      : tiling_(tiling),
        depth_(tiling.depth()),
        group_filters_(tiling.shape.out_channels / tiling.shape.groups),
        group_slices_(ceil_div(group_filters_, kSliceFilters)),
        slices_(tiling.shape.groups * group_slices_),
        threads_(thread_count()) {
    const WinogradBlock wanted = winograd_block(tiling);
    layer_blocks_ = std::max<int64_t>(tiling.outer.output / wanted.layers, 1);
    tile_blocks_ = std::max<int64_t>(tiling.count() / wanted.tiles, 1);
    // Threads that share a block each transform its inputs, which costs less than fetching all the weights each.
    if (blocks() < threads_) tasks_per_block_ = std::min(ceil_div(threads_, blocks()), slices_);
    if (tasks_per_block_ == 1 && layer_blocks_ == 1)
      tile_blocks_ = std::min(round_up(tile_blocks_, threads_), ceil_div(tiling.count(), kTileRows));
    tile_step_ = wanted.layers == 1 ? kTileRows : 1;

    const int64_t tiles = round_up(ceil_div(tiling.count(), tile_blocks_), tile_step_);
    const int64_t layers = ceil_div(tiling.outer.output, layer_blocks_);
    const int64_t width = slice_width(tiling.shape);
    layer_size_ = (tiles + tiling.columns.chunks - 1) * tiling.tile_values();
    inputs_ = {nullptr, staggered(tiling.outer_extent(layers) * layer_size_ + kLineFloats), tiling.tile_values()};
    products_ = {nullptr, staggered(layers * tiles * width), width};
    for (int64_t tap = 0; tap < tiling.outer.taps; ++tap) runs_.push_back(tap * tiling.outer.dilation * layer_size_);
  }

  std::string packing_format() const override {
    const auto& [shape, outer, rows, columns] = tiling_;
    return fmt::format("winograd F({}, {}) in {}, strides {} and {}, taps {} apart, {} columns a panel",
                       columns.outputs, columns.chunk_taps(), tiling_.is_line() ? "lines" : "squares", rows.stride,
                       columns.stride, columns.weight_step, panel_layout().width);
  }

  int64_t packed_size() const override { return tiling_.shape.groups * group_size(); }
  int64_t scratch_size() const override { return threads_ * workspace_size(); }

  /// The layout is `[slice, point, packed matrix]`, the order in which a task reads it.
  void pack(const float* weights, float* packed) const override {
    const int64_t width = panel_layout().width;
    const int64_t panels = kSliceFilters / width;
    parallel_each(slices_ * panels, tiling_.points() * depth_ * width, [&](int64_t i) {
      const Slice slice = slice_at(i / panels);
      const int64_t first = slice.filters.begin + i % panels * width;
      if (first >= slice.filters.end) return;
      transform_filters(tiling_, weights, {first, std::min(first + width, slice.filters.end)},
                        packed + slice.packed_offset + i % panels * width * depth_,
                        packed_matrix_size(depth_, slice.filters.size()));
    });
  }

  void run(const float* x, const float* packed, float* y, const Epilogue& epilogue, float* scratch) const override {
    const int64_t tasks = blocks() * tasks_per_block_;
    const auto run_task = [&](int64_t task, int worker) {
      const int64_t block = task / tasks_per_block_;
      convolve({share(tiling_.count(), tile_step_, tile_blocks_, block % tile_blocks_),
                share(tiling_.outer.output, 1, layer_blocks_, block / tile_blocks_),
                share(slices_, 1, tasks_per_block_, task % tasks_per_block_), scratch + worker * workspace_size()},
               x, packed, y, epilogue);
    };
    if (thread_count() <= threads_) return parallel_tasks(tasks, run_task);
    // The pool has more threads than there are workspaces.
    parallel_tasks(threads_, [&](int64_t workspace, int) {
      for (int64_t task = workspace; task < tasks; task += threads_) run_task(task, workspace);
    });
  }

 private:
  /// Some filters of one group.
  struct Slice {
    Range filters;
    int64_t first_channel;
    int64_t packed_offset;
  };

  struct Task {
    Range tiles;
    Range layers;
    Range slices;
    float* workspace;
  };

  int64_t blocks() const { return layer_blocks_ * tile_blocks_; }
  int64_t group_size() const { return tiling_.points() * packed_matrix_size(depth_, group_filters_); }
  int64_t inputs_size() const { return tiling_.rows.points * tiling_.columns.points * inputs_.point_stride; }
  int64_t workspace_size() const { return inputs_size() + tiling_.points() * products_.point_stride; }

  Slice slice_at(int64_t index) const {
    const int64_t group = index / group_slices_;
    const int64_t first = index % group_slices_ * kSliceFilters;
    return {{group * group_filters_ + first, group * group_filters_ + std::min(first + kSliceFilters, group_filters_)},
            group * (tiling_.shape.in_channels / tiling_.shape.groups),
            group * group_size() + first * depth_ * tiling_.points()};
  }

  void convolve(const Task& task, const float* x, const float* packed, float* y, const Epilogue& epilogue) const {
    const auto& [tiles, layers, slices, workspace] = task;
    const auto at = [](PointMatrices matrices, float* values) { return matrices.values = values, matrices; };
    // The tiles after the very last one have no outputs, but their rows are multiplied, and so must hold something.
    const Range read{tiles.begin, tiles.end + tiling_.columns.chunks - 1};
    const int64_t present = std::min(read.end, tiling_.count()) - read.begin;
    for (int64_t i = 0; i < tiling_.outer_extent(layers.size()); ++i) {
      float* layer = workspace + i * layer_size_;
      transform_inputs(tiling_, {read.begin, read.begin + present},
                       layers.begin * tiling_.outer.stride - tiling_.outer.padding + i, x, at(inputs_, layer));
      transform_inputs(tiling_, {present, read.size()}, -1, x, at(inputs_, layer + present * inputs_.row_stride));
    }

    float* const products = workspace + inputs_size();
    Patches rows{workspace, inputs_.row_stride, tiles.size(), tiling_.outer.stride * layer_size_, layers.size(), 0,
                 runs_};
    for (int64_t index = slices.begin; index < slices.end; ++index) {
      const Slice slice = slice_at(index);
      const int64_t matrix_size = packed_matrix_size(depth_, slice.filters.size());
      const float* weights = packed + slice.packed_offset;
      for (int64_t point = 0; point < tiling_.points(); ++point, weights += matrix_size) {
        rows.values = workspace + point * inputs_.point_stride + slice.first_channel;
        multiply({.shape = {layers.size() * tiles.size(), matrix_size / depth_, depth_},
                  .a = rows,
                  .packed_b = weights,
                  .c = products + point * products_.point_stride,
                  .c_stride = products_.row_stride,
                  .next_b = weights + matrix_size});
      }
      for (int64_t i = 0; i < layers.size(); ++i) {
        transform_outputs(tiling_, tiles, layers.begin + i, slice.filters,
                          at(products_, products + i * tiles.size() * products_.row_stride), y, epilogue);
      }
    }
  }

  Tiling tiling_;
  int64_t depth_;
  int64_t group_filters_;
  int64_t group_slices_;
  int64_t slices_;
  int64_t threads_;
  int64_t layer_blocks_;
  int64_t tile_blocks_;
  int64_t tile_step_;
  int64_t tasks_per_block_ = 1;
  int64_t layer_size_;    ///< The transformed inputs of one layer of a block, at one point.
  PointMatrices inputs_;  ///< This and the next have only their strides. Each thread brings the memory.
  PointMatrices products_;
  std::vector<int64_t> runs_;
};

}  // namespace

std::shared_ptr<const Convolution> winograd_convolution(const Tiling& tiling) {
  return std::make_shared<WinogradConvolution>(tiling);
}

}  // namespace rush::kernels
