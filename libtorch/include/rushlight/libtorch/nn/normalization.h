#pragma once

#include "rushlight/libtorch/nn/init.h"
#include "rushlight/libtorch/nn/layer.h"

// Norms, as functions and as layers.

namespace rush::libtorch::nn {

/// A norm's scale and shift, which are undefined unless it is affine.
template <typename Derived, typename Options>
struct AffineNorm : Layer<Derived, Options> {
  using Layer<Derived, Options>::Layer;

  Tensor weight, bias;

 protected:
  void register_affine(bool is_affine, IntArrayRef sizes) {
    weight = this->register_parameter("weight", is_affine ? ones(sizes) : Tensor(), is_affine);
    bias = this->register_parameter("bias", is_affine ? zeros(sizes) : Tensor(), is_affine);
  }
};

struct LayerNormOptions {
  LayerNormOptions(std::vector<int64_t> normalized_shape) : normalized_shape_(std::move(normalized_shape)) {}
  TORCH_ARG(std::vector<int64_t>, normalized_shape);
  TORCH_ARG(double, eps) = 1e-5;
  TORCH_ARG(bool, elementwise_affine) = true;
};

struct LayerNormImpl : AffineNorm<LayerNormImpl, LayerNormOptions> {
  explicit LayerNormImpl(const LayerNormOptions& given) : AffineNorm(given) { LayerNormImpl::reset(); }
  RUSH_TORCH_PRINTS("LayerNorm(", IntArrayRef(options.normalized_shape()), ", eps=", options.eps(),
                    ", elementwise_affine=", options.elementwise_affine(), ")")

  void reset() override { register_affine(options.elementwise_affine(), options.normalized_shape()); }
  Tensor forward(const Tensor& input) {
    return layer_norm(input, options.normalized_shape(), weight, bias, options.eps());
  }
};
TORCH_MODULE(LayerNorm);

struct GroupNormOptions {
  GroupNormOptions(int64_t num_groups, int64_t num_channels) : num_groups_(num_groups), num_channels_(num_channels) {}
  TORCH_ARG(int64_t, num_groups);
  TORCH_ARG(int64_t, num_channels);
  TORCH_ARG(double, eps) = 1e-5;
  TORCH_ARG(bool, affine) = true;
};

struct GroupNormImpl : AffineNorm<GroupNormImpl, GroupNormOptions> {
  explicit GroupNormImpl(const GroupNormOptions& given) : AffineNorm(given) { GroupNormImpl::reset(); }
  GroupNormImpl(int64_t num_groups, int64_t num_channels) : GroupNormImpl(GroupNormOptions(num_groups, num_channels)) {}
  RUSH_TORCH_PRINTS("GroupNorm(", options.num_groups(), ", ", options.num_channels(), ", eps=", options.eps(),
                    ", affine=", options.affine(), ")")

  void reset() override { register_affine(options.affine(), options.num_channels()); }
  Tensor forward(const Tensor& input) { return group_norm(input, options.num_groups(), weight, bias, options.eps()); }
};
TORCH_MODULE(GroupNorm);

/// Those of batch norm, or of instance norm.
template <bool kOverBatch>
struct ChannelNormOptions {
  ChannelNormOptions(int64_t num_features) : num_features_(num_features) {}
  TORCH_ARG(int64_t, num_features);
  TORCH_ARG(double, eps) = 1e-5;
  /// With none, batch norm's running statistics are the plain mean over all batches.
  TORCH_ARG(std::optional<double>, momentum) = 0.1;
  TORCH_ARG(bool, affine) = kOverBatch;
  TORCH_ARG(bool, track_running_stats) = kOverBatch;
};
using BatchNormOptions = ChannelNormOptions<true>;
using InstanceNormOptions = ChannelNormOptions<false>;

template <typename Derived, int64_t kRank, bool kOverBatch>
struct ChannelNorm : AffineNorm<Derived, ChannelNormOptions<kOverBatch>> {
  using AffineNorm<Derived, ChannelNormOptions<kOverBatch>>::options;

