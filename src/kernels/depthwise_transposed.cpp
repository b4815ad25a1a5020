#include "kernels/depthwise_transposed.h"

#include <algorithm>

#include "base/integers.h"
#include "base/parallel.h"
#include "base/watchdog.h"
#include "kernels/targets.h"
#include "kernels/transpose.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/depthwise_transposed.cpp"
#include <hwy/foreach_target.h>

#include "kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace rush::kernels::HWY_NAMESPACE {
namespace {

using Taps = std::vector<DepthwiseTransposed::Tap>;

/// Hides how a pointer was computed, or GCC would compute each vector's address anew, and run out of registers.
template <typename T>
HWY_INLINE T* opaque(T* pointer) {
  asm("" : "+r"(pointer));
  return pointer;
}

/// The outputs of one phase in one line of a channels-last image.
struct PixelRun {
  const DepthwiseTransposed& layer;
  const float* image;
  const float* weights;
  const float* bias;
  int64_t row;  ///< The line's position in its phase.
  const Taps& row_taps;
  const Taps& column_taps;
  float* y;

  /// Some channels of the pixels from position `column` on, which share their weights. Several must all read inside the
  /// line.
  template <int Pixels, int Vectors, typename Lanes>
  HWY_INLINE void compute(int64_t column, int64_t channel, Lanes lanes) const {
    const int64_t channels = layer.channels;
    Vector sums[Pixels][Vectors];
    RUSHLIGHT_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      const Vector start = bias != nullptr ? lanes.load(bias + channel + v * kLanes) : zeros();
      RUSHLIGHT_UNROLL
      for (int p = 0; p < Pixels; ++p) sums[p][v] = start;
    }
    for (const auto& down : row_taps) {
      if (static_cast<uint64_t>(row + down.shift) >= layer.rows.input) continue;
      const float* line = image + (row + down.shift) * layer.columns.input * channels + channel;
      const float* taps = weights + down.index * layer.columns.taps * channels + channel;
      for (const auto& across : column_taps) {
        if (Pixels == 1 && static_cast<uint64_t>(column + across.shift) >= layer.columns.input) continue;
        const float* w = taps + across.index * channels;
        const float* x[Pixels];
        RUSHLIGHT_UNROLL
        for (int p = 0; p < Pixels; ++p) x[p] = opaque(line + (column + across.shift + p) * channels);
        RUSHLIGHT_UNROLL
        for (int v = 0; v < Vectors; ++v) {
          const Vector weight = lanes.load(w + v * kLanes);
          RUSHLIGHT_UNROLL
          for (int p = 0; p < Pixels; ++p) sums[p][v] = hn::MulAdd(lanes.load(x[p] + v * kLanes), weight, sums[p][v]);
        }
      }
    }
    const int64_t step = layer.columns.stride * channels;
    float* const first = y + column * step + channel;
    RUSHLIGHT_UNROLL
    for (int p = 0; p < Pixels; ++p) {
      float* const to = opaque(first + p * step);
      RUSHLIGHT_UNROLL
      for (int v = 0; v < Vectors; ++v) lanes.store(sums[p][v], to + v * kLanes);
    }
  }

  template <int Pixels>
  HWY_NOINLINE void compute_pixels(int64_t column) const {
    int64_t c = 0;
    for (; c + 4 * kLanes <= layer.channels; c += 4 * kLanes) compute<Pixels, 4>(column, c, Whole());
    for_each_vector(layer.channels - c, [&](int64_t j, auto lanes) { compute<Pixels, 1>(column, c + j, lanes); });
  }
};

}  // namespace

