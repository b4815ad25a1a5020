// Kernels whose outputs each read a list of places: bags, windows with their positions, and transposed taps.

#include "kernels/bags.h"
#include "kernels/depthwise_transposed.h"
#include "kernels/harness.h"
#include "kernels/pool_indices.h"

namespace rush::kernels {
namespace {

TEST(Indexed, BagsAtEveryEdgeOfAVector) {
  const std::vector<int64_t> indices = {4, 0, 2, 4, 1, INT64_MIN};  // The last belongs to another bag.
  const Array factors(random_values(5));
  for (const int64_t width : {1, 8, 21, 179}) {
    const Array table(random_values(5 * width));
    std::vector<double> expected(width);
    for (const int64_t entry : {0, 1, 3, 4}) {
      for (int64_t i = 0; i < width; ++i) expected[i] += factors[entry] * table[indices[entry] * width + i] / 4.0;
    }
    on_every_target([&] {
      const Array y(width);
      sum_bag({table.data(), width, indices.data(), factors.data(), 5, 6, 2}, 4, y.data());
      EXPECT_TRUE(close_to(y, expected, 1e-6)) << width;
    });
  }
}

TEST(Indexed, MaximaAreTheFirstLargestOrTheLastNaN) {
  constexpr PoolSpan kWindows[] = {{0, 3, 1}, {2, 3, 1}};
  constexpr float kValues[] = {-kInfinity, -kInfinity, -kInfinity, 0, 1, 1, kNaN};
  for (const int64_t channels : {1, 8, 85}) {
    const Array x(random_values(10 * channels, 0, 6.5));
    for (float& value : x) value = kValues[static_cast<int>(value)];
    std::vector<int64_t> expected;
    for (const PoolSpan& span : kWindows) {
      for (int64_t c = 0; c < channels; ++c) {
        int64_t& best = expected.emplace_back(span.first);
        for (const int64_t tap : {0, 1, 2, 5, 6, 7}) {
          const float value = x[(span.first + tap) * channels + c];
          if (value > x[best * channels + c] || std::isnan(value)) best = span.first + tap;
        }
      }
    }
    on_every_target([&] {
      std::vector<int64_t> found(expected.size());
      locate_maxima({channels, 0, 1, 0, 2, 5, kWindows, 1}, x.data(), found.data());
      EXPECT_EQ(found, expected);
    });
  }
}

Window transposed_window(int64_t input, int64_t taps, int64_t stride, int64_t padding, int64_t dilation = 1) {
  return {input, (input - 1) * stride + (taps - 1) * dilation + 1 - 2 * padding, taps, stride, padding, dilation};
}

void test_depthwise_transposed(int64_t channels, const Window& h, const Window& w, bool planar) {
  const DepthwiseTransposed layer(1, channels, h, w, planar);
  ASSERT_EQ(layer.is_planar, planar);
  const int64_t inputs = h.input * w.input, taps = h.taps * w.taps, outputs = h.output * w.output;
  const auto at = [&](int64_t channel, int64_t i, int64_t count) {
    return planar ? channel * count + i : i * channels + channel;
  };
  const Array x(random_values(channels * inputs)), weights(random_values(channels * taps)),
      bias(random_values(channels));
  std::vector<double> expected(channels * outputs);
  for (int64_t c = 0; c < channels; ++c) {
    for (int64_t o = 0; o < outputs; ++o) expected[at(c, o, outputs)] = bias[c];
    for (int64_t i = 0; i < inputs; ++i) {
      for (int64_t t = 0; t < taps; ++t) {
        const int64_t row = i / w.input * h.stride - h.padding + t / w.taps * h.dilation;
        const int64_t column = i % w.input * w.stride - w.padding + t % w.taps * w.dilation;
        if (row < 0 || row >= h.output || column < 0 || column >= w.output) continue;
        expected[at(c, row * w.output + column, outputs)] += x[at(c, i, inputs)] * weights[at(c, t, taps)];
      }
    }
  }
  on_every_target([&] {
    const Array y(channels * outputs), scratch = Array::aligned(layer.scratch_size());
    layer.run(x.data(), weights.data(), bias.data(), y.data(), scratch.data());
    EXPECT_TRUE(close_to(y, expected, 3e-6));
  });
}

TEST(Indexed, DepthwiseTransposedInEitherLayout) {
  for (const bool planar : {false, true}) {
    test_depthwise_transposed(75, transposed_window(3, 4, 2, 1), transposed_window(11, 4, 2, 1), planar);
    test_depthwise_transposed(3, transposed_window(61, 3, 1, 2), transposed_window(37, 2, 5, 3, 2), planar);
    test_depthwise_transposed(9, transposed_window(1, 2, 7, 0), transposed_window(30, 5, 1, 9, 2), planar);
  }
}

}  // namespace
}  // namespace rush::kernels
