// Times the kernels on layers of well-known networks, at one and two threads. For Winograd, GFLOP/s counts the
// operations of the direct method, and so can pass the machine's peak.

#include <benchmark/benchmark.h>
#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <memory>
#include <random>
#include <string>

#include "base/context.h"
#include "base/integers.h"
#include "base/memory.h"
#include "base/thread_pool.h"
#include "kernels/attention.h"
#include "kernels/convolution.h"
#include "kernels/matmul.h"
#include "kernels/pooling.h"
#include "kernels/rows.h"

namespace rush::kernels {
namespace {

constexpr Activation kRelu6{Unary::Clamp, 0, 6};

class Floats {
 public:
  explicit Floats(int64_t count) : bytes_(allocate(count * sizeof(float))) {
    std::minstd_rand engine;
    std::generate_n(get(), count, [&] { return static_cast<float>(engine() % 2001) / 4000 - 0.25f; });
  }

  float* get() const { return reinterpret_cast<float*>(bytes_.get()); }

 private:
  std::shared_ptr<std::byte> bytes_;
};

/// In a network, the other layers push a layer's weights out of the caches between two of its runs. Here, each run
/// takes the next of enough copies to do the same.
class Weights {
 public:
  Weights(int64_t size, bool cold)
      : size_(round_up(size, 16)), copies_(cold ? ceil_div(kColdFloats, size_) : 1), values_(size_ * copies_) {}

  const float* next() { return values_.get() + turn_++ % copies_ * size_; }

 private:
  static constexpr int64_t kColdFloats = 12 << 20;

