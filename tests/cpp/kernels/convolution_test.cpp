#include "kernels/convolution.h"

#include "kernels/harness.h"

namespace rush::kernels {
namespace {

/// The positions that an output's taps read, with -1 for those in the padding.
std::vector<int64_t> positions(const Window& window, int64_t output) {
  std::vector<int64_t> all;
  for (int64_t tap = 0; tap < window.taps; ++tap) {
    const int64_t position = output * window.stride - window.padding + tap * window.dilation;
    all.push_back(position >= 0 && position < window.input ? position : -1);
  }
  return all;
}

/// The same as pixels, for all three axes.
std::vector<int64_t> patch(const ConvolutionShape& shape, int64_t pixel) {
  std::vector<int64_t> all;
  for (const int64_t z : positions(shape.depth, pixel / shape.width.output / shape.height.output)) {
    for (const int64_t y : positions(shape.height, pixel / shape.width.output % shape.height.output)) {
      for (const int64_t x : positions(shape.width, pixel % shape.width.output))
        all.push_back(std::min({x, y, z}) < 0 ? -1 : (z * shape.height.input + y) * shape.width.input + x);
    }
  }
  return all;
}

/// The gaps of the result hold NaN, as those of a new `Array` do.
std::vector<double> convolve(const ConvolutionShape& shape, const Array& x, const Array& weights) {
  const int64_t depth = shape.in_channels / shape.groups;
  std::vector<double> y;
  for (int64_t pixel = 0; pixel < shape.batch * shape.output_pixels(); ++pixel) {
    const std::vector<int64_t> read = patch(shape, pixel % shape.output_pixels());
    const float* image = &x[pixel / shape.output_pixels() * shape.input_pixels() * shape.x_pixel()];
    for (int64_t filter = 0; filter < shape.out_channels; ++filter) {
      const float* group = image + filter / (shape.out_channels / shape.groups) * depth;
      const float* weight = &weights[filter * shape.filter_size()];
      double& sum = y.emplace_back();
      for (int64_t c = 0; c < depth; ++c) {
        for (const int64_t at : read) sum += (at < 0 ? 0 : double{group[at * shape.x_pixel() + c]}) * *weight++;
      }
    }
    y.insert(y.end(), shape.y_gap, kNaN);
  }
  return y;
}

void run(const Convolution& convolution, const Array& x, const Array& weights, const Epilogue& epilogue,
         const Array& y) {
  const Array packed = Array::aligned(convolution.packed_size());
  const Array scratch = Array::aligned(convolution.scratch_size());
  convolution.pack(weights.data(), packed.data());
  convolution.run(x.data(), packed.data(), y.data(), epilogue, scratch.data());
}

/// Checks the results, and that they come from the method whose packing_format starts with `method`.
void expect_right(const std::string& method, const ConvolutionShape& shape, double tolerance = 3e-6) {
  SCOPED_TRACE(testing::Message() << shape.in_channels << " to " << shape.out_channels << " channels, "
                                  << shape.height.taps << " x " << shape.width.taps << " taps over "
                                  << shape.height.input << " x " << shape.width.input);
  const Array x(random_values(shape.batch * shape.input_pixels() * shape.x_pixel()));
  const Array weights(random_values(shape.out_channels * shape.filter_size()));
  const std::vector<double> sums = convolve(shape, x, weights);
  const Epilogues epilogues(std::ssize(sums), shape.y_pixel());
  for (const Epilogue& epilogue : epilogues.all()) {
    const std::vector<double> expected = epilogues.apply(epilogue, sums);
    on_every_target([&] {
      const auto convolution = Convolution::choose(shape);
      EXPECT_TRUE(convolution->packing_format().starts_with(method)) << convolution->packing_format();
      const Array y(std::ssize(sums));
      run(*convolution, x, weights, epilogue, y);
      EXPECT_TRUE(close_to(y, expected, tolerance));
    });
  }
}

TEST(Convolution, Pointwise) {
  expect_right("direct", {2, 13, 21, 1, window(5, 1), window(7, 1)});
  expect_right("direct", {3, 40, 70, 1, window(14, 1, 2), window(15, 1, 2)});
  expect_right("direct", {1, 5, 9, 1, window(3, 1, 1, 1), window(4, 1, 2, 2)});
}

TEST(Convolution, FewInputChannels) {
  expect_right("direct", {2, 3, 19, 1, window(23, 7, 2, 3), window(26, 7, 2, 3)});
  expect_right("direct", {1, 3, 32, 1, window(18, 3, 2, 1), window(17, 3, 2, 1)});
  expect_right("direct", {2, 3, 17, 1, window(17, 8, 8), window(25, 8, 8)});
}

TEST(Convolution, StridesPaddingAndDilation) {
  expect_right("direct", {2, 7, 11, 1, window(9, 3, 1, 2, 2), window(11, 2, 3, 4, 3)});
  expect_right("direct", {1, 131, 35, 1, window(9, 3, 2, 1), window(8, 3, 2, 1)});
  expect_right("direct", {1, 263, 19, 1, window(5, 3, 2, 1), window(6, 3, 2, 1)});  // A block ends within a run.
  expect_right("direct",
               {1, 4, 5, 1, Window{6, 6, 4, 1, 1}, Window{5, 7, 2, 1, 0}});  // More padding after than before.
  expect_right("direct", {2, 4, 5, 1, Window{6, 2, 3, 1, -1}, Window{9, 3, 2, 2, -2}});  // Cropped.
}

TEST(Convolution, OneDimension) {
  expect_right("direct", {2, 1, 258, 1, {}, window(640, 256, 128)});
  expect_right("direct", {1, 2, 3, 1, {}, window(1500, 700, 90, 5)});
  for (const int64_t length : {1, 2, 3, 4}) {
    for (const int64_t stride : {1, 2}) expect_right("direct", {1, 129, 64, 1, {}, window(length, 3, stride, 1)});
  }
}

TEST(Convolution, TapsThatSeeOnlyPadding) {
  expect_right("direct", {2, 5, 6, 1, window(2, 7, 1, 3), window(3, 3, 1, 5, 5)});
  expect_right("direct", {1, 5, 6, 1, window(1, 2, 1, 2, 4), window(4, 2, 9, 2, 3)});
}

TEST(Convolution, FewOutputsInEachGroup) {
  expect_right("planar", {2, 1, 1, 1, {}, window(400, 55)});
  expect_right("planar", {1, 2, 2, 1, {}, window(700, 9, 3, 20, 4)});
  expect_right("planar", {1, 13, 3, 1, window(11, 5, 1, 2), window(12, 5, 1, 2)});
  expect_right("planar", {2, 27, 36, 9, window(21, 3, 2, 1), window(19, 3, 2, 1)});
  expect_right("planar", {1, 12, 36, 12, window(9, 3, 1, 2, 2), window(41, 4, 3, 5)});
  expect_right("planar", {1, 3, 3, 3, Window{14, 10, 3, 1, -2}, Window{25, 12, 3, 2, 0}});  // Cropped, and overhanging.
}

TEST(Convolution, Groups) {
  expect_right("direct", {2, 12, 15, 3, window(11, 3, 1, 1), window(13, 3, 1, 1)});
  expect_right("direct", {1, 64, 140, 2, window(9, 1), window(7, 3, 2)});
  expect_right("direct", {1, 5, 10, 5, window(6, 3, 1, 1), window(6, 3, 1, 1)});
}

TEST(Convolution, NarrowGroups) {
  // Which method takes them depends on the width of a vector.
  for (const int64_t members : {4, 8}) {
    const int64_t channels = 9 * members;
    for (const int64_t stride : {1, 2, 3})
      expect_right("", {2, channels, channels, 9, window(6, 3, stride, 1), window(23, 3, stride, 1), false});
    expect_right("", {1, channels, channels, 9, window(5, 2), window(30, 5, 1, 4, 2), false});
    expect_right("", {1, channels, channels, 9, window(9, 3, 1, 2, 2), window(31, 3, 1, 2, 2), false});
  }
}

TEST(Convolution, WinogradOnLargeMaps) {
  expect_right("winograd F(4", {1, 35, 83, 1, window(15, 3, 1, 1), window(18, 3, 1, 1)}, 1e-5);
  expect_right("winograd F(4", {3, 16, 16, 1, window(33, 3), window(30, 3, 1, 2)}, 1e-5);
}

TEST(Convolution, WinogradOnSmallMaps) {
  expect_right("winograd F(2", {1, 75, 139, 1, window(7, 3, 1, 1), window(7, 3, 1, 1)});
  expect_right("winograd F(2", {2, 96, 96, 1, window(8, 3), window(6, 3, 1, 1)});
}

TEST(Convolution, WinogradAlongALine) {
  for (const int64_t taps : {2, 3, 4, 5, 6, 7, 9, 11, 14})
    expect_right("winograd", {2, 61, 62, 1, {}, window(131, taps, 1, taps / 2)}, 1e-5);
  expect_right("winograd F(4, 5) in lines", {1, 48, 47, 1, {}, window(400, 11, 1, 3, 5)}, 1e-5);
  expect_right("winograd F(7, 2) in lines", {1, 30, 95, 1, {}, window(500, 8, 4, 2)}, 1e-5);
  expect_right("winograd F(4, 5) in lines", {1, 47, 48, 1, window(33, 7, 1, 3), window(5, 1)}, 1e-5);
  expect_right("winograd F(4, 5) in lines", {1, 32, 47, 1, window(21, 3, 2, 2, 2), window(40, 5, 1, 2)}, 1e-5);
}

TEST(Convolution, WinogradOnOtherSquares) {
  expect_right("winograd F(4, 3) in squares", {1, 31, 48, 1, window(23, 3, 1, 2, 2), window(24, 3, 1, 3, 3)}, 1e-5);
  expect_right("winograd F(4, 3) in squares", {1, 93, 141, 3, window(16, 3, 1, 1), window(15, 3, 1, 1)}, 1e-5);
  expect_right("winograd F(3, 4) in squares", {1, 45, 64, 1, window(15, 4), window(18, 4)}, 1e-5);
  expect_right("winograd F(5, 2) in squares", {1, 45, 48, 1, window(21, 2), window(20, 2, 1, 1)}, 1e-5);
  expect_right("winograd F(3, 2) in squares", {1, 16, 96, 1, window(30, 4, 2, 1), window(30, 4, 2, 1)}, 1e-5);
}

TEST(Convolution, Volumes) {
  const Window three = window(8, 3, 1, 1);
  expect_right("direct", {2, 3, 9, 1, window(6, 3, 2, 1), window(7, 2), true, false, window(5, 3, 2, 2, 2)});
  expect_right("direct", {2, 6, 10, 2, window(4, 1), window(5, 2), true, false, window(7, 2, 3)});
  expect_right("winograd", {2, 31, 32, 1, three, three, true, false, window(11, 3, 1, 1)}, 1e-5);
  expect_right("winograd", {1, 32, 63, 1, three, three, true, false, window(9, 3, 2, 3, 2)}, 1e-5);
}

TEST(Convolution, GapsBetweenPixelsAreLeftAlone) {
  const auto with_gaps = [](int64_t inputs, int64_t outputs, int64_t groups, const Window& height,
                            const Window& width) {
    return ConvolutionShape{2, inputs, outputs, groups, height, width, true, false, {}, 5, 3};
  };
  expect_right("direct", with_gaps(6, 21, 1, window(9, 2), window(8, 3)));
  expect_right("direct", with_gaps(10, 14, 2, window(9, 3, 2, 1), window(11, 3, 2, 1)));
  expect_right("depthwise", with_gaps(19, 19, 19, window(4, 3, 1, 1), window(31, 3, 1, 2, 2)));
  expect_right("depthwise", with_gaps(19, 19, 19, {}, window(2000, 9, 1, 4)));
  expect_right("winograd", with_gaps(35, 43, 1, window(12, 3, 1, 1), window(15, 3, 1, 1)), 1e-5);
}

TEST(Convolution, WinogradErrorStaysSmallThroughADeepStack) {
  constexpr int64_t kChannels = 64;
  ConvolutionShape shape{1, kChannels, kChannels, 1, window(16, 3, 1, 1), window(16, 3, 1, 1)};
  const auto winograd = Convolution::choose(shape);
  ASSERT_TRUE(winograd->packing_format().starts_with("winograd F(4"));
  shape.allow_winograd = false;
  const auto direct = Convolution::choose(shape);
  const std::vector<float> image = random_values(16 * 16 * kChannels);
  const Array fast[] = {Array(image), Array(image)};
  const Array plain[] = {Array(image), Array(image)};
  const Epilogue relu{.activation = {Unary::Clamp, 0, kInfinity}};
  for (int layer = 0; layer < 32; ++layer) {
    const Array weights(random_values(kChannels * kChannels * 9, -0.1f, 0.1f));
    run(*winograd, fast[layer % 2], weights, relu, fast[1 - layer % 2]);
    run(*direct, plain[layer % 2], weights, relu, plain[1 - layer % 2]);
  }
  EXPECT_GT(std::ranges::max(plain[0]), 0);
  EXPECT_TRUE(close_to(fast[0], {plain[0].begin(), plain[0].end()}, 1e-5));
}

TEST(Convolution, WinogradCanBeSwitchedOff) {
  expect_right("direct", {1, 32, 32, 1, window(16, 3, 1, 1), window(16, 3, 1, 1), /*allow_winograd=*/false});
}

TEST(Convolution, OverwritesItsResidual) {
  const Window three = window(17, 3, 1, 1);
  for (const int64_t groups : {1, 2, 32}) {
    const ConvolutionShape shape{1, 32, 32, groups, three, three};
    const Array x(random_values(17 * 17 * 32));
    const Array weights(random_values(32 * 32 / groups * 9));
    const std::vector<float> residual = random_values(x.size());
    std::vector<double> expected = convolve(shape, x, weights);
    for (int64_t i = 0; i < x.size(); ++i) expected[i] += residual[i];
    on_every_target([&] {
      const Array y(residual);
      run(*Convolution::choose(shape), x, weights, {.residual = y.data()}, y);
      EXPECT_TRUE(close_to(y, expected, 1e-5)) << groups << " groups";
    });
  }
}

TEST(Convolution, RunsOnMoreThreadsThanItWasChosenFor) {
  const ConvolutionShape shape{1, 32, 32, 1, window(40, 3), window(40, 3)};
  const Array x(random_values(40 * 40 * 32));
  const Array weights(random_values(32 * 32 * 9));
  const std::vector<double> expected = convolve(shape, x, weights);
  const auto convolution = Convolution::choose(shape);
  on_every_target([&] {
    const Array y(std::ssize(expected));
    run(*convolution, x, weights, {}, y);
    EXPECT_TRUE(close_to(y, expected, 1e-5));
  });
}

TEST(Convolution, Depthwise) {
  for (const int64_t taps : {1, 2, 3, 5, 7, 9}) {
    for (const int64_t stride : {1, 2, 3}) {
      const int64_t padding = taps / 2;
      expect_right("depthwise", {2, 19, 19, 19, window(5, taps, stride, padding), window(45, taps, stride, padding)});
    }
  }
  for (const int64_t channels : {8, 12, 24})
    expect_right("depthwise", {1, channels, channels, channels, window(4, 3, 1, 1), window(16, 3, 1, 1)});
  expect_right("depthwise", {1, 96, 96, 96, window(50, 3, 2, 1), window(30, 3, 2, 1)});
  expect_right("depthwise", {1, 32, 32, 32, window(7, 7, 1, 3), window(7, 7, 1, 3)});
  expect_right("depthwise", {1, 32, 32, 32, window(6, 5), window(19, 5, 1, 4)});
  expect_right("depthwise", {1, 35, 35, 35, window(9, 3, 1, 2, 2), window(23, 3, 1, 3, 3)});
  expect_right("depthwise", {1, 16, 16, 16, window(2, 3, 1, 4), window(1, 5, 1, 6)});
  expect_right("depthwise", {3, 1, 1, 1, {}, window(50, 31, 1, 15)});
}

}  // namespace
}  // namespace rush::kernels
