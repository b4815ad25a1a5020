#include "kernels/int8/sums.h"

#include <algorithm>

#include "kernels/int8/bytewise.h"
#include "kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/int8/sums.cpp"
#include <hwy/foreach_target.h>

#include "kernels/int8/outlet-inl.h"

HWY_BEFORE_NAMESPACE();
namespace rush::kernels::HWY_NAMESPACE {
namespace {

/// Runs down one vector of columns at a time, which keeps their constants in registers.
template <bool Adds>
HWY_INLINE void requantize_columns(const Sums sums, const Requantization& how, uint8_t* y, int64_t width) {
  const GridLanes grid(how.grid);
  const GridLanes addend_grid(Adds ? how.addend_grid : Grid());
  const GridLanes total_grid(Adds ? how.total_grid : Grid());
  const uint8_t* addend = how.addend;
  for_each_vector(sums.columns, [&](int64_t c, auto lanes) {
    const int64_t column = sums.first_column + c;
    const Words excess = excess_of(sums, c);
    const Vector bias = lanes.load(how.bias + column);
    const Vector multiplier = lanes.load(how.multiplier + column);
    const int32_t* from = sums.values + c;
    int64_t at = sums.first_row * width + column;
    for (int64_t row = 0; row < sums.rows; ++row, from += sums.stride, at += width) {
      Words bytes = grid.round((to_floats(load_words(from) - excess) + bias) * multiplier);
      if constexpr (Adds)
        bytes = total_grid.quantize(grid.real(bytes) + addend_grid.real(load_bytes(lanes, addend + at)));
      store_bytes(lanes, bytes, y + at);
    }
  });
}

/// `scale_sums` for `Vectors` of columns from `first` on.
template <int Vectors, typename Lanes, typename Put>
HWY_INLINE void scale_columns(const Sums& sums, const Dequantization& how, const Outlet& outlet, int64_t first,
                              Lanes lanes, const Put& put) {
  Columns columns[Vectors];
  RUSHLIGHT_UNROLL
  for (int v = 0; v < Vectors; ++v) columns[v].load(sums, how, outlet, first + v * kLanes, lanes);
  const float* residual = how.epilogue.residual;
  const int64_t width = how.width;
  const int64_t ahead = distance_to_next(sums, width);
  const int32_t* from = sums.values + first;
  int64_t start = sums.first_row * width + sums.first_column + first;
  for (int64_t row = 0; row < sums.rows; ++row, from += sums.stride, start += width) {
    RUSHLIGHT_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      const int64_t at = start + v * kLanes;
      const Vector sum = to_floats(load_words(from + v * kLanes) - columns[v].excess);
      Vector value = hn::MulAdd(sum, columns[v].scale, columns[v].bias);
      if (residual != nullptr) {
        prefetch_span<1>(residual, at + ahead);
        value = value + lanes.load(residual + at);
      }
      put(value, columns[v], row, first + v * kLanes, at, lanes);
    }
  }
}

/// Applies the epilogue but for its activation, and calls `put(value, columns, row, column, offset, lanes)`. It goes
/// down as many columns at once as the registers allow, since the rows of a wide output share the cache's sets.
template <typename Put>
HWY_INLINE HWY_FLATTEN void scale_sums(const Sums sums, const Dequantization& how, const Outlet& outlet,
                                       const Put put) {
  constexpr int kVectors = kRegisters / 8;
  int64_t done = 0;
  for (; done + kVectors * kLanes <= sums.columns; done += kVectors * kLanes)
    scale_columns<kVectors>(sums, how, outlet, done, Whole(), put);
  for_each_vector(sums.columns - done,
                  [&](int64_t c, auto lanes) { scale_columns<1>(sums, how, outlet, done + c, lanes, put); });
}

HWY_INLINE void round_run(const float* x, const float* steps, const GridLanes grid, uint8_t* y, int64_t count) {
  for_each_vector(count, [=](int64_t i, auto lanes) {
    store_bytes(lanes, grid.round(lanes.load(x + i) * lanes.load(steps + i)), y + i);
  });
}

}  // namespace

void requantize_sums(const Sums& sums, const Requantization& how, uint8_t* y, int64_t width) {
  if (how.addend != nullptr) return requantize_columns<true>(sums, how, y, width);
  requantize_columns<false>(sums, how, y, width);
}