  int64_t size_;
  int64_t copies_;
  Floats values_;
  int64_t turn_ = 0;
};

void add(const std::string& name, const char* unit, double billions,
         const std::function<void(benchmark::State&)>& body) {
  const auto run = [=](benchmark::State& state) {
    const ContextScope scope;
    context().threads = state.range(0);
    body(state);
    state.counters[unit] = {billions, benchmark::Counter::kIsIterationInvariantRate};
  };
  benchmark::RegisterBenchmark(name.c_str(), run)
      ->ArgName("threads")
      ->Arg(1)
      ->Arg(2)
      ->UseRealTime()
      ->Unit(benchmark::kMicrosecond);
}

void add_matmul(const std::string& network, MatmulShape shape, Activation activation = {}) {
  const auto [m, n, k] = shape;
  add(fmt::format("{}/matmul_{}x{}x{}", network, m, n, k), "GFLOP", 2e-9 * m * n * k, [=](benchmark::State& state) {
    const Floats a(shape.m * shape.k), c(shape.m * shape.n), bias(shape.n);
    Weights weights(packed_matrix_size(shape.k, shape.n), /*cold=*/shape.m > 1);
    const Epilogue epilogue{.bias = bias.get(), .activation = activation};
    while (state.KeepRunning()) matmul(shape, a.get(), shape.k, weights.next(), c.get(), shape.n, epilogue);
  });
}

/// A convolution over a square image, padded by half its taps. Zero `filters` makes it depthwise.
struct Layer {
  int64_t size;
  int64_t channels;
  int64_t filters;
  int64_t taps = 1;
  int64_t stride = 1;
};

void add_convolution(const std::string& name, const ConvolutionShape& shape, Activation activation) {
  const int64_t outputs = shape.height.output * shape.width.output * shape.out_channels;
  const int64_t depth = shape.height.taps * shape.width.taps * shape.in_channels / shape.groups;
  add(name, "GFLOP", 2e-9 * outputs * depth, [=](benchmark::State& state) {
    const auto convolution = Convolution::choose(shape);
    const Floats x(shape.height.input * shape.width.input * shape.in_channels), y(outputs), bias(shape.out_channels);
    const Floats scratch(convolution->scratch_size());
    Weights weights(convolution->packed_size(), /*cold=*/shape.height.input > 1);
    const Epilogue epilogue{.bias = bias.get(), .activation = activation};
    while (state.KeepRunning()) convolution->run(x.get(), weights.next(), y.get(), epilogue, scratch.get());
    state.SetLabel(convolution->packing_format());
  });
}

void add_layers(const std::string& network, Activation activation, std::initializer_list<Layer> layers) {
  for (const auto& [size, channels, filters, taps, stride] : layers) {
    const Window window{size, ceil_div(size, stride), taps, stride, taps / 2};
    const std::string method =
        filters == 0 ? fmt::format("depthwise_{}", channels) : fmt::format("conv_{}_to_{}", channels, filters);
    add_convolution(fmt::format("{}/{}_{}x{}_stride_{}_on_{}", network, method, taps, taps, stride, size),
                    {1, channels, filters == 0 ? channels : filters, filters == 0 ? channels : 1, window, window},
                    activation);
  }
}

void add_attention(const std::string& name, int64_t heads, int64_t length, int64_t depth) {
  add(name, "GFLOP", 4e-9 * heads * length * length * depth, [=](benchmark::State& state) {
    const AttentionShape shape{1, heads, heads, length, length, depth, depth, 0.125f, false};
    const int64_t width = heads * depth;
    const Floats qkv(length * 3 * width), mask(length), out(length * width), scratch(attention_scratch_size(shape));
    const auto part = [&](int index) { return Heads<const float>{qkv.get() + index * width, 0, depth, 3 * width}; };
    while (state.KeepRunning()) {
      attention(shape, part(0), part(1), part(2), {mask.get(), 0, 0, 0}, {out.get(), 0, depth, width}, scratch.get());
    }
  });
}

void add_map(const std::string& name, int64_t count, const std::function<void(const float*, float*)>& kernel) {
  add(name, "Gvalues", 1e-9 * count, [=](benchmark::State& state) {
    const Floats x(count), y(count);
    while (state.KeepRunning()) kernel(x.get(), y.get());
  });
}

void add_convolutional_networks() {
  add_layers("resnet18", kRelu6,
             {{224, 3, 64, 7, 2},
              {56, 64, 64, 3},
              {56, 64, 128, 3, 2},
              {28, 128, 128, 3},
              {28, 128, 256, 3, 2},
              {14, 256, 256, 3},
              {14, 256, 512, 3, 2},
              {7, 512, 512, 3}});
  add_layers("resnet50", kRelu6,
             {{56, 64, 256},
              {56, 256, 64},
              {56, 256, 512, 1, 2},
              {28, 128, 512},
              {28, 512, 128},
              {14, 256, 1024},
              {14, 1024, 256},
              {14, 512, 512, 3, 2},
              {7, 512, 2048},
              {7, 2048, 512}});
  add_layers("mobilenet_v2", kRelu6,
             {{224, 3, 32, 3, 2},
              {112, 32, 0, 3},
              {112, 32, 16},
              {112, 16, 96},
              {112, 96, 0, 3, 2},
              {56, 24, 144},
              {56, 144, 0, 3},
              {56, 144, 24},
              {28, 192, 0, 3},
              {14, 64, 384},
              {14, 384, 0, 3},
              {14, 576, 96},
              {7, 960, 0, 3},
              {7, 960, 160}});
  add_layers("efficientnet_b0", {Unary::Silu},
             {{112, 16, 96}, {56, 144, 0, 5, 2}, {28, 240, 0, 5}, {14, 112, 672}, {14, 672, 0, 5}, {7, 1152, 0, 5}});
  add_layers("convnext", {}, {{56, 96, 0, 7}, {14, 384, 0, 7}});
  add_map("resnet18/max_pool", 112 * 112 * 64, [](const float* x, float* y) {
    PoolSpan spans[56] = {{0, 2, 1}};
    for (int i = 1; i < 56; ++i) spans[i] = {2 * i - 1, 3, 1};
    max_pool({1, 64, 112, 112, spans, spans}, x, y);
  });
}

void add_sequence_networks() {
  add_matmul("minilm", {128, 1152, 384});
  add_matmul("minilm", {128, 1536, 384}, {Unary::Gelu});
  add_matmul("minilm", {128, 384, 1536});
  add_attention("minilm/attention", 12, 128, 32);
  add_map("minilm/layer_norm", 128 * 384, [](const float* x, float* y) { layer_norm({x, x, 1e-12f}, x, y, 128, 384); });
  add_attention("long/attention", 2, 2048, 64);
  add_matmul("long", {2048, 1536, 384});
  add_matmul("lstm", {1, 1024, 256});
  add_matmul("mlp", {1, 128, 256}, {Unary::Elu, 1, 1});
  add_convolution("audio/stft", {1, 1, 258, 1, {}, {640, 4, 256, 128}}, {});
  add_convolution("audio/conv_129_to_128", {1, 129, 128, 1, {}, {4, 4, 3, 1, 1}}, kRelu6);
}

void add_functions() {
  constexpr int64_t kCount = 2048;
  constexpr std::pair<const char*, Unary> kFunctions[] = {
      {"exp", Unary::Exp}, {"tanh", Unary::Tanh}, {"silu", Unary::Silu}, {"gelu", Unary::Gelu}};
  for (const auto& [name, function] : kFunctions) {
    add_map(fmt::format("unary/{}", name), kCount,
            [activation = Activation{function}](const float* x, float* y) { unary(activation, x, y, kCount); });
  }
  add_map("rows/softmax", 64 * 1000, [](const float* x, float* y) { softmax(x, y, 64, 1000); });
}

}  // namespace
}  // namespace rush::kernels

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  rush::kernels::add_convolutional_networks();
  rush::kernels::add_sequence_networks();
  rush::kernels::add_functions();
  benchmark::RunSpecifiedBenchmarks();
  return 0;
}
