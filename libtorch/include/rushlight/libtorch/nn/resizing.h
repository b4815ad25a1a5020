#pragma once

#include "rushlight/libtorch/nn/layer.h"

// Pooling, padding and interpolation, as functions and as layers.

namespace rush::libtorch::nn {

template <size_t kRank>
struct MaxPoolOptions {
  MaxPoolOptions(ExpandingArray<kRank> kernel_size) : kernel_size_(kernel_size), stride_(kernel_size) {}
  TORCH_ARG(ExpandingArray<kRank>, kernel_size);
  TORCH_ARG(ExpandingArray<kRank>, stride);
  TORCH_ARG(ExpandingArray<kRank>, padding) = 0;
  TORCH_ARG(ExpandingArray<kRank>, dilation) = 1;
  TORCH_ARG(bool, ceil_mode) = false;
};

template <size_t kRank>
struct AvgPoolOptions {
  AvgPoolOptions(ExpandingArray<kRank> kernel_size) : kernel_size_(kernel_size), stride_(kernel_size) {}
  TORCH_ARG(ExpandingArray<kRank>, kernel_size);
  TORCH_ARG(ExpandingArray<kRank>, stride);
  TORCH_ARG(ExpandingArray<kRank>, padding) = 0;
  TORCH_ARG(bool, ceil_mode) = false;
  TORCH_ARG(bool, count_include_pad) = true;
};

template <size_t kRank>
struct AdaptivePoolOptions {
  AdaptivePoolOptions(ExpandingArray<kRank> output_size) : output_size_(output_size) {}
  TORCH_ARG(ExpandingArray<kRank>, output_size);
};

/// Declares a pool as a function of `x` and the options `o`, and as a layer that prints the rest.
#define RUSH_TORCH_POOL(Name, Settings, function, result, ...)                  \
  using Name##Options = Settings;                                               \
  namespace functional {                                                       \
  using Name##FuncOptions = Settings;                                           \
  inline Tensor function(const Tensor& x, const Settings& o) { return result; } \
  }                                                                            \
  RUSH_TORCH_LAYER(Name, Settings, functional::function(input, options), __VA_ARGS__)

#define RUSH_TORCH_POOLS(rank)                                                                                        \
  RUSH_TORCH_POOL(                                                                                                    \
      MaxPool##rank##d, MaxPoolOptions<rank>, max_pool##rank##d,                                                      \
      libtorch::max_pool##rank##d(x, o.kernel_size(), o.stride(), o.padding(), o.dilation(), o.ceil_mode()),          \
      "kernel_size=", options.kernel_size(), ", stride=", options.stride(), ", padding=", options.padding(),          \
      ", dilation=", options.dilation(), ", ceil_mode=", options.ceil_mode());                                        \
  RUSH_TORCH_POOL(                                                                                                    \
      AvgPool##rank##d, AvgPoolOptions<rank>, avg_pool##rank##d,                                                      \
      libtorch::avg_pool##rank##d(x, o.kernel_size(), o.stride(), o.padding(), o.ceil_mode(), o.count_include_pad()), \
      "kernel_size=", options.kernel_size(), ", stride=", options.stride(), ", padding=", options.padding());         \
  RUSH_TORCH_POOL(AdaptiveAvgPool##rank##d, AdaptivePoolOptions<rank>, adaptive_avg_pool##rank##d,                    \
                  libtorch::adaptive_avg_pool##rank##d(x, o.output_size()), "output_size=", options.output_size());   \
  RUSH_TORCH_POOL(AdaptiveMaxPool##rank##d, AdaptivePoolOptions<rank>, adaptive_max_pool##rank##d,                    \
                  std::get<0>(libtorch::adaptive_max_pool##rank##d(x, o.output_size())),                              \
                  "output_size=", options.output_size())
RUSH_TORCH_POOLS(1);
RUSH_TORCH_POOLS(2);
RUSH_TORCH_POOLS(3);
#undef RUSH_TORCH_POOLS
#undef RUSH_TORCH_POOL

namespace functional {

struct PadFuncOptions {
  using mode_t = std::variant<enumtype::kConstant, enumtype::kReflect, enumtype::kReplicate, enumtype::kCircular>;

  PadFuncOptions(std::vector<int64_t> pad) : pad_(std::move(pad)) {}
  TORCH_ARG(std::vector<int64_t>, pad);
  TORCH_ARG(mode_t, mode) = kConstant;
  TORCH_ARG(double, value) = 0;
};

inline Tensor pad(const Tensor& x, const PadFuncOptions& o) {
  return libtorch::pad(x, o.pad(), enumtype::spelling_of(o.mode()), o.value());
}

struct InterpolateFuncOptions {
  using mode_t = std::variant<enumtype::kNearest, enumtype::kLinear, enumtype::kBilinear, enumtype::kBicubic,
                              enumtype::kTrilinear, enumtype::kArea, enumtype::kNearestExact>;

  TORCH_ARG(std::optional<std::vector<int64_t>>, size);
  TORCH_ARG(std::optional<std::vector<double>>, scale_factor);
  TORCH_ARG(mode_t, mode) = kNearest;
  TORCH_ARG(std::optional<bool>, align_corners);
  TORCH_ARG(std::optional<bool>, recompute_scale_factor);
  TORCH_ARG(bool, antialias) = false;
};

Tensor interpolate(const Tensor& x, const InterpolateFuncOptions& options = {});

}  // namespace functional

using UpsampleOptions = functional::InterpolateFuncOptions;
RUSH_TORCH_LAYER(Upsample, UpsampleOptions, functional::interpolate(input, options),
                 options.scale_factor() ? str("scale_factor=", ArrayRef<double>(*options.scale_factor()))
                                        : str("size=", IntArrayRef(options.size().value_or(std::vector<int64_t>()))),
                 ", mode=", enumtype::get_enum_name(options.mode()));

}  // namespace rush::libtorch::nn
