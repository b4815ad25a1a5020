#include "kernels/int8/sums.h"

#include <algorithm>

#include "kernels/int8/bytewise.h"
#include "kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/int8/sums.cpp"
#include <hwy/foreach_target.h>

#include "kernels/int8/bytes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace rush::kernels::HWY_NAMESPACE {
namespace {

HWY_INLINE Words excess_of(const Sums& sums, int64_t column) {
  return load_words(sums.weight_sums + column) * splat_word(sums.zero_point);
}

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

/// Applies the epilogue but for its activation, and calls `put(value, steps, row, column, offset, lanes)`.
template <typename Put>
HWY_INLINE HWY_FLATTEN void scale_sums(const Sums sums, float input_scale, const Epilogue& epilogue,
                                       const float* all_steps, int64_t width, const Put put) {
  const float* residual = epilogue.residual;
  for_each_vector(sums.columns, [&](int64_t c, auto lanes) {
    const int64_t column = sums.first_column + c;
    const Words excess = excess_of(sums, c);
    const Vector scale = lanes.load(epilogue.scale + column) * splat(input_scale);
    const Vector bias = epilogue.bias != nullptr ? lanes.load(epilogue.bias + column) : zeros();
    const Vector steps = all_steps != nullptr ? lanes.load(all_steps + column) : zeros();
    const int32_t* from = sums.values + c;
    int64_t at = sums.first_row * width + column;
    for (int64_t row = 0; row < sums.rows; ++row, from += sums.stride, at += width) {
      const Vector value = hn::MulAdd(to_floats(load_words(from) - excess), scale, bias);
      put(residual != nullptr ? value + lanes.load(residual + at) : value, steps, row, c, at, lanes);
    }
  });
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

void dequantize_sums(const Sums& sums, float input_scale, const Epilogue& epilogue, const Results& results,
                     int64_t width) {
  const Activation& activation = epilogue.activation;
  const int64_t start = sums.first_row * width + sums.first_column;
  const GridLanes grid(results.grid);
  const bool only_clamps = activation.function == Unary::Clamp && activation.alpha <= activation.beta;
  if (only_clamps || activation.function == Unary::Identity) {
    const Vector low = splat(only_clamps ? activation.alpha : -kInfinity);
    const Vector high = splat(only_clamps ? activation.beta : kInfinity);
    float* const floats = results.floats;
    uint8_t* const bytes = results.bytes;
    if (floats == nullptr) {
      return scale_sums(sums, input_scale, epilogue, results.steps, width,
                        [=](Vector y, Vector steps, int64_t, int64_t, int64_t at, auto lanes) {
                          store_bytes(lanes, grid.round(clamp(y, low, high) * steps), bytes + at);
                        });
    }
    scale_sums(sums, input_scale, epilogue, nullptr, width,
               [=](Vector y, Vector, int64_t, int64_t, int64_t at, auto lanes) {
                 lanes.store(clamp(y, low, high), floats + at);
               });
    for (int64_t row = 0, at = start; bytes != nullptr && row < sums.rows; ++row, at += width)
      round_run(floats + at, results.steps + sums.first_column, grid, bytes + at, sums.columns);
    return;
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
      scale_sums(part, input_scale, epilogue, nullptr, width,
                 [&tile, columns](Vector y, Vector, int64_t r, int64_t c, int64_t, auto lanes) {
                   lanes.store(y, tile + r * columns + c);
                 });
      kernels::unary(activation, tile, tile, rows * columns);
      for (int64_t r = 0, at = start + row * width + column; r < rows; ++r, at += width) {
        const float* y = tile + r * columns;
        if (results.floats != nullptr) std::copy_n(y, columns, results.floats + at);
        if (results.bytes != nullptr)
          round_run(y, results.steps + part.first_column, grid, results.bytes + at, columns);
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

void dequantize(const Sums& sums, float input_scale, const Epilogue& epilogue, const Results& results, int64_t width) {
  HWY_DYNAMIC_DISPATCH(dequantize_sums)(sums, input_scale, epilogue, results, width);
}

void quantize_channels(const float* x, const float* steps, int64_t period, const Grid& grid, uint8_t* y,
                       int64_t count) {
  HWY_DYNAMIC_DISPATCH(round_channels)(x, steps, period, grid, y, count);
}

}  // namespace rush::kernels
#endif
