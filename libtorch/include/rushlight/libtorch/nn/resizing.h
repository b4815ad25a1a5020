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
  namespace functional {                                                        \
  using Name##FuncOptions = Settings;                                           \
  inline Tensor function(const Tensor& x, const Settings& o) { return result; } \
  }                                                                             \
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

/// The choices are in the order in which the operator numbers them.
struct GridSampleFuncOptions {
  using mode_t = std::variant<enumtype::kBilinear, enumtype::kNearest, enumtype::kBicubic>;
  using padding_mode_t = std::variant<enumtype::kZeros, enumtype::kBorder, enumtype::kReflection>;

  TORCH_ARG(mode_t, mode) = kBilinear;
  TORCH_ARG(padding_mode_t, padding_mode) = kZeros;
  TORCH_ARG(std::optional<bool>, align_corners);
};

inline Tensor grid_sample(const Tensor& x, const Tensor& grid, const GridSampleFuncOptions& o = {}) {
  return grid_sampler(x, grid, static_cast<int64_t>(o.mode().index()), static_cast<int64_t>(o.padding_mode().index()),
                      o.align_corners().value_or(false));
}

using libtorch::pixel_shuffle;

}  // namespace functional

/// The sizes before and after each dimension, from the last to the first.
template <size_t kRank>
struct PadOptions {
  PadOptions(ExpandingArray<2 * kRank> padding) : padding_(padding) {}
  TORCH_ARG(ExpandingArray<2 * kRank>, padding);
};

template <size_t kRank>
struct ConstantPadOptions {
  ConstantPadOptions(ExpandingArray<2 * kRank> padding, double value) : padding_(padding), value_(value) {}
  TORCH_ARG(ExpandingArray<2 * kRank>, padding);
  TORCH_ARG(double, value);
};

#define RUSH_TORCH_PAD(Name, rank, mode)  \
  using Name##Options = PadOptions<rank>; \
  RUSH_TORCH_LAYER(Name, Name##Options, pad(input, options.padding(), mode), "padding=", options.padding())
#define RUSH_TORCH_PADS(rank)                                                                                 \
  RUSH_TORCH_PAD(ReflectionPad##rank##d, rank, "reflect");                                                    \
  RUSH_TORCH_PAD(ReplicationPad##rank##d, rank, "replicate");                                                 \
  RUSH_TORCH_PAD(ZeroPad##rank##d, rank, "constant");                                                         \
  using ConstantPad##rank##dOptions = ConstantPadOptions<rank>;                                               \
  RUSH_TORCH_LAYER(ConstantPad##rank##d, ConstantPadOptions<rank>,                                            \
                   constant_pad_nd(input, options.padding(), options.value()), "padding=", options.padding(), \
                   ", value=", options.value())
RUSH_TORCH_PADS(1);
RUSH_TORCH_PADS(2);
RUSH_TORCH_PADS(3);
#undef RUSH_TORCH_PADS
#undef RUSH_TORCH_PAD

struct PixelShuffleOptions {
  PixelShuffleOptions(int64_t upscale_factor) : upscale_factor_(upscale_factor) {}
  TORCH_ARG(int64_t, upscale_factor);
};
RUSH_TORCH_LAYER(PixelShuffle, PixelShuffleOptions, pixel_shuffle(input, options.upscale_factor()),
                 "upscale_factor=", options.upscale_factor());

using UpsampleOptions = functional::InterpolateFuncOptions;
RUSH_TORCH_LAYER(Upsample, UpsampleOptions, functional::interpolate(input, options),
                 options.scale_factor() ? str("scale_factor=", ArrayRef<double>(*options.scale_factor()))
                                        : str("size=", IntArrayRef(options.size().value_or(std::vector<int64_t>()))),
                 ", mode=", enumtype::get_enum_name(options.mode()));

}  // namespace rush::libtorch::nn