/// One output line of a channels-last image, with the channels in the lanes.
void spread_line(const DepthwiseTransposed& layer, int64_t line, const float* image, const float* weights,
                 const float* bias, float* y) {
  const Taps& row_taps = layer.rows.phases[line % layer.rows.stride];
  const int64_t row = line / layer.rows.stride;
  const auto& columns = layer.columns;
  constexpr int kPixels = 3;  // With 4 vectors each and a weight, they fill 13 of 16 registers.
  for (int64_t first = 0; first < columns.positions; first += kPixels) {
    if (first % (64 * kPixels) == 0) checkpoint(64 * kPixels * layer.channels * columns.taps * std::ssize(row_taps));
    for (int64_t phase = 0; phase < std::ssize(columns.phases); ++phase) {
      const Taps& taps = columns.phases[phase];
      const PixelRun run{layer, image, weights, bias, row, row_taps, taps, y + phase * layer.channels};
      const int64_t last = first + kPixels - 1;
      const auto exists = [&](int64_t column) { return column * columns.stride + phase < columns.output; };
      if (exists(last) && (taps.empty() || (first + taps.back().shift >= 0 && last + taps[0].shift < columns.input))) {
        run.compute_pixels<kPixels>(first);
      } else {
        for (int64_t column = first; column <= last && exists(column); ++column) run.compute_pixels<1>(column);
      }
    }
  }
}

/// One phase of a band of a plane, with the positions in the lanes. It runs on to the end of a group of vectors.
void filter_frame(const DepthwiseTransposed& layer, const Taps& row_taps, const Taps& column_taps, const float* frame,
                  const float* weights, float bias, float* y, int64_t count) {
  constexpr int kVectors = 8;  // As many sums as the multiply-adds have in flight.
  for (int64_t i = 0; i < count; i += kVectors * kLanes) {
    if (i % 4096 == 0) checkpoint(4096 * std::ssize(row_taps) * std::ssize(column_taps));
    Vector sums[kVectors];
    RUSHLIGHT_UNROLL
    for (Vector& sum : sums) sum = splat(bias);
    for (const auto& down : row_taps) {
      const float* line = frame + (down.shift - layer.rows.least_shift) * layer.frame_width + i;
      for (const auto& across : column_taps) {
        const float* x = line + (across.shift - layer.columns.least_shift);
        const Vector weight = splat(weights[down.index * layer.columns.taps + across.index]);
        RUSHLIGHT_UNROLL
        for (int v = 0; v < kVectors; ++v) sums[v] = hn::MulAdd(load(x + v * kLanes), weight, sums[v]);
      }
    }
    RUSHLIGHT_UNROLL
    for (int v = 0; v < kVectors; ++v) store(sums[v], y + i + v * kLanes);
  }
}

}  // namespace rush::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace rush::kernels {

HWY_EXPORT(spread_line);
HWY_EXPORT(filter_frame);

namespace {

constexpr int64_t kWidestGroup = 128;  // The floats in a group of the widest vectors.

/// The outputs of one plane from position `first` of its rows on.
void spread_band(const DepthwiseTransposed& layer, int64_t first, const float* x, const float* weights, float bias,
                 float* y, float* frame) {
  const auto& rows = layer.rows;
  const auto& columns = layer.columns;
  const int64_t height = std::min(layer.band, rows.positions - first);
  const int64_t top = first + rows.least_shift;
  const int64_t begin_row = std::max<int64_t>(top, 0);
  const int64_t end_row = std::min(top + height + rows.spread, rows.input);
  const int64_t begin_column = std::max<int64_t>(columns.least_shift, 0);
  const int64_t end_column = std::min(columns.least_shift + layer.frame_width, columns.input);
  std::fill_n(frame, layer.frame_size, 0.0f);
  if (begin_row < end_row && begin_column < end_column) {
    copy_rows(x + begin_row * columns.input + begin_column, columns.input,
              frame + (begin_row - top) * layer.frame_width + (begin_column - columns.least_shift), layer.frame_width,
              end_row - begin_row, end_column - begin_column);
  }

  float* phases = frame + layer.frame_size;
  const int64_t whole = columns.output / columns.stride;
  for (int64_t row_phase = 0; row_phase < std::ssize(rows.phases); ++row_phase) {
    for (int64_t phase = 0; phase < std::ssize(columns.phases); ++phase) {
      HWY_DYNAMIC_DISPATCH(filter_frame)
      (layer, rows.phases[row_phase], columns.phases[phase], frame, weights, bias, phases + phase * layer.phase_size,
       height * layer.frame_width);
    }
    for (int64_t i = 0, row = first * rows.stride + row_phase; i < height && row < rows.output;
         ++i, row += rows.stride) {
      const float* from = phases + i * layer.frame_width;
      float* to = y + row * columns.output;
      if (whole > 0) transpose(from, layer.phase_size, to, columns.stride, columns.stride, whole);
      for (int64_t j = whole * columns.stride, phase = 0; j < columns.output; ++j, ++phase)
        to[j] = from[phase * layer.phase_size + whole];
    }
  }
}

int64_t band_scratch_size(const DepthwiseTransposed& layer) {
  return layer.frame_size + layer.phase_size * std::ssize(layer.columns.phases);
}

}  // namespace

