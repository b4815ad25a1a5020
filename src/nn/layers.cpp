#include "rushlight/nn/layers.h"

#include "base/check.h"
#include "core/format.h"
#include "ops/aten/nn/windows.h"
#include "ops/dispatch/dispatch.h"
#include "rushlight/autograd/autograd.h"
#include "rushlight/ops/functions.h"

namespace rush::nn {
namespace {

using detail::uniform_parameter;

Parameter filled_if(bool present, const Dims& sizes, double value) {
  return present ? Parameter(full(sizes, value, DType::Float32)) : Parameter();
}

}  // namespace

Linear::Linear(int64_t in_features, int64_t out_features, bool bias)
    : in_features(in_features),
      out_features(out_features),
      weight(uniform_parameter({out_features, in_features}, in_features)),
      bias(bias ? uniform_parameter({out_features}, in_features) : Parameter()) {}

void Linear::fields(Fields& f) {
  f("in_features", in_features);
  f("out_features", out_features);
  f("weight", weight);
  f("bias", bias);
}

detail::Convolution::Convolution(int64_t rank, bool transposed, int64_t inputs, int64_t outputs, const Dims& kernel,
                                 const ConvOptions& options)
    : in_channels(inputs),
      out_channels(outputs),
      kernel_size(ops::per_dimension(kernel, rank, "kernel size", 1)),
      stride(ops::per_dimension(options.stride, rank, "stride", 1)),
      padding(ops::per_dimension(options.padding, rank, "padding", 0)),
      output_padding(ops::per_dimension(options.output_padding, rank, "output padding", 0)),
      dilation(ops::per_dimension(options.dilation, rank, "dilation", 1)),
      groups(options.groups) {
  check(groups > 0 && inputs % groups == 0 && outputs % groups == 0,
        "{} inputs and {} outputs can't be split into {} groups", inputs, outputs, groups);
  const Dims sizes = (transposed ? Dims{inputs, outputs / groups} : Dims{outputs, inputs / groups}) + kernel_size;
  weight = uniform_parameter(sizes, sizes.slice(1).product());
  if (options.bias) bias = uniform_parameter({outputs}, sizes.slice(1).product());
}

void detail::Convolution::list(Fields& f) {
  f("in_channels", in_channels);
  f("out_channels", out_channels);
  f("kernel_size", kernel_size);
  f("stride", stride);
  f("padding", padding);
  f("output_padding", output_padding);
  f("dilation", dilation);
  f("groups", groups);
  f("weight", weight);
  f("bias", bias);
}

BatchNorm::BatchNorm(int64_t num_features, double eps, double momentum, bool affine, bool track_running_stats)
    : num_features(num_features),
      eps(eps),
      momentum(momentum),
      weight(filled_if(affine, {num_features}, 1)),
      bias(filled_if(affine, {num_features}, 0)) {
  if (!track_running_stats) return;
  running_mean = zeros({num_features});
  running_var = ones({num_features});
  num_batches_tracked = zeros({}, DType::Int64);
}

void BatchNorm::fields(Fields& f) {
  f("num_features", num_features);
  f("eps", eps);
  f("momentum", momentum);
  f("weight", weight);
  f("bias", bias);
  f.buffer("running_mean", running_mean);
  f.buffer("running_var", running_var);
  f.buffer("num_batches_tracked", num_batches_tracked);
}

std::string BatchNorm::code() const {
  const bool tracks = num_batches_tracked.defined();
  return returning(fmt::format("torch.batch_norm(input, self.weight, self.bias, self.running_mean, self.running_var, "
                               "{}, self.momentum, self.eps, False)",
                               tracks ? "self.training" : "True"),
                   tracks ? "  if self.training:\n    _0 = torch.add_(self.num_batches_tracked, 1)\n" : "");
}

LayerNorm::LayerNorm(const Dims& normalized_shape, double eps, bool elementwise_affine, bool bias)
    : normalized_shape(normalized_shape),
      eps(eps),
      weight(filled_if(elementwise_affine, normalized_shape, 1)),
      bias(filled_if(elementwise_affine && bias, normalized_shape, 0)) {}

void LayerNorm::fields(Fields& f) {
  f("normalized_shape", normalized_shape);
  f("eps", eps);
  f("weight", weight);
  f("bias", bias);
}

GroupNorm::GroupNorm(int64_t num_groups, int64_t num_channels, double eps, bool affine)
    : num_groups(num_groups),
      num_channels(num_channels),
      eps(eps),
      weight(filled_if(affine, {num_channels}, 1)),
      bias(filled_if(affine, {num_channels}, 0)) {
  check(num_groups > 0 && num_channels % num_groups == 0, "{} channels can't be split into {} groups", num_channels,
        num_groups);
}

void GroupNorm::fields(Fields& f) {
  f("num_groups", num_groups);
  f("num_channels", num_channels);
  f("eps", eps);
  f("weight", weight);
  f("bias", bias);
}

Embedding::Embedding(int64_t num_embeddings, int64_t embedding_dim, std::optional<int64_t> padding_idx)
    : num_embeddings(num_embeddings), embedding_dim(embedding_dim), padding_idx(-1) {
  const Tensor table = ops::call("aten::randn", Dims{num_embeddings, embedding_dim});
  if (padding_idx) {
    copy_(select(table, 0, *padding_idx), 0);
    this->padding_idx = *padding_idx < 0 ? *padding_idx + num_embeddings : *padding_idx;
  }
  weight = table;
}

void Embedding::fields(Fields& f) {
  f("num_embeddings", num_embeddings);
  f("embedding_dim", embedding_dim);
  f("padding_idx", padding_idx);
  f("weight", weight);
}

}  // namespace rush::nn
