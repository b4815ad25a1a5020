// How Winograd's method cuts a convolution into tiles.
//
// A tile is a square of outputs, or a line of them. Everything that the transforms of a tile don't cover joins the
// depth of the product at each point:
// - the taps of the *outer* axis, which is the depth of a volume, or the height when tiles are lines;
// - the *phases* of a strided window, which are its taps that leave the same remainder by the stride;
// - the *chunks* of a filter that is too long for one transform. They lie a tile apart, so chunk `c` of a tile reads
//   the transformed inputs of the tile that is `c` further on.
#pragma once

#include <algorithm>
#include <cstdint>

#include "base/integers.h"
#include "kernels/convolution.h"
#include "kernels/product.h"

namespace rush::kernels {

/// An axis of the convolution, and where it lies in memory.
struct PlacedWindow : Window {
  int64_t x_step = 0;
  int64_t y_step = 0;
  int64_t weight_step = 0;
};

/// An axis that is cut into tiles. Under a dilated window, a tile's outputs are as far apart as the taps.
struct TiledAxis : PlacedWindow {
  /// One that isn't there.
  TiledAxis() = default;
  TiledAxis(const PlacedWindow& window, int64_t points, int64_t outputs)
      : PlacedWindow(window),
        points(points),
        outputs(outputs),
        phases(std::min(stride, taps)),
        chunks(1 + ceil_div(std::max<int64_t>(phase_taps() - chunk_taps(), 0), outputs)),
        tiles_in_series(ceil_div(ceil_div(output, dilation), outputs) + chunks - 1) {}

  int64_t phase_taps() const { return ceil_div(taps, stride); }
  /// The most that the last chunk takes. The others take `outputs`.
  int64_t chunk_taps() const { return points - outputs + 1; }
  /// Only the last tap of a transform counts at the point at infinity.
  bool needs_infinity() const { return phase_taps() == (chunks - 1) * outputs + chunk_taps(); }

  int64_t tiles() const { return std::min(dilation, output) * tiles_in_series; }
  int64_t first_output(int64_t tile) const {
    return tile / tiles_in_series + tile % tiles_in_series * outputs * dilation;
  }

  int64_t points = 1;
  int64_t outputs = 1;
  int64_t phases = 1;
  int64_t chunks = 1;
  int64_t tiles_in_series = 1;  ///< Those that follow on from each other. The last `chunks - 1` have no outputs.
};

/// Tiles are numbered along the columns, then the rows, and then across the batch.
struct Tiling {
  static constexpr int64_t kLinePoints = 8;
  static constexpr int64_t kMostFilterTaps = 512;

  ConvolutionShape shape;
  PlacedWindow outer;
  TiledAxis rows;
  TiledAxis columns;

  bool is_line() const { return rows.points == 1; }
  int64_t count() const { return shape.batch * rows.tiles() * columns.tiles(); }
  int64_t points() const {
    return is_line() && !columns.needs_infinity() ? kLinePoints - 1 : rows.points * columns.points;
  }
  /// The transformed inputs of a tile at one point, as `[phase, channel]`.
  int64_t tile_values() const { return rows.phases * columns.phases * shape.in_channels; }
  /// The depth of a group's product, as `[outer tap, chunk, phase, channel]`.
  int64_t depth() const { return outer.taps * columns.chunks * tile_values() / shape.groups; }
  /// How many positions of the outer axis that many outputs read, padding included.
  int64_t outer_extent(int64_t outputs) const {
    return (outputs - 1) * outer.stride + (outer.taps - 1) * outer.dilation + 1;
  }
};

}  // namespace rush::kernels
