// The C++ layers and optimizers against the operators and formulas that define them. Python's tests compare those
// operators with PyTorch.

#include <cmath>

#include "expect_error.h"
#include "rushlight/rushlight.h"

namespace rush {
namespace {

template <typename... Args>
Value aten(const std::string& name, const Args&... args) {
  return call_operator("aten::" + name, Arguments::of(args...));
}

void expect_close(const Tensor& got, const Value& wanted) {
  EXPECT_EQ(got.sizes(), wanted.tensor().sizes());
  EXPECT_THAT(got.to_vector<float>(), testing::Pointwise(testing::FloatNear(1e-5), wanted.tensor().to_vector<float>()));
}

TEST(Layers, WithoutWeightsCallTheirOperators) {
  const Tensor x = aten("randn", Dims{2, 4, 6}).tensor() * 4;
  const std::pair<nn::Ref<>, Value> cases[] = {
      {nn::Identity(), x},
      {nn::Flatten(), aten("flatten", x, 1)},
      {nn::Dropout(0), x},
      {nn::ReLU(), aten("relu", x)},
      {nn::ReLU6(), aten("relu6", x)},
      {nn::LeakyReLU(0.2), aten("leaky_relu", x, 0.2)},
      {nn::ELU(2), aten("elu", x, 2)},
      {nn::GELU(), aten("gelu", x)},
      {nn::SiLU(), aten("silu", x)},
      {nn::Sigmoid(), aten("sigmoid", x)},
      {nn::Tanh(), aten("tanh", x)},
      {nn::Hardswish(), aten("hardswish", x)},
      {nn::Hardsigmoid(), aten("hardsigmoid", x)},
      {nn::Softmax(1), aten("softmax", x, 1)},
      {nn::LogSoftmax(1), aten("log_softmax", x, 1)},
      {nn::MaxPool1d(Dims{2}), aten("max_pool1d", x, 2)},
      {nn::MaxPool2d(Dims{2}), aten("max_pool2d", x, 2)},
      {nn::AvgPool1d(Dims{2}), aten("avg_pool1d", x, 2)},
      {nn::AvgPool2d(Dims{2}), aten("avg_pool2d", x, 2)},
      {nn::AdaptiveAvgPool1d(4), aten("adaptive_avg_pool1d", x, 4)},
      {nn::AdaptiveAvgPool2d(3), aten("adaptive_avg_pool2d", x, 3)},
      {nn::AdaptiveMaxPool2d(3), aten("adaptive_max_pool2d", x, 3)[0]},
      {nn::Sequential{nn::Tanh(), nn::ReLU()}, aten("relu", tanh(x))},
  };
  for (const auto& [layer, wanted] : cases) {
    SCOPED_TRACE(layer->type_name());
    expect_close(layer(x).tensor(), wanted);
  }
}

TEST(Layers, WithWeightsCallTheirOperators) {
  const Tensor x = aten("randn", Dims{2, 4, 6, 6}).tensor();
  nn::Conv2d conv(4, 6, 3, {.stride = {2}, .padding = {1}, .groups = 2});
  expect_close(conv(x), aten("conv2d", x, Tensor(conv.weight), Tensor(conv.bias), 2, 1, 1, 2));
  nn::ConvTranspose2d up(4, 2, 3, {.stride = {2}, .output_padding = {1}});
  expect_close(up(x), aten("conv_transpose2d", x, Tensor(up.weight), Tensor(up.bias), 2, 0, 1));
  expect_close(nn::LayerNorm(Dims{6})(x), aten("layer_norm", x, Dims{6}));
  expect_close(nn::GroupNorm(2, 4)(x), aten("group_norm", x, 2));
  nn::BatchNorm norm(4);
  expect_close(norm(x), aten("batch_norm", x, Value(), Value(), Value(), Value(), true, 0.1, 1e-5, false));
  expect_close(norm.running_mean, aten("mean", x, Dims{0, 2, 3}).tensor() * 0.1);
  nn::Embedding table(5, 3, -1);
  expect_close(table(Tensor::from(std::vector<int64_t>{4, 4})), zeros({2, 3}));
}

TEST(Layers, ForSequencesCallTheirOperators) {
  const Tensor x = aten("randn", Dims{5, 2, 4}).tensor(), start = zeros({2, 2, 3});
  const auto weights = [](const nn::Module& layer) {
    const nn::Parameters all = layer.parameters();
    return List(std::vector<Value>(all.begin(), all.end()));
  };
  nn::LSTM lstm(4, 3, {.bidirectional = true});
  expect_close(lstm(x).first, aten("lstm", x, List{start, start}, weights(lstm), true, 1, 0.0, true, true, false)[0]);
  nn::GRU gru(4, 3, {.num_layers = 2});
  expect_close(gru(x).second, aten("gru", x, start, weights(gru), true, 2, 0.0, true, false, false)[1]);
  nn::MultiheadAttention attention(4, 2, 0, true, true);
  const List parts = weights(attention);
  const std::vector<Value>& w = parts.items();
  const NoGrad no_grad;
  expect_close(attention(x, x, x).first,
               aten("_native_multi_head_attention", x, x, x, 4, 2, w[0], w[1], w[2], w[3])[0]);
}

TEST(Optimizers, RmspropAndAdagradDivideByTheRootOfTheSquares) {
  const auto after_two_steps = [](const auto& make) {
    const Tensor x = zeros({1}).requires_grad_();
    auto optimizer = make(optim::Group(std::vector{x}));
    for (const double slope : {3.0, 4.0}) {
      x.set_grad(full({1}, slope, DType::Float32));
      optimizer.step();
    }
    return x.item<double>();
  };
  EXPECT_NEAR(after_two_steps([](const optim::Group& x) { return optim::Adagrad(x, {.lr = 1}); }), -1.8, 1e-6);
  EXPECT_NEAR(after_two_steps([](const optim::Group& x) { return optim::RMSprop(x, {.lr = 1, .alpha = 0.75}); }),
              -3 / 1.5 - 4 / std::sqrt(0.75 * 2.25 + 4), 1e-6);
}

}  // namespace
}  // namespace rush
