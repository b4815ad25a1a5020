// The C++ front end: layers, losses and optimizers, and fine-tuning with a new head.

#include <torch/nn/functional/loss.h>
#include <torch/torch.h>

#include "show.h"

namespace {

namespace nn = torch::nn;
namespace F = torch::nn::functional;

void fill_weights(const nn::Module& module) {
  const torch::NoGradGuard no_grad;
  double phase = 0;
  for (const torch::Tensor& parameter : module.parameters()) parameter.copy_(waves(parameter.sizes(), ++phase) / 2);
}

/// A few numbers that depend on all of a tensor.
torch::Tensor digest(const torch::Tensor& x) {
  return x.flatten().to(torch::kFloat).dot(waves({x.numel()}, 3)).view({1}) / 10 + 5;
}
torch::Tensor first_of(const torch::Tensor& x) { return x; }
template <typename... Rest>
torch::Tensor first_of(const std::tuple<torch::Tensor, Rest...>& results) {
  return std::get<0>(results);
}

template <typename Layer>
void try_layer(Layer&& layer, const torch::Tensor& input) {
  fill_weights(*layer);
  std::cout << layer << '\n';
  const torch::Tensor output = first_of(layer->forward(input.clone()));
  std::cout << output.sizes() << digest(output) << '\n';
  if (output.requires_grad()) digest(output).backward();
  for (const auto& parameter : layer->named_parameters())
    std::cout << parameter.key() << parameter->sizes() << digest(parameter->grad()) << '\n';
  for (const auto& buffer : layer->named_buffers()) std::cout << buffer.key() << digest(*buffer) << '\n';
  layer->eval();
  std::cout << digest(first_of(layer->forward(input.clone()))) << '\n';
}

void layers() {
  const torch::Tensor signal = waves({2, 4, 6}), image = waves({2, 4, 5, 6}), volume = waves({2, 4, 3, 4, 4});
  try_layer(nn::Linear(6, 2), signal);
  try_layer(nn::Linear(nn::LinearOptions(6, 2).bias(false)), signal);
  try_layer(nn::Embedding(nn::EmbeddingOptions(4, 3).padding_idx(-1)), torch::tensor({0, 3, 1}));
  try_layer(nn::Conv1d(nn::Conv1dOptions(4, 2, 4).padding(torch::kSame).padding_mode(torch::kReflect)), signal);
  try_layer(nn::Conv1d(nn::Conv1dOptions(4, 2, 3).padding(torch::kSame).dilation(2)), signal);
  try_layer(nn::Conv2d(nn::Conv2dOptions(4, 2, {3, 2}).stride(2).padding({1, 0}).groups(2).bias(false)), image);
  try_layer(nn::Conv2d(nn::Conv2dOptions(4, 2, 3).padding(1).padding_mode(torch::kCircular)), image);
  try_layer(nn::Conv3d(4, 2, 2), volume);
  try_layer(nn::ConvTranspose2d(nn::ConvTranspose2dOptions(4, 2, 3).stride(2).padding(1).output_padding(1)), image);
  try_layer(nn::BatchNorm1d(4), signal);
  try_layer(nn::BatchNorm2d(nn::BatchNorm2dOptions(4).momentum(std::nullopt).affine(false)), image);
  try_layer(nn::InstanceNorm2d(nn::InstanceNorm2dOptions(4).affine(true)), image);
  try_layer(nn::LayerNorm(nn::LayerNormOptions({4, 6})), signal);
  try_layer(nn::GroupNorm(2, 4), image);
  try_layer(nn::LSTM(nn::LSTMOptions(6, 3).num_layers(2).bidirectional(true).batch_first(true)), signal);
  try_layer(nn::GRU(6, 3), signal);
  try_layer(nn::RNN(nn::RNNOptions(6, 3).nonlinearity(torch::kReLU).bias(false)), signal);
  try_layer(nn::LSTMCell(6, 3), signal[0]);
  try_layer(nn::GRUCell(6, 3), signal[0]);
  try_layer(nn::MaxPool2d(nn::MaxPool2dOptions(3).stride(2).padding(1).ceil_mode(true)), image);
  try_layer(nn::MaxPool1d(2), signal);
  try_layer(nn::AvgPool3d(2), volume);
  try_layer(nn::AdaptiveAvgPool2d(nn::AdaptiveAvgPool2dOptions({2, 1})), image);
  try_layer(nn::AdaptiveMaxPool1d(2), signal);
  try_layer(
      nn::Upsample(
          nn::UpsampleOptions().scale_factor(std::vector<double>{2, 1.5}).mode(torch::kBilinear).align_corners(true)),
      image);
  try_layer(nn::Sequential(nn::Flatten(), nn::ReLU(true), nn::Dropout(0.0), nn::Identity(), nn::Functional(torch::cos),
                           nn::LogSoftmax(1)),
            image);
  try_layer(
      nn::Sequential(nn::ELU(), nn::CELU(), nn::SELU(), nn::GELU(), nn::SiLU(), nn::Mish(), nn::Tanh(), nn::Softsign(),
                     nn::LeakyReLU(nn::LeakyReLUOptions().negative_slope(0.2)), nn::Hardtanh(), nn::GLU()),
      image);
  try_layer(nn::Sequential({{"a", nn::Softplus()},
                            {"b", nn::ReLU6()},
                            {"c", nn::LogSigmoid()},
                            {"d", nn::Sigmoid()},
                            {"e", nn::Softmax(0)}}),
            image);
  try_layer(nn::Sequential(nn::ReflectionPad2d(nn::ReflectionPad2dOptions({1, 2, 0, 1})), nn::ReplicationPad2d(1),
                           nn::ZeroPad2d(1), nn::ConstantPad1d(1, 0.5), nn::PixelShuffle(2), nn::PReLU()),
            image);
  SHOW(digest(F::grid_sample(image, waves({2, 2, 2, 2}) * 1.5,
                             F::GridSampleFuncOptions().padding_mode(torch::kBorder).align_corners(true))));
  SHOW(nn::utils::rnn::pad_sequence({waves({2}), waves({1})}, true, -1));
  SHOW(digest(F::normalize(F::pad(signal, F::PadFuncOptions({1, 2}).mode(torch::kReplicate)))));
  SHOW(digest(F::interpolate(image, F::InterpolateFuncOptions().size(std::vector<int64_t>{3, 3}))));
  SHOW(digest(F::conv1d(F::layer_norm(signal, F::LayerNormFuncOptions({6})), waves({2, 4, 3}),
                        F::Conv1dFuncOptions().stride(2))));
  SHOW_ERROR(nn::Linear(3, 2)(signal));
  SHOW_ERROR(nn::BatchNorm2d(4)(signal));
  SHOW_ERROR(nn::Conv2d(nn::Conv2dOptions(4, 3, 1).groups(2)));
}

void losses() {
  const torch::Tensor x = waves({3, 4}), y = waves({3, 4}, 1).sigmoid(), classes = torch::tensor({0, 3, 1});
  for (const nn::MSELossOptions::reduction_t& reduction :
       std::vector<nn::MSELossOptions::reduction_t>{torch::kNone, torch::kMean, torch::kSum}) {
    SHOW(digest(F::mse_loss(x, y, F::MSELossFuncOptions().reduction(reduction))));
    SHOW(digest(F::cross_entropy(x, classes, F::CrossEntropyFuncOptions().reduction(reduction).label_smoothing(0.1))));
  }
  SHOW(torch::stack({nn::MSELoss()(x, y), nn::L1Loss(torch::kSum)(x, y), nn::SmoothL1Loss()(x, y),
                     nn::HuberLoss()(x, y), nn::BCELoss()(x.sigmoid(), y), nn::BCEWithLogitsLoss()(x, y),
                     nn::KLDivLoss(torch::kBatchMean)(x, y), nn::NLLLoss()(x, classes), torch::nll_loss(x, classes),
                     torch::mse_loss(x, y, at::Reduction::Sum),
                     nn::CrossEntropyLoss(nn::CrossEntropyLossOptions().weight(y[0]).ignore_index(3))(x, classes)}));
}

template <typename Optimizer, typename Options>
void try_optimizer(const Options& options) {
  nn::Linear first(3, 3), second(3, 1);
  fill_weights(*first);
  fill_weights(*second);
  Optimizer optimizer(std::vector<torch::optim::OptimizerParamGroup>{first->parameters(), second->parameters()},
                      options);
  static_cast<Options&>(optimizer.param_groups()[1].options()).lr(0.02);
  torch::optim::StepLR schedule(optimizer, 2, 0.5);
  for (int step = 0; step < 6; ++step) {
    optimizer.zero_grad(step % 2 == 0);
    second(first(waves({4, 3})).tanh()).square().mean().backward();
    nn::utils::clip_grad_norm_(first->parameters(), 0.1);
    static_cast<torch::optim::Optimizer&>(optimizer).step();
    schedule.step();
  }
  std::cout << first->weight << second->bias << optimizer.param_groups()[0].options().get_lr() << '\n';
}

struct NetImpl : nn::Cloneable<NetImpl> {
  NetImpl() { NetImpl::reset(); }
  void reset() override {
    body = register_module("body", nn::Sequential(nn::Conv2d(1, 2, 3), nn::BatchNorm2d(2), nn::ReLU(), nn::Flatten()));
    blocks = register_module("blocks", nn::ModuleList(nn::Linear(8, 8), nn::Linear(8, 8)));
    head = register_module("head", nn::Linear(8, 10));
    scale = register_parameter("scale", torch::ones({1}));
  }
  torch::Tensor forward(const torch::Tensor& input) {
    torch::Tensor x = body->forward(input);
    for (const auto& block : *blocks) x = x + block->as<nn::Linear>()->forward(x).tanh();
    return head(x) * scale;
  }

