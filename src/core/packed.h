#pragma once

#include <string_view>

#include "rushlight/core/value.h"

// The parameters of quantized layers. In PyTorch each is an object of a C++ class, packed for one engine. Here it is a
// named tuple with that class's name, so it is a constant like any other, and a plan does the packing.
//
// `value()` checks the parts and makes the tuple, and `of` takes one apart.

namespace rush {

/// Whether the name is that of one of the classes below.
bool is_packed_class(std::string_view name);
bool is_packed(const Value& value);

struct PackedLinear {
  static constexpr std::string_view kClass = "__torch__.torch.classes.quantized.LinearPackedParamsBase";
  static PackedLinear of(const Value& value);
  Value value() const;

  /// From a float32 weight, which is rounded to what float16 can hold.
  static PackedLinear halved(const Tensor& weight, const Tensor& bias);

  Tensor weight;  ///< Quantized, or else float32.
  Tensor bias;
};

/// A 1-d convolution is kept as a 2-d one of height 1.
struct PackedConvolution {
  static constexpr std::string_view kClass2d = "__torch__.torch.classes.quantized.Conv2dPackedParamsBase";
  static constexpr std::string_view kClass3d = "__torch__.torch.classes.quantized.Conv3dPackedParamsBase";
  static PackedConvolution of(const Value& value);
  Value value() const;

  int64_t out_channels() const { return transposed ? weight.size(1) * groups : weight.size(0); }

  Tensor weight;
  Tensor bias;
  Dims stride;
  Dims padding;
  Dims output_padding;
  Dims dilation;
  int64_t groups;
  bool transposed;
};

/// One direction of one recurrent layer.
struct PackedCell {
  static constexpr std::string_view kClass = "__torch__.torch.classes.rnn.CellParamsBase";
  static PackedCell of(const Value& value);
  Value value() const;

  PackedLinear input;
  PackedLinear hidden;
  bool reduce_range = false;
};

struct PackedEmbedding {
  static constexpr std::string_view kClass = "__torch__.torch.classes.quantized.EmbeddingPackedParamsBase";
  static PackedEmbedding of(const Value& value);
  Value value() const;

  static PackedEmbedding from_weight(const Tensor& weight);

  Tensor weight;
  /// Row `i` stands for `integers * scales[i] + offsets[i]`.
  Tensor scales;
  Tensor offsets;
};

}  // namespace rush