[[gnu::cold]] DepthwiseTransposed::Axis::Axis(const Window& window)
    : input(window.input),
      output(window.output),
      taps(window.taps),
      stride(window.stride),
      positions(ceil_div(output, stride)),
      phases(std::min(stride, output)) {
  for (int64_t tap = 0; tap < taps; ++tap) {
    const int64_t reached = tap * window.dilation - window.padding;  // By the first input.
    const int64_t phase = floor_mod(reached, stride);
    if (phase >= output) continue;
    const int64_t shift = -floor_div(reached, stride);
    phases[phase].push_back({tap, shift});
    if (least_shift != INT64_MAX) spread += least_shift - shift;
    least_shift = shift;
  }
  if (least_shift == INT64_MAX) least_shift = 0;
}

DepthwiseTransposed::DepthwiseTransposed(int64_t images, int64_t channel_count, const Window& height,
                                         const Window& width, bool offers_planes)
    : batch(images), channels(channel_count), rows(height), columns(width) {
  // Short lines would be mostly frame, and would be interleaved a value at a time.
  constexpr int64_t kShortestLine = 8;
  is_planar = offers_planes && columns.positions >= kShortestLine && columns.spread <= 2 * columns.positions &&
              rows.spread <= 2 * rows.positions;
  if (!is_planar) return;
  constexpr int64_t kBandValues = 4096;  // With its frame, a band this large stays in the first-level cache.
  frame_width = columns.positions + columns.spread;
  const int64_t tallest = std::max(kBandValues / (frame_width * std::ssize(columns.phases)), rows.spread + 1);
  band = ceil_div(rows.positions, ceil_div(rows.positions, tallest));
  // One more cache line keeps the phases from lying a power of two apart.
  phase_size = round_up(band * frame_width, kWidestGroup) + 16;
  frame_size = round_up(phase_size + rows.spread * frame_width + columns.spread, 16);
}

int64_t DepthwiseTransposed::scratch_size() const { return band_scratch_size(*this) * thread_count(); }

void DepthwiseTransposed::run(const float* x, const float* weights, const float* bias, float* y, float* scratch) const {
  const int64_t inputs = rows.input * columns.input;
  const int64_t filter_size = rows.taps * columns.taps;
  if (!is_planar) {
    const int64_t line_size = columns.output * channels;
    const int64_t cost = line_size * ceil_div(rows.taps, rows.stride) * ceil_div(columns.taps, columns.stride);
    return parallel_each(batch * rows.output, cost, [&](int64_t line) {
      const float* image = x + line / rows.output * inputs * channels;
      HWY_DYNAMIC_DISPATCH(spread_line)(*this, line % rows.output, image, weights, bias, y + line * line_size);
    });
  }
  const int64_t bands = ceil_div(rows.positions, band);
  const int64_t count = batch * channels * bands;
  constexpr int64_t kTaskOutputs = 16384;  // A few microseconds.
  const int64_t each = ceil_div(kTaskOutputs, ceil_div(rows.output, bands) * columns.output);
  parallel_tasks(ceil_div(count, each), [&](int64_t task, int worker) {
    for (int64_t i = task * each; i < std::min((task + 1) * each, count); ++i) {
      const int64_t plane = i / bands;
      const int64_t channel = plane % channels;
      spread_band(*this, i % bands * band, x + plane * inputs, weights + channel * filter_size,
                  bias != nullptr ? bias[channel] : 0, y + plane * rows.output * columns.output,
                  scratch + worker * band_scratch_size(*this));
    }
  });
}

}  // namespace rush::kernels
#endif
