#include "kernels/int8/bytewise.h"

#include "kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/int8/bytewise.cpp"
#include <hwy/foreach_target.h>

#include "kernels/int8/bytes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace rush::kernels::HWY_NAMESPACE {

void quantize_run(const float* x, const Grid& grid, uint8_t* y, int64_t count) {
  const GridLanes out(grid);
  for_each_vector(count, [=](int64_t i, auto lanes) { store_bytes(lanes, out.quantize(lanes.load(x + i)), y + i); });
}

void dequantize_run(const uint8_t* x, const Grid& grid, float* y, int64_t count) {
  const Words zero = splat_word(grid.zero_point);
  const Vector scale = splat(grid.scale);
  for_each_vector(
      count, [=](int64_t i, auto lanes) { lanes.store(to_floats(load_bytes(lanes, x + i) - zero) * scale, y + i); });
}

void extremes_of_run(const float* x, int64_t count, Extremes& found) {
  Vector least = zeros();
  Vector most = zeros();
  auto unordered = hn::FirstN(Floats(), 0);
  for_each_vector(count, [&](int64_t i, auto lanes) {
    const Vector v = lanes.load(x + i);
    least = hn::Min(least, v);
    most = hn::Max(most, v);
    unordered = hn::Or(unordered, hn::IsNaN(v));
  });
  found.least = hn::GetLane(hn::MinOfLanes(Floats(), least));
  found.most = hn::AllFalse(Floats(), unordered) ? hn::GetLane(hn::MaxOfLanes(Floats(), most)) : kNaN;
}

void add_runs(const ByteRun& a, const ByteRun& b, const Grid& grid, uint8_t* y, int64_t count) {
  const GridLanes left(a.grid);
  const GridLanes right(b.grid);
  const GridLanes out(grid);
  for_each_vector(count, [=](int64_t i, auto lanes) {
    const Vector sum = left.real(load_bytes(lanes, a.values + i)) + right.real(load_bytes(lanes, b.values + i));
    store_bytes(lanes, out.quantize(sum), y + i);
  });
}

void multiply_runs(const ByteRun& a, const ByteRun& b, const Grid& grid, uint8_t* y, int64_t count) {
  const Words left_zero = splat_word(a.grid.zero_point);
  const Words right_zero = splat_word(b.grid.zero_point);
  const Vector multiplier = splat(a.grid.scale * b.grid.scale * (1 / grid.scale));
  const GridLanes out(grid);
  for_each_vector(count, [=](int64_t i, auto lanes) {
    const Words product =
        (load_bytes(lanes, a.values + i) - left_zero) * (load_bytes(lanes, b.values + i) - right_zero);
    store_bytes(lanes, out.round(to_floats(product) * multiplier), y + i);
  });
}

}  // namespace rush::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace rush::kernels {

HWY_EXPORT(quantize_run);
HWY_EXPORT(dequantize_run);
HWY_EXPORT(extremes_of_run);
HWY_EXPORT(add_runs);
HWY_EXPORT(multiply_runs);

void quantize(const float* x, const Grid& grid, uint8_t* y, int64_t count) {
  HWY_DYNAMIC_DISPATCH(quantize_run)(x, grid, y, count);
}

void dequantize(const uint8_t* x, const Grid& grid, float* y, int64_t count) {
  HWY_DYNAMIC_DISPATCH(dequantize_run)(x, grid, y, count);
}

Extremes extremes(const float* x, int64_t count) {
  Extremes found;
  HWY_DYNAMIC_DISPATCH(extremes_of_run)(x, count, found);
  return found;
}

void add(const ByteRun& a, const ByteRun& b, const Grid& grid, uint8_t* y, int64_t count) {
  HWY_DYNAMIC_DISPATCH(add_runs)(a, b, grid, y, count);
}

void multiply(const ByteRun& a, const ByteRun& b, const Grid& grid, uint8_t* y, int64_t count) {
  HWY_DYNAMIC_DISPATCH(multiply_runs)(a, b, grid, y, count);
}

void look_up(const uint8_t* table, const uint8_t* x, uint8_t* y, int64_t count) {
  _Pragma("GCC unroll 8") for (int64_t i = 0; i < count; ++i) y[i] = table[x[i]];
}

}  // namespace rush::kernels
#endif