void dequantize_sums(const Sums& sums, const Dequantization& how) {
  const auto& [input_scale, epilogue, results, width] = how;
  const Activation& activation = epilogue.activation;
  const int64_t start = sums.first_row * width + sums.first_column;
  const Outlet outlet(how);
  if (only_clamps(activation)) {
    if (outlet.floats == nullptr) {
      return scale_sums(sums, how, outlet, [&](Vector y, const Columns& c, int64_t, int64_t, int64_t at, auto lanes) {
        store_bytes(lanes, outlet.grid.round_between(y * c.steps, c.least, c.most), outlet.bytes + at);
      });
    }
    const int64_t ahead = distance_to_next(sums, width);
    return scale_sums(sums, how, outlet, [&](Vector y, const Columns& c, int64_t, int64_t, int64_t at, auto lanes) {
      prefetch_span<1>(outlet.floats, at + ahead);
      y = clamp(y, outlet.low, outlet.high);
      lanes.store(y, outlet.floats + at);
      if (outlet.bytes != nullptr) store_bytes(lanes, outlet.grid.round(y * c.steps), outlet.bytes + at);
    });
  }

  // Any other activation runs over a dense tile.
  constexpr int64_t kTileSize = 2048;
  HWY_ALIGN float tile[kTileSize];
  for (int64_t column = 0; column < sums.columns; column += kTileSize) {
    const int64_t columns = std::min(kTileSize, sums.columns - column);
    for (int64_t row = 0; row < sums.rows; row += kTileSize / columns) {
      const int64_t rows = std::min(kTileSize / columns, sums.rows - row);
      const Sums part{sums.values + row * sums.stride + column,
                      sums.stride,
                      sums.weight_sums + column,
                      sums.zero_point,
                      sums.first_row + row,
                      rows,
                      sums.first_column + column,
                      columns};
      scale_sums(part, how, outlet,
                 [&tile, columns](Vector y, const Columns&, int64_t r, int64_t c, int64_t, auto lanes) {
                   lanes.store(y, tile + r * columns + c);
                 });
      int64_t at = start + row * width + column;
      const bool is_stored = results.floats != nullptr && columns == width;
      float* const activated = is_stored ? results.floats + at : tile;
      kernels::unary(activation, tile, activated, rows * columns);
      for (int64_t r = 0; r < rows; ++r, at += width) {
        const float* y = activated + r * columns;
        if (results.floats != nullptr && !is_stored) std::copy_n(y, columns, results.floats + at);
        if (results.bytes != nullptr)
          round_run(y, results.steps + part.first_column, outlet.grid, results.bytes + at, columns);
      }
    }
  }
}

void round_channels(const float* x, const float* steps, int64_t period, const Grid& grid, uint8_t* y, int64_t count) {
  const GridLanes lanes(grid);
  for (int64_t at = 0; at < count; at += period) round_run(x + at, steps, lanes, y + at, std::min(period, count - at));
}

}  // namespace rush::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace rush::kernels {
namespace {

/// Visits the consecutive runs of outputs that came from `sums`.
template <typename T, typename Visit>
void for_each_run(const Sums& sums, T* y, int64_t width, const Visit& visit) {
  y += sums.first_row * width + sums.first_column;
  if (sums.columns == width) return visit(y, sums.rows * width);
  for (int64_t row = 0; row < sums.rows; ++row) visit(y + row * width, sums.columns);
}

}  // namespace

HWY_EXPORT(requantize_sums);
HWY_EXPORT(dequantize_sums);
HWY_EXPORT(round_channels);

void requantize(const Sums& sums, const Requantization& how, uint8_t* y, int64_t width) {
  HWY_DYNAMIC_DISPATCH(requantize_sums)(sums, how, y, width);
  if (how.table == nullptr) return;
  for_each_run(sums, y, width, [&](uint8_t* run, int64_t count) { look_up(how.table, run, run, count); });
}

void dequantize(const Sums& sums, const Dequantization& how) { HWY_DYNAMIC_DISPATCH(dequantize_sums)(sums, how); }

void quantize_channels(const float* x, const float* steps, int64_t period, const Grid& grid, uint8_t* y,
                       int64_t count) {
  HWY_DYNAMIC_DISPATCH(round_channels)(x, steps, period, grid, y, count);
}

}  // namespace rush::kernels
#endif
