#include "kernels/int8/sums.h"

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

}  // namespace

void requantize_sums(const Sums& sums, const Requantization& how, uint8_t* y, int64_t width) {
  if (how.addend != nullptr) return requantize_columns<true>(sums, how, y, width);
  requantize_columns<false>(sums, how, y, width);
}

void dequantize_sums(const Sums& given, float input_scale, const Epilogue& epilogue, float* y, int64_t width) {
  const Sums sums = given;
  const float* residual = epilogue.residual;
  for_each_vector(sums.columns, [&](int64_t c, auto lanes) {
    const int64_t column = sums.first_column + c;
    const Words excess = excess_of(sums, c);
    const Vector scale = lanes.load(epilogue.scale + column) * splat(input_scale);
    const Vector bias = epilogue.bias != nullptr ? lanes.load(epilogue.bias + column) : zeros();
    const int32_t* from = sums.values + c;
    int64_t at = sums.first_row * width + column;
    for (int64_t row = 0; row < sums.rows; ++row, from += sums.stride, at += width) {
      const Vector value = hn::MulAdd(to_floats(load_words(from) - excess), scale, bias);
      lanes.store(residual != nullptr ? value + lanes.load(residual + at) : value, y + at);
    }
  });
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

void requantize(const Sums& sums, const Requantization& how, uint8_t* y, int64_t width) {
  HWY_DYNAMIC_DISPATCH(requantize_sums)(sums, how, y, width);
  if (how.table == nullptr) return;
  for_each_run(sums, y, width, [&](uint8_t* run, int64_t count) { look_up(how.table, run, run, count); });
}

void dequantize(const Sums& sums, float input_scale, const Epilogue& epilogue, float* y, int64_t width) {
  HWY_DYNAMIC_DISPATCH(dequantize_sums)(sums, input_scale, epilogue, y, width);
  if (epilogue.activation.function == Unary::Identity) return;
  for_each_run(sums, y, width, [&](float* run, int64_t count) { unary(epilogue.activation, run, run, count); });
}

}  // namespace rush::kernels
#endif
