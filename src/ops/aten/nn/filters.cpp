#include "ops/aten/nn/filters.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/budget.h"

namespace rush::ops {
namespace {

/// The distance between two outputs, counted in inputs.
template <typename T>
T spacing(const Resizing& axis) {
  if (axis.align_corners) return axis.output > 1 ? T(axis.input - 1) / (axis.output - 1) : 0;
  // The bound keeps a tiny factor from giving an infinite spacing.
  return axis.factor > 0 ? T(std::min(1 / *axis.factor, 0x1p32)) : T(axis.input) / axis.output;
}

/// The integer part of `position`, held to `[0, last]`.
int64_t whole_part(double position, int64_t last) { return std::clamp<double>(position, 0, last); }

/// Two taps or four around the output's position. Those past an edge read the edge.
template <typename T>
std::vector<Tap<T>> interpolating_taps(const Resizing& axis, int64_t output, bool cubic) {
  const T step = spacing<T>(axis);
  const T position = axis.align_corners ? step * output : std::fma(step, output + T(0.5), T(-0.5));
  const int64_t last = axis.input - 1;
  const int64_t left = std::clamp<double>(std::floor(position), cubic ? -1 : 0, last);
  const T fraction = std::clamp<T>(position - left, 0, 1);
  if (!cubic) return {{left, 1 - fraction}, {std::min(left + 1, last), fraction}};
  std::vector<Tap<T>> taps;
  for (const int64_t i : {-1, 0, 1, 2}) {
    taps.push_back({std::clamp<int64_t>(left + i, 0, last), cubic_weight<T>(std::abs(i - fraction), kCubicSlope)});
  }
  return taps;
}

double sinc(double x) { return x == 0 ? 1 : std::sin(std::numbers::pi * x) / (std::numbers::pi * x); }

/// Pillow's filters, which widen when shrinking so that every input is read.
template <typename T>
std::vector<Tap<T>> antialiasing_taps(const Resizing& axis, int64_t output, Filter filter) {
  const int radius = filter == Filter::AntialiasedLinear ? 1 : filter == Filter::AntialiasedCubic ? 2 : 3;
  const T step = spacing<T>(axis);
  const T stretch = std::max<T>(step, 1);
  const T centre = step * (output + 0.5);
  const int64_t end = whole_part(centre + radius * stretch + 0.5, axis.input);
  std::vector<Tap<T>> taps;
  T total = 0;
  for (int64_t i = whole_part(centre - radius * stretch + 0.5, axis.input); i < end; ++i) {
    const T distance = std::abs((i - centre + 0.5) * (1 / stretch));
    const T weight = distance >= radius                    ? 0
                     : filter == Filter::AntialiasedLinear ? 1 - distance
                     : filter == Filter::AntialiasedCubic  ? cubic_weight<T>(distance, -0.5)
                                                           : sinc(distance) * sinc(distance / radius);
    taps.push_back({i, weight});
    total += weight;
  }
  for (Tap<T>& tap : taps) tap.weight /= total != 0 ? total : 1;
  return taps;
}

}  // namespace

template <typename T>
FilterTable<T> filter_table(const Resizing& axis, Filter filter) {
  constexpr int64_t kMostTaps = 8;  // For each output, or when antialiasing, for each input.
  check_allocatable(std::max(axis.output, filter <= Filter::Cubic ? 0 : axis.input), kMostTaps * sizeof(Tap<T>));
  FilterTable<T> table(axis.output);
  for (int64_t i = 0; i < axis.output; ++i) {
    table[i] = filter <= Filter::Cubic ? interpolating_taps<T>(axis, i, filter == Filter::Cubic)
                                       : antialiasing_taps<T>(axis, i, filter);
  }
  return table;
}

FilterTable<double> fixed_point_table(const Resizing& axis, Filter filter) {
  FilterTable<double> table = filter_table<double>(axis, filter);
  double largest = 0;
  for (std::vector<Tap<double>>& taps : table) {
    // Taps that read the same edge are rounded as one.
    std::vector<Tap<double>> merged;
    for (const Tap<double>& tap : taps) {
      if (merged.empty() || merged.back().offset != tap.offset) merged.push_back({tap.offset, 0});
      largest = std::max(largest, merged.back().weight += tap.weight);
    }
    taps = std::move(merged);
  }
  double one = 1;
  while (one < 0x1p22 && std::round(2 * one * largest) <= INT16_MAX) one *= 2;
  for (std::vector<Tap<double>>& taps : table) {
    for (Tap<double>& tap : taps) tap.weight = std::round(tap.weight * one) / one;
  }
  return table;
}

template <typename T>
std::vector<int64_t> nearest_inputs(const Resizing& axis, bool centred) {
  const T step = spacing<T>(axis);
  std::vector<int64_t> inputs(check_allocatable(axis.output, sizeof(int64_t)));
  for (int64_t i = 0; i < axis.output; ++i) {
    inputs[i] = whole_part(static_cast<float>(step * (i + (centred ? 0.5 : 0))), axis.input - 1);
  }
  return inputs;
}

template FilterTable<float> filter_table(const Resizing&, Filter);
template FilterTable<double> filter_table(const Resizing&, Filter);
template std::vector<int64_t> nearest_inputs<float>(const Resizing&, bool);
template std::vector<int64_t> nearest_inputs<double>(const Resizing&, bool);

}  // namespace rush::ops
