#include "kernels/rows.h"

#include <cmath>

#include "base/parallel.h"
#include "kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/rows.cpp"
#include <hwy/foreach_target.h>

#include "kernels/reduce-inl.h"

HWY_BEFORE_NAMESPACE();
namespace rush::kernels::HWY_NAMESPACE {

void softmax_row(const float* x, float* y, int64_t count) {
  const Vector peak = splat(largest(count, [&](int64_t i, auto lanes) { return lanes.load(x + i); }));
  const double total = sum(count, [&](int64_t i, auto lanes) {
    const Vector weight = exp(lanes.load(x + i) - peak);
    lanes.store(weight, y + i);
    return weight;
  });
  const Vector scale = splat(1 / total);
  for_each_vector(count, [&](int64_t i, auto lanes) { lanes.store(lanes.load(y + i) * scale, y + i); });
}

void log_softmax_row(const float* x, float* y, int64_t count) {
  const Vector peak = splat(largest(count, [&](int64_t i, auto lanes) { return lanes.load(x + i); }));
  const double total = sum(count, [&](int64_t i, auto lanes) { return exp_of_negative(lanes.load(x + i) - peak); });
  // Subtracted one after the other, because a large peak would swallow the logarithm.
  const Vector log_total = splat(std::log(total));
  for_each_vector(count, [&](int64_t i, auto lanes) { lanes.store(lanes.load(x + i) - peak - log_total, y + i); });
}

double sum_row(const float* x, int64_t count) {
  return sum(count, [&](int64_t i, auto lanes) { return lanes.load(x + i); });
}

void layer_norm_row(const LayerNorm& norm, const float* x, float* y, int64_t count) {
  const double share = 1.0 / count;
  const float mean = sum_row(x, count) * share;
  float rest_of_mean = 0;
  const auto centred = [&](int64_t i, auto lanes) { return lanes.load(x + i) - splat(mean) - splat(rest_of_mean); };
  const auto square = [&](int64_t i, auto lanes) { return centred(i, lanes) * centred(i, lanes); };
  float variance = sum(count, square) * share;
  if (mean * mean > variance) {
    // This far from zero, the rounding of the mean shows against the spread.
    rest_of_mean = sum(count, centred) * share;
    variance = sum(count, square) * share;
  }
  const Vector scale = splat(1 / std::sqrt(variance + norm.epsilon));
  for_each_vector(count, [=](int64_t i, auto lanes) {
    Vector v = (lanes.load(x + i) - splat(mean) - splat(rest_of_mean)) * scale;
    if (norm.weight != nullptr) v = v * lanes.load(norm.weight + i);
    if (norm.bias != nullptr) v = v + lanes.load(norm.bias + i);
    lanes.store(v, y + i);
  });
}

}  // namespace rush::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace rush::kernels {

HWY_EXPORT(softmax_row);
HWY_EXPORT(log_softmax_row);
HWY_EXPORT(sum_row);
HWY_EXPORT(layer_norm_row);

void softmax(const float* x, float* y, int64_t rows, int64_t columns) {
  parallel_each(rows, 4 * columns,
                [&](int64_t row) { HWY_DYNAMIC_DISPATCH(softmax_row)(x + row * columns, y + row * columns, columns); });
}

void log_softmax(const float* x, float* y, int64_t rows, int64_t columns) {
  parallel_each(rows, 4 * columns, [&](int64_t row) {
    HWY_DYNAMIC_DISPATCH(log_softmax_row)(x + row * columns, y + row * columns, columns);
  });
}

void sum_rows(const float* x, float* y, int64_t rows, int64_t columns, float scale) {
  parallel_each(rows, columns,
                [&](int64_t row) { y[row] = scale * HWY_DYNAMIC_DISPATCH(sum_row)(x + row * columns, columns); });
}

void layer_norm(const LayerNorm& norm, const float* x, float* y, int64_t rows, int64_t columns) {
  parallel_each(rows, 4 * columns, [&](int64_t row) {
    HWY_DYNAMIC_DISPATCH(layer_norm_row)(norm, x + row * columns, y + row * columns, columns);
  });
}

}  // namespace rush::kernels
#endif
