#include "kernels/separable.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/cores.h"
#include "base/integers.h"
#include "base/parallel.h"
#include "kernels/depthwise.h"
#include "kernels/transpose.h"

namespace rush::kernels {
namespace {

// A cache line, and whole vectors on every instruction set.
constexpr int64_t kChannelStep = 16;
// In multiply-adds: fetching a value from beyond the core's own caches, and the least that is worth a thread.
constexpr double kFetchCost = 8;
constexpr double kLeastThreadWork = 1 << 17;

}  // namespace

SeparableBlock::SeparableBlock(const SeparableShape& shape)
    : shape_(shape), channels_(shape.depthwise.groups), threads_(thread_count()) {
  const Window& height = shape.depthwise.height;
  const Window& width = shape.depthwise.width;
  split_among_threads();
  // The floats of a slice's weights, and of its band. Together they fill half of the cache.
  const int64_t room = core_cache_size() / 4 / sizeof(float);
  const int64_t steps = ceil_div(channels_, kChannelStep);
  if (shape.in_channels > 0) {
    const int64_t needed = ceil_div(channels_ * (shape.in_channels + shape.out_channels), room);
    slices_ = std::min(round_up(needed, channel_pieces_), steps);
  }
  const int64_t slice_width = ceil_div(steps, slices_) * kChannelStep;
  const int64_t ring_line = shape.in_channels > 0 ? width.input * slice_width : 0;
  const int64_t band_line = shape.out_channels > 0 ? width.output * slice_width : 0;
  const int64_t lines = ceil_div(height.output, line_pieces_);
  const int64_t fitting = room / std::max<int64_t>(height.stride * ring_line + band_line, 1);
  band_lines_ = ceil_div(lines, ceil_div(lines, std::max<int64_t>(fitting, 1)));
  ring_lines_ = std::min((band_lines_ - 1) * height.stride + height.taps, height.input);
  ring_size_ = ring_lines_ * ring_line;
  workspace_size_ = ring_size_ + band_lines_ * band_line;
  const int64_t partial_sums = channel_pieces_ > 1 ? height.output * width.output * shape.out_channels : 0;
  share_size_ = round_up(shape.out_channels > 0 ? partial_sums : channels_, kChannelStep);
}

/// Threads that share an image by lines each fetch all the weights, and expand the lines at their borders twice. Those
/// that share it by channels each fetch the whole input, and have to add their projections up.
void SeparableBlock::split_among_threads() {
  const auto& [inputs, depthwise, outputs] = shape_;
  const auto cost = [this, inputs = inputs, outputs = outputs, &depthwise = depthwise](int64_t by_lines,
                                                                                       int64_t by_channels) {
    const Window& height = depthwise.height;
    const double channels = ceil_div(ceil_div(channels_, kChannelStep), by_channels) * kChannelStep;
    const double lines = ceil_div(height.output, by_lines);
    const double read =
        std::min<double>((lines - 1) * height.stride + height.taps, height.input) * depthwise.width.input;
    const double written = lines * depthwise.width.output;
    const double fetched = channels * (inputs + outputs) + read * inputs + (by_channels - 1) * 2 * written * outputs;
    return channels * (read * inputs + written * (2 * height.taps * depthwise.width.taps + outputs)) +
           kFetchCost * fetched;
  };
  // With a batch that doesn't go round evenly, each image is shared by all.
  const int64_t wanted = depthwise.batch % threads_ == 0 || depthwise.batch > 4 * threads_ ? 1 : threads_;
  const int64_t pieces = std::clamp<double>(cost(1, 1) / kLeastThreadWork, 1, wanted);
  for (int64_t by_channels = 1; by_channels <= (inputs > 0 ? std::min(pieces, channels_ / kChannelStep) : 1);
       ++by_channels) {
    const int64_t by_lines = std::min(pieces / by_channels, depthwise.height.output);
    if (cost(by_lines, by_channels) >= cost(line_pieces_, channel_pieces_)) continue;
    line_pieces_ = by_lines;
    channel_pieces_ = by_channels;
  }
}

Range SeparableBlock::slice_channels(int64_t slice) const { return share(channels_, kChannelStep, slices_, slice); }

std::string SeparableBlock::packing_format(Part part) const {
  return fmt::format("separable part {} in {} slices, {} columns a panel", static_cast<int>(part), slices_,
                     panel_layout().width);
}

int64_t SeparableBlock::packed_offset(Part part, int64_t channel) const {
  if (part == Part::Expansion) return packed_matrix_size(shape_.in_channels, channel);
  if (part == Part::Projection) return packed_matrix_size(channel, shape_.out_channels);
  return channel * shape_.depthwise.height.taps * shape_.depthwise.width.taps;
}

void SeparableBlock::pack(Part part, const float* weights, float* packed) const {
  const int64_t inputs = shape_.in_channels;
  const int64_t taps = packed_offset(Part::Depthwise, 1);
  for (int64_t slice = 0; slice < slices_; ++slice) {
    const Range channels = slice_channels(slice);
    float* to = packed + packed_offset(part, channels.begin);
    if (part == Part::Expansion) {
      pack_panels({weights + channels.begin * inputs, 1, inputs}, inputs, channels.size(), to);
    } else if (part == Part::Projection) {
      pack_panels({weights + channels.begin, 1, channels_}, channels.size(), shape_.out_channels, to);
    } else {
      transpose(weights + channels.begin * taps, taps, to, channels.size(), channels.size(), taps);
    }
  }
}

void SeparableBlock::run(const Operands& operands) const {
  parallel_tasks(tasks(), [&](int64_t index, int worker) {
    const Task task{index / (line_pieces_ * channel_pieces_),
                    share(shape_.depthwise.height.output, 1, line_pieces_, index / channel_pieces_ % line_pieces_),
                    share(slices_, 1, channel_pieces_, index % channel_pieces_),
                    operands.scratch + worker * workspace_size_,
                    operands.scratch + threads_ * workspace_size_ + index * share_size_};
    if (operands.means != nullptr) std::fill_n(task.share, channels_, 0.0f);
    for (int64_t slice = task.slices.begin; slice < task.slices.end; ++slice) run_slice(operands, task, slice);
  });
  for (int64_t image = 0; image < shape_.depthwise.batch; ++image) add_shares(operands, image);
}

void SeparableBlock::run_slice(const Operands& operands, const Task& task, int64_t slice) const {
  const Range channels = slice_channels(slice);
  ConvolutionShape sliced = shape_.depthwise;
  sliced.in_channels = sliced.out_channels = sliced.groups = channels.size();
  const Window& height = sliced.height;
  const bool expands = shape_.in_channels > 0;
  const bool projects = shape_.out_channels > 0;
  DepthwiseBand band{
      .x = expands ? task.workspace : operands.x + task.image * height.input * sliced.width.input * channels_,
      .held_lines = expands ? ring_lines_ : height.input,
      .weights = operands.depthwise.weights + packed_offset(Part::Depthwise, channels.begin),
      .y_stride = projects ? channels.size() : channels_,
      .epilogue = operands.depthwise.epilogue.from(channels.begin, 0),
      .sums = operands.means != nullptr ? task.share + channels.begin : nullptr};
  int64_t expanded = 0;
  for (int64_t line = task.lines.begin; line < task.lines.end; line = band.lines.end) {
    band.lines = {line, std::min(line + band_lines_, task.lines.end)};
    if (expands) {
      const int64_t first = std::max(expanded, line * height.stride - height.padding);
      expanded =
          std::clamp<int64_t>((band.lines.end - 1) * height.stride - height.padding + height.taps, 0, height.input);
      expand(operands, task, channels, {first, expanded});
    }
    const int64_t pixel = (task.image * height.output + line) * sliced.width.output;
    band.y = projects ? task.workspace + ring_size_ : operands.y + pixel * channels_ + channels.begin;
    convolve_band(sliced, band);
    if (projects) project(operands, task, slice, band.lines);
  }
}

void SeparableBlock::expand(const Operands& operands, const Task& task, Range channels, Range lines) const {
  const int64_t inputs = shape_.in_channels;
  const int64_t width = shape_.depthwise.width.input;
  const float* image = operands.x + task.image * shape_.depthwise.height.input * width * inputs;
  // Small images are done in one band, and then spend much of their time waiting for weights.
  const bool prefetches = band_lines_ >= task.lines.size();
  const float* next = shape_.out_channels > 0
                          ? operands.projection.weights + packed_offset(Part::Projection, channels.begin)
                          : operands.expansion.weights + packed_offset(Part::Expansion, channels.end);
  for (int64_t line = lines.begin; line < lines.end;) {
    const int64_t count = std::min(lines.end - line, ring_lines_ - line % ring_lines_);
    multiply({.shape = {count * width, channels.size(), inputs},
              .a = {image + line * width * inputs, inputs},
              .packed_b = operands.expansion.weights + packed_offset(Part::Expansion, channels.begin),
              .c = task.workspace + line % ring_lines_ * width * channels.size(),
              .c_stride = channels.size(),
              .epilogue = operands.expansion.epilogue.from(channels.begin, 0),
              .next_b = prefetches ? next : nullptr,
              .c_is_cached = true});
    line += count;
  }
}

/// An epilogue is linear up to its activation. So each slice is scaled and added to those before it, the first adds the
/// bias and the residual, and the last is activated.
void SeparableBlock::project(const Operands& operands, const Task& task, int64_t slice, Range lines) const {
  const Range channels = slice_channels(slice);
  const int64_t outputs = shape_.out_channels;
  const int64_t width = shape_.depthwise.width.output;
  const int64_t image_offset = task.image * shape_.depthwise.height.output * width * outputs;
  const int64_t offset = lines.begin * width * outputs;
  float* c = (task.slices.begin == 0 ? operands.y + image_offset : task.share) + offset;
  Epilogue epilogue = operands.projection.epilogue.from(0, image_offset + offset);
  if (slice > 0) epilogue = {epilogue.scale, nullptr, slice > task.slices.begin ? c : nullptr, epilogue.activation};
  if (slice + 1 < slices_ || channel_pieces_ > 1) epilogue.activation = {};
  const bool prefetches = lines.end == task.lines.end && slice + 1 < task.slices.end;
  multiply({.shape = {lines.size() * width, outputs, channels.size()},
            .a = {task.workspace + ring_size_, channels.size()},
            .packed_b = operands.projection.weights + packed_offset(Part::Projection, channels.begin),
            .c = c,
            .c_stride = outputs,
            .epilogue = epilogue,
            .next_b = prefetches ? operands.expansion.weights + packed_offset(Part::Expansion, channels.end) : nullptr,
            .c_is_cached = slice > task.slices.begin});
}

void SeparableBlock::add_shares(const Operands& operands, int64_t image) const {
  const Window& height = shape_.depthwise.height;
  const int64_t line_size = shape_.depthwise.width.output * shape_.out_channels;
  const int64_t count = line_pieces_ * channel_pieces_;
  const float* shares = operands.scratch + threads_ * workspace_size_ + image * count * share_size_;
  if (operands.means != nullptr) {
    float* means = operands.means + image * channels_;
    const auto area = static_cast<float>(height.output * shape_.depthwise.width.output);
    std::copy_n(shares, channels_, means);
    for (int64_t i = 1; i < count; ++i) binary(Binary::Add, {means}, {shares + i * share_size_}, means, channels_);
    binary(Binary::Divide, {means}, {&area, true}, means, channels_);
  }
  if (line_size == 0 || channel_pieces_ == 1) return;
  parallel_tasks(line_pieces_, [&](int64_t piece, int) {
    const Range lines = share(height.output, 1, line_pieces_, piece);
    const int64_t size = lines.size() * line_size;
    float* y = operands.y + (image * height.output + lines.begin) * line_size;
    for (int64_t i = 1; i < channel_pieces_; ++i) {
      binary(Binary::Add, {y}, {shares + (piece * channel_pieces_ + i) * share_size_ + lines.begin * line_size}, y,
             size);
    }
    unary(operands.projection.epilogue.activation, y, y, size);
  });
}

}  // namespace rush::kernels