  nn::Sequential body{nullptr};
  nn::ModuleList blocks{nullptr};
  nn::Linear head{nullptr};
  torch::Tensor scale;
};
TORCH_MODULE(Net);

void fine_tuning() {
  Net trained, net;
  fill_weights(*trained);
  torch::save(trained, "net.pt");
  torch::load(net, "net.pt");
  const std::shared_ptr<nn::Module> copy = net->clone();
  for (const torch::Tensor& parameter : net->parameters()) parameter.requires_grad_(false);
  net->head = net->replace_module("head", nn::Linear(8, 3));
  fill_weights(*net->head);
  net->to(torch::kDouble);
  std::cout << net << '\n';

  const torch::Tensor images = waves({6, 1, 4, 4}).to(torch::kDouble), labels = torch::tensor({0, 1, 2, 2, 1, 0});
  torch::optim::AdamW optimizer(net->head->parameters(), torch::optim::AdamWOptions(0.05));
  for (int step = 0; step < 4; ++step) {
    SHOW(optimizer
             .step([&] {
               net->zero_grad();
               torch::Tensor loss = F::cross_entropy(net(images), labels);
               loss.backward();
               return loss;
             })
             .item<double>());
  }
  SHOW(digest(copy->as<Net>()->forward(images.to(torch::kFloat))));
  net->apply([](const std::string& path, nn::Module& module) { std::cout << path << ' ' << module.name() << '\n'; });
  SHOW_ERROR(net->replace_module("absent", nn::ReLU()));
  SHOW_ERROR(net->register_module("head", nn::ReLU()));
  SHOW_ERROR(net->register_buffer("a.b", torch::ones({1})));

  std::vector<torch::Tensor> tensors;
  std::stringstream stream;
  torch::save(std::vector{torch::ones({1}), torch::arange(2)}, stream);
  torch::load(tensors, stream);
  SHOW(tensors[1]);
}

void starting_values() {
  const torch::Tensor weight = torch::empty({300, 100, 2}, torch::requires_grad());
  const auto deviation = [](const torch::Tensor& x) { return std::round(x.std().item<double>() * 50); };
  SHOW(deviation(nn::init::kaiming_normal_(weight, 0, torch::kFanOut, torch::kReLU)));
  SHOW(deviation(nn::init::kaiming_uniform_(weight)));
  SHOW(deviation(nn::init::xavier_uniform_(weight, 2)));
  SHOW(deviation(nn::Linear(92, 300)->weight));
  const torch::Tensor rows = nn::init::orthogonal_(torch::empty({2, 5}), 2);
  SHOW(torch::allclose(rows.mm(rows.t()), 4 * nn::init::eye_(torch::empty({2, 2})), 1e-4, 1e-4));
}

}  // namespace

int main() try {
  layers();
  losses();
  try_optimizer<torch::optim::SGD>(torch::optim::SGDOptions(0.1).momentum(0.9).nesterov(true).weight_decay(0.1));
  try_optimizer<torch::optim::Adam>(torch::optim::AdamOptions(0.1).betas({0.8, 0.9}).amsgrad(true));
  try_optimizer<torch::optim::AdamW>(torch::optim::AdamWOptions(0.1));
  try_optimizer<torch::optim::RMSprop>(torch::optim::RMSpropOptions().momentum(0.5).centered(true));
  try_optimizer<torch::optim::Adagrad>(torch::optim::AdagradOptions(0.1).lr_decay(0.1).initial_accumulator_value(0.2));
  SHOW_ERROR(torch::optim::SGD(nn::Linear(1, 1)->parameters(), -1));
  fine_tuning();
  starting_values();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
