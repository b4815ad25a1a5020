#pragma once

#include <optional>

#include "rushlight/nn/layer.h"

// The layers that have weights.

namespace rush::nn {

struct Linear : Layer<Linear> {
  Linear(int64_t in_features, int64_t out_features, bool bias = true);
  void fields(Fields& f) override;
  std::string code() const override { return returning("torch.linear(input, self.weight, self.bias)"); }

  int64_t in_features;
  int64_t out_features;
  Parameter weight;
  Parameter bias;
};

/// One size stands for all dimensions, as in `Conv2d(3, 16, {3}, {.stride = {2}, .padding = {1}})`.
struct ConvOptions {
  Dims stride = {1};
  Dims padding = {0};
  Dims output_padding = {0};  ///< For a transposed one.
  Dims dilation = {1};
  int64_t groups = 1;
  bool bias = true;
};

namespace detail {

struct Convolution {
  Convolution(int64_t rank, bool transposed, int64_t inputs, int64_t outputs, const Dims& kernel,
              const ConvOptions& options);
  void list(Fields& f);

  int64_t in_channels;
  int64_t out_channels;
  Dims kernel_size;
  Dims stride;
  Dims padding;
  Dims output_padding;
  Dims dilation;
  int64_t groups;
  Parameter weight;
  Parameter bias;
};

template <typename Derived, int Rank, bool Transposed>
struct Conv : Layer<Derived>, Convolution {
  Conv(int64_t in_channels, int64_t out_channels, const Dims& kernel_size, const ConvOptions& options = {})
      : Convolution(Rank, Transposed, in_channels, out_channels, kernel_size, options) {}
  Conv(int64_t in_channels, int64_t out_channels, int64_t kernel_size, const ConvOptions& options = {})
      : Conv(in_channels, out_channels, Dims{kernel_size}, options) {}

  void fields(Fields& f) override { list(f); }
  std::string code() const override {
    return Coded::returning(
        std::string("torch.convolution(input, self.weight, self.bias, self.stride, self.padding, self.dilation, ") +
        (Transposed ? "True" : "False") + ", self.output_padding, self.groups)");
  }
};

}  // namespace detail

struct Conv1d : detail::Conv<Conv1d, 1, false> {
  using Conv::Conv;
};
struct Conv2d : detail::Conv<Conv2d, 2, false> {
  using Conv::Conv;
};
struct ConvTranspose2d : detail::Conv<ConvTranspose2d, 2, true> {
  using Conv::Conv;
};

/// For inputs of any rank, with the channels second.
struct BatchNorm : Layer<BatchNorm> {
  explicit BatchNorm(int64_t num_features, double eps = 1e-5, double momentum = 0.1, bool affine = true,
                     bool track_running_stats = true);
  void fields(Fields& f) override;
  std::string code() const override;

  int64_t num_features;
  double eps;
  double momentum;
  Parameter weight;
  Parameter bias;
  Tensor running_mean;
  Tensor running_var;
  Tensor num_batches_tracked;
};
using BatchNorm1d = BatchNorm;
using BatchNorm2d = BatchNorm;

struct LayerNorm : Layer<LayerNorm> {
  explicit LayerNorm(const Dims& normalized_shape, double eps = 1e-5, bool elementwise_affine = true, bool bias = true);
  void fields(Fields& f) override;
  std::string code() const override {
    return returning("torch.layer_norm(input, self.normalized_shape, self.weight, self.bias, self.eps)");
  }

  Dims normalized_shape;
  double eps;
  Parameter weight;
  Parameter bias;
};

struct GroupNorm : Layer<GroupNorm> {
  GroupNorm(int64_t num_groups, int64_t num_channels, double eps = 1e-5, bool affine = true);
  void fields(Fields& f) override;
  std::string code() const override {
    return returning("torch.group_norm(input, self.num_groups, self.weight, self.bias, self.eps)");
  }

  int64_t num_groups;
  int64_t num_channels;
  double eps;
  Parameter weight;
  Parameter bias;
};

struct Embedding : Layer<Embedding> {
  Embedding(int64_t num_embeddings, int64_t embedding_dim, std::optional<int64_t> padding_idx = std::nullopt);
  void fields(Fields& f) override;
  std::string code() const override { return returning("torch.embedding(self.weight, input, self.padding_idx)"); }

  int64_t num_embeddings;
  int64_t embedding_dim;
  int64_t padding_idx;  ///< -1 for none.
  Parameter weight;
};

/// A linear layer or a convolution, which it freezes, plus a correction of low rank that starts at zero.
/// A model's code that reads its `weight` gets the layer's with the correction added, and its `bias` is the layer's.
struct LoRA : Layer<LoRA> {
  /// The correction is scaled by `alpha / rank`, which by default is 1.
  LoRA(const Ref<>& base, int64_t rank, std::optional<double> alpha = std::nullopt);
  void fields(Fields& f) override;
  std::string code() const override;
  bool has_method(std::string_view name) const override;

  Ref<> base;
  double scaling;
  Parameter lora_A;
  Ref<> lora_down;  ///< For a convolution, in place of `lora_A`: the same convolution with `rank` outputs.
  Parameter lora_B;
};

}  // namespace rush::nn