  explicit ChannelNorm(const ChannelNormOptions<kOverBatch>& given) : ChannelNorm::AffineNorm(given) {
    ChannelNorm::reset();
  }
  RUSH_TORCH_PRINTS(kOverBatch ? "BatchNorm" : "InstanceNorm", kRank, "d(", options.num_features(),
                    ", eps=", options.eps(), ", momentum=", options.momentum() ? str(*options.momentum()) : "None",
                    ", affine=", options.affine(), ", track_running_stats=", options.track_running_stats(), ")")

  void reset() override {
    this->register_affine(options.affine(), options.num_features());
    const bool tracks = options.track_running_stats();
    running_mean = this->register_buffer("running_mean", tracks ? zeros(options.num_features()) : Tensor());
    running_var = this->register_buffer("running_var", tracks ? ones(options.num_features()) : Tensor());
    num_batches_tracked = this->register_buffer("num_batches_tracked", tracks ? tensor(0) : Tensor());
  }

  Tensor forward(const Tensor& input) {
    const bool lacks_one = input.dim() == kRank + 1 && (kRank == 1 || !kOverBatch);
    TORCH_CHECK(input.dim() == kRank + 2 || lacks_one, "expected ", kRank + 2, "D input (got ", input.dim(),
                "D input)");
    const bool measures = this->is_training() || !options.track_running_stats();
    double momentum = options.momentum().value_or(0);
    if (!kOverBatch) {
      const Tensor result = instance_norm(lacks_one ? input.unsqueeze(0) : input, this->weight, this->bias,
                                          running_mean, running_var, measures, momentum, options.eps(), false);
      return lacks_one ? result.squeeze(0) : result;
    }
    if (this->is_training() && options.track_running_stats()) {
      num_batches_tracked += 1;
      if (!options.momentum()) momentum = 1 / num_batches_tracked.item<double>();
    }
    return batch_norm(input, this->weight, this->bias, running_mean, running_var, measures, momentum, options.eps(),
                      false);
  }

  Tensor running_mean, running_var, num_batches_tracked;
};

#define RUSH_TORCH_CHANNEL_NORM(Name, rank, is_over_batch)           \
  using Name##Options = ChannelNormOptions<is_over_batch>;           \
  struct Name##Impl : ChannelNorm<Name##Impl, rank, is_over_batch> { \
    using ChannelNorm::ChannelNorm;                                  \
  };                                                                 \
  TORCH_MODULE(Name)
RUSH_TORCH_CHANNEL_NORM(BatchNorm1d, 1, true);
RUSH_TORCH_CHANNEL_NORM(BatchNorm2d, 2, true);
RUSH_TORCH_CHANNEL_NORM(BatchNorm3d, 3, true);
RUSH_TORCH_CHANNEL_NORM(InstanceNorm1d, 1, false);
RUSH_TORCH_CHANNEL_NORM(InstanceNorm2d, 2, false);
RUSH_TORCH_CHANNEL_NORM(InstanceNorm3d, 3, false);
#undef RUSH_TORCH_CHANNEL_NORM

namespace functional {

struct LayerNormFuncOptions {
  LayerNormFuncOptions(std::vector<int64_t> normalized_shape) : normalized_shape_(std::move(normalized_shape)) {}
  TORCH_ARG(std::vector<int64_t>, normalized_shape);
  TORCH_ARG(Tensor, weight);
  TORCH_ARG(Tensor, bias);
  TORCH_ARG(double, eps) = 1e-5;
};

inline Tensor layer_norm(const Tensor& x, const LayerNormFuncOptions& o) {
  return libtorch::layer_norm(x, o.normalized_shape(), o.weight(), o.bias(), o.eps());
}

struct NormalizeFuncOptions {
  TORCH_ARG(double, p) = 2;
  TORCH_ARG(int64_t, dim) = 1;
  TORCH_ARG(double, eps) = 1e-12;
};

inline Tensor normalize(const Tensor& x, const NormalizeFuncOptions& o = {}) {
  return x / x.norm(o.p(), o.dim(), true).clamp_min(o.eps());
}

struct CosineSimilarityFuncOptions {
  TORCH_ARG(int64_t, dim) = 1;
  TORCH_ARG(double, eps) = 1e-8;
};

inline Tensor cosine_similarity(const Tensor& a, const Tensor& b, const CosineSimilarityFuncOptions& o = {}) {
  return libtorch::cosine_similarity(a, b, o.dim(), o.eps());
}

}  // namespace functional
}  // namespace rush::libtorch::nn
