// A product whose depth is the pixels. Each task owns a block of the result's columns, and gathers the patches for that
// block a few hundred pixels at a time, so they never leave the cache.

#include "kernels/filter_gradient.h"

#include <algorithm>

#include "base/integers.h"
#include "base/parallel.h"
#include "kernels/product.h"
#include "kernels/transpose.h"

namespace rush::kernels {
namespace {

// The patches of one step take 128 KB, both as gathered and as packed.
constexpr int64_t kStepPixels = 256;
constexpr int64_t kWidestBlock = 128;
constexpr int64_t kStepSize = kStepPixels * kWidestBlock;
// Rows whose distance is a power of two would compete for the same sets of the cache.
constexpr int64_t kStepStride = kStepPixels + 16;

}  // namespace

FilterGradient::FilterGradient(const ConvolutionShape& shape)
    : shape_(shape),
      winograd_(WinogradFilterGradient::for_shape(shape)),
      pixels_(shape.batch * shape.height.output * shape.width.output),
      steps_(std::max<int64_t>(ceil_div(pixels_, kStepPixels), 1)),
      depth_(shape.in_channels / shape.groups),
      columns_(shape.height.taps * shape.width.taps * depth_),
      blocks_(ceil_div(columns_, kWidestBlock)),
      threads_(thread_count()) {
  if (shape.groups == 1) blocks_ = round_up(blocks_, threads_);
}

int64_t FilterGradient::scratch_size() const {
  if (winograd_) return winograd_->scratch_size();
  return is_depthwise() ? 0 : 2 * kStepSize * threads_ + steps_ * shape_.out_channels * kStepStride;
}

const float* FilterGradient::tap_of(const float* x, int64_t pixel, int64_t tap) const {
  const Window& h = shape_.height;
  const Window& w = shape_.width;
  const int64_t line = pixel / w.output;
  const int64_t row = line % h.output * h.stride - h.padding + tap / w.taps * h.dilation;
  const int64_t column = pixel % w.output * w.stride - w.padding + tap % w.taps * w.dilation;
  if (row < 0 || row >= h.input || column < 0 || column >= w.input) return nullptr;
  return x + ((line / h.output * h.input + row) * w.input + column) * shape_.in_channels;
}

void FilterGradient::run_depthwise(const float* x, const float* g, float* y) const {
  const int64_t channels = shape_.in_channels;
  parallel_tasks(columns_, [&](int64_t tap, int) {
    float* sums = y + tap * channels;
    std::fill_n(sums, channels, 0.0f);
    for (int64_t pixel = 0; pixel < pixels_; ++pixel) {
      if (const float* under = tap_of(x, pixel, tap))
        multiply_add({under}, {g + pixel * channels}, {sums}, sums, channels);
    }
  });
}

/// Copies the columns from `first` to `last` of one pixel's patch. `x` points to the group's first channel.
void FilterGradient::gather(const float* x, int64_t pixel, int64_t first, int64_t last, float* row) const {
  const Window& h = shape_.height;
  const Window& w = shape_.width;
  const int64_t line = pixel / w.output;
  const int64_t top = line % h.output * h.stride - h.padding;
  const int64_t left = pixel % w.output * w.stride - w.padding;
  const int64_t image = line / h.output * h.input;
  // Where a row of taps is consecutive values, they go at once. That matters with few channels.
  const bool is_one_run = shape_.groups == 1 && w.dilation == 1 && left >= 0 && left + w.taps <= w.input;
  const int64_t runs_in_row = is_one_run ? 1 : w.taps;
  const int64_t run = is_one_run ? w.taps * depth_ : depth_;
  int64_t skipped = first % run;
  for (int64_t i = first / run / runs_in_row, j = first / run % runs_in_row; first < last; skipped = 0) {
    const int64_t down = top + i * h.dilation;
    const int64_t across = left + j * w.dilation;
    const int64_t count = std::min(run - skipped, last - first);
    row = down >= 0 && down < h.input && across >= 0 && across < w.input
              ? std::copy_n(x + ((image + down) * w.input + across) * shape_.in_channels + skipped, count, row)
              : std::fill_n(row, count, 0.0f);
    first += count;
    if (++j == runs_in_row) j = 0, ++i;
  }
}

void FilterGradient::run(const float* x, const float* g, float* y, float* scratch) const {
  if (winograd_) return winograd_->run(x, g, y, scratch);
  if (is_depthwise()) return run_depthwise(x, g, y);
  const int64_t filters = shape_.out_channels / shape_.groups;
  // Each step has its own pixels as one row for each channel.
  const auto rows_of = [&](int64_t step) {
    return scratch + 2 * kStepSize * threads_ + step * shape_.out_channels * kStepStride;
  };
  parallel_tasks(steps_, [&](int64_t step, int) {
    const Range pixels = share(pixels_, 1, steps_, step);
    transpose(g + pixels.begin * shape_.out_channels, shape_.out_channels, rows_of(step), kStepStride, pixels.size(),
              shape_.out_channels);
  });
  parallel_tasks(shape_.groups * blocks_, [&](int64_t task, int worker) {
    const int64_t group = task / blocks_;
    const Range block = share(columns_, panel_layout().width, blocks_, task % blocks_);
    float* patches = scratch + 2 * kStepSize * worker;
    float* packed = patches + kStepSize;
    float* sums = y + group * filters * columns_ + block.begin;
    for (int64_t step = 0; step < steps_ && block.size() > 0; ++step) {
      const Range pixels = share(pixels_, 1, steps_, step);
      for (int64_t i = 0; i < pixels.size(); ++i) {
        gather(x + group * depth_, pixels.begin + i, block.begin, block.end, patches + i * block.size());
      }
      pack_panels({patches, block.size()}, pixels.size(), block.size(), packed);
      multiply({{filters, block.size(), pixels.size()},
                {rows_of(step) + group * filters * kStepStride, kStepStride},
                packed,
                sums,
                columns_,
                {.residual = step > 0 ? sums : nullptr}});
    }
  });
}

}  // namespace rush::kernels
