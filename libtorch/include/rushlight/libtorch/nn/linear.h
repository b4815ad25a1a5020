#pragma once

#include "rushlight/libtorch/nn/init.h"
#include "rushlight/libtorch/nn/layer.h"

// Layers that are one matrix of weights.

namespace rush::libtorch::nn {

namespace functional {
inline Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias = {}) {
  return libtorch::linear(x, weight, bias);
}
}  // namespace functional

struct LinearOptions {
  LinearOptions(int64_t in_features, int64_t out_features) : in_features_(in_features), out_features_(out_features) {}
  TORCH_ARG(int64_t, in_features);
  TORCH_ARG(int64_t, out_features);
  TORCH_ARG(bool, bias) = true;
};

struct LinearImpl : Layer<LinearImpl, LinearOptions> {
  RUSH_TORCH_CONSTRUCTORS(LinearImpl, LinearOptions)
  RUSH_TORCH_PRINTS("Linear(in_features=", options.in_features(), ", out_features=", options.out_features(),
                    ", bias=", options.bias(), ")")

  void reset() override {
    weight = register_parameter("weight", empty({options.out_features(), options.in_features()}));
    bias = register_parameter("bias", options.bias() ? empty(options.out_features()) : Tensor(), options.bias());
    reset_parameters();
  }
  void reset_parameters() { init::like_a_layer(weight, bias); }
  Tensor forward(const Tensor& input) { return linear(input, weight, bias); }

  Tensor weight, bias;
};
TORCH_MODULE(Linear);

struct EmbeddingOptions {
  EmbeddingOptions(int64_t num_embeddings, int64_t embedding_dim)
      : num_embeddings_(num_embeddings), embedding_dim_(embedding_dim) {}
  TORCH_ARG(int64_t, num_embeddings);
  TORCH_ARG(int64_t, embedding_dim);
  TORCH_ARG(std::optional<int64_t>, padding_idx);
  TORCH_ARG(bool, scale_grad_by_freq) = false;
};

struct EmbeddingImpl : Layer<EmbeddingImpl, EmbeddingOptions> {
  RUSH_TORCH_CONSTRUCTORS(EmbeddingImpl, EmbeddingOptions)
  RUSH_TORCH_PRINTS("Embedding(num_embeddings=", options.num_embeddings(), ", embedding_dim=", options.embedding_dim(),
                    print_if(options.padding_idx().has_value(), ", padding_idx=", options.padding_idx().value_or(0)),
                    print_if(options.scale_grad_by_freq(), ", scale_grad_by_freq=true"), ")")

  void reset() override {
    if (options.padding_idx().value_or(0) < 0) *options.padding_idx() += options.num_embeddings();
    weight = register_parameter("weight", empty({options.num_embeddings(), options.embedding_dim()}));
    reset_parameters();
  }
  void reset_parameters() {
    init::normal_(weight);
    if (options.padding_idx()) weight.detach()[*options.padding_idx()] = 0;
  }
  Tensor forward(const Tensor& indices) {
    return embedding(weight, indices, options.padding_idx().value_or(-1), options.scale_grad_by_freq());
  }

  Tensor weight;
};
TORCH_MODULE(Embedding);

}  // namespace rush::libtorch::nn
