#include "kernels/separable.h"

#include <deque>

#include "kernels/harness.h"

namespace rush::kernels {
namespace {

using Part = SeparableBlock::Part;

/// One layer of a block, and its result by the plain convolutions, which have their own tests.
struct CheckedLayer {
  CheckedLayer(const ConvolutionShape& shape, const Array& x)
      : weights(random_values(shape.out_channels * shape.in_channels / shape.groups * shape.height.taps *
                              shape.width.taps)),
        y(shape.batch * shape.height.output * shape.width.output * shape.out_channels),
        epilogues(y.size(), shape.out_channels),
        method(Convolution::choose(shape)),
        x(x) {}

  void run(const Epilogue& epilogue) const {
    const Array packed = Array::aligned(method->packed_size());
    method->pack(weights.data(), packed.data());
    const Array scratch = Array::aligned(method->scratch_size());
    method->run(x.data(), packed.data(), y.data(), epilogue, scratch.data());
  }

  Array weights;
  Array y;
  Epilogues epilogues;
  std::shared_ptr<const Convolution> method;
  const Array& x;
};

void expect_block_right(int64_t batch, int64_t inputs, int64_t channels, int64_t outputs, Window height, Window width) {
  SCOPED_TRACE(testing::Message() << inputs << ", " << channels << ", " << outputs << " at " << height.input);
  const ConvolutionShape middle{batch, channels, channels, channels, height, width};
  const auto pointwise = [&](int64_t from, int64_t to, int64_t lines, int64_t pixels) {
    return ConvolutionShape{batch, from, to, 1, {lines, lines}, {pixels, pixels}};
  };
  const Array x(random_values(batch * height.input * width.input * (inputs > 0 ? inputs : channels)));
  on_every_target([&] {
    const SeparableBlock block({inputs, middle, outputs});
    std::deque<CheckedLayer> layers;
    std::deque<Array> packed;
    const auto add = [&](Part part, const ConvolutionShape& shape, int which) {
      const CheckedLayer& layer = layers.emplace_back(shape, layers.empty() ? x : layers.back().y);
      Epilogue epilogue = layer.epilogues.all()[which];
      if (part != Part::Projection) epilogue.residual = nullptr;
      layer.run(epilogue);
      float* weights = packed.emplace_back(round_up(block.packed_size(part), 16)).data();
      block.pack(part, layer.weights.data(), weights);
      return SeparableBlock::Layer{weights, epilogue};
    };
    SeparableBlock::Operands operands{x.data()};
    if (inputs > 0) {
      operands.expansion = add(Part::Expansion, pointwise(inputs, channels, height.input, width.input), 1);
    }
    operands.depthwise = add(Part::Depthwise, middle, 2);
    if (outputs > 0) {
      operands.projection = add(Part::Projection, pointwise(channels, outputs, height.output, width.output), 1);
    }

    const Array& expected = layers.back().y;
    const Array y(expected.size()), means(batch * channels), scratch = Array::aligned(block.scratch_size());
    operands.y = y.data();
    operands.means = outputs == 0 ? means.data() : nullptr;
    operands.scratch = scratch.data();
    block.run(operands);
    EXPECT_TRUE(close_to(y, {expected.begin(), expected.end()}, 3e-6));
    if (outputs > 0) return;
    const int64_t area = height.output * width.output;
    std::vector<double> sums(means.size());
    for (int64_t i = 0; i < y.size(); ++i) sums[i / channels / area * channels + i % channels] += y[i] / double(area);
    EXPECT_TRUE(close_to(means, sums, 3e-6));
  });
}

TEST(SeparableBlock, InBandsOfLines) {
  expect_block_right(1, 5, 131, 7, window(37, 3, 2, 1), window(41, 3, 2, 1));
  expect_block_right(2, 3, 100, 0, window(23, 5, 1, 2), window(45, 5, 1, 2));
  expect_block_right(1, 0, 67, 9, window(31, 3, 1, 1), window(30, 3, 1, 0));
}

TEST(SeparableBlock, InSlicesOfChannels) {
  expect_block_right(1, 90, 403, 85, window(5, 3, 1, 1), window(7, 3, 1, 1));
  expect_block_right(3, 130, 300, 0, window(4, 3, 2, 1), window(3, 3, 2, 1));
}

TEST(SeparableBlock, WindowsThatSkipLinesOrSeeOnlyPadding) {
  expect_block_right(1, 2, 190, 3, window(40, 2, 3, 0), window(60, 1, 1, 0));
  expect_block_right(1, 2, 190, 3, window(6, 2, 1, 5), window(90, 3, 1, 4));
  expect_block_right(1, 0, 2, 0, window(1, 1, 1, 0), window(1, 1, 1, 0));
}

}  // namespace
}  // namespace rush::kernels
