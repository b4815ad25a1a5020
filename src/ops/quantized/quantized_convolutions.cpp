#include "ops/aten/nn/convolution_forms.h"
#include "ops/aten/tensor/memory_format.h"
#include "ops/dispatch/define.h"
#include "ops/quantized/requantization.h"
#include "ops/quantized/weights.h"

namespace rush::ops {
namespace {

/// The float code turns it into an ordinary convolution with more channels. What it takes for a bias is the number of
/// each channel, which it rearranges just as the scales and the real bias must be.
Tensor transpose_convolve(const Tensor& bytes, const PackedConvolution& p, const IntegerLayer& layer) {
  check(bytes.size(1) == p.weight.size(0), "the input {} has {} channels, but the weight {} takes {}", bytes.sizes(),
        bytes.size(1), p.weight.sizes(), p.weight.size(0));
  const int64_t rank = bytes.dim() - 2;
  const auto plain = [&](const Tensor& x, const Tensor& weight, const Tensor& channels, const Sliding& s,
                         int64_t groups) {
    const auto choose = [&](const Tensor& values) {
      return values.defined() ? index_select(values, 0, channels) : values;
    };
    return IntegerLayer{weight, choose(layer.scales), choose(layer.bias), layer.input, layer.output}.run(
        x, s.stride, s.padding, s.dilation, groups);
  };
  const Tensor y = transposed_convolution(bytes, layer.weight, arange(p.out_channels()),
                                          Sliding::checked(rank, p.stride, p.padding, p.dilation),
                                          per_dimension(p.output_padding, rank, "output padding", 0), p.groups, plain);
  return copy_as(y, channels_last(DType::UInt8, y.sizes()));
}

Tensor convolve_quantized(const Tensor& x, const Value& packed, int64_t rank, const Encoding& result, bool rectified) {
  check(x.dim() == rank + 2, "the input {} must have {} dimensions", x.sizes(), rank + 2);
  if (rank == 1) return squeeze(convolve_quantized(unsqueeze(x, 2), packed, 2, result, rectified), 2);
  const PackedConvolution p = PackedConvolution::of(packed);
  check(p.weight.dim() == x.dim(), "the input {} doesn't suit the weight {}", x.sizes(), p.weight.sizes());
  const IntegerLayer layer{centred_integers(p.weight), output_scales(p.weight, p.out_channels()), p.bias,
                           Encoding::of(x).grid(), result.grid(rectified)};
  const Tensor bytes = unsigned_bytes(x);
  return result.from_unsigned_bytes(p.transposed ? transpose_convolve(bytes, p, layer)
                                                 : layer.run(bytes, p.stride, p.padding, p.dilation, p.groups));
}

Value pack_convolution(PackedConvolution p, int64_t rank) {
  if (rank > 1) return p.value();
  if (p.weight.dim() == 3) p.weight = unsqueeze(p.weight, 2);
  for (Dims* setting : {&p.stride, &p.dilation})
    *setting = Dims{1} + setting->slice(0, std::min<int64_t>(setting->size(), 1));
  for (Dims* setting : {&p.padding, &p.output_padding})
    *setting = Dims{0} + setting->slice(0, std::min<int64_t>(setting->size(), 1));
  return p.value();
}

void define_convolution_packing(Definitions& ops, int64_t rank, std::string_view packed) {
  ops.composite(fmt::format("quantized::conv{}d_prepack(Tensor weight, Tensor? bias, int[] stride, int[] padding, "
                            "int[] dilation, int groups) -> {}",
                            rank, packed),
                [rank](const Tensor& weight, const Tensor& bias, const Dims& stride, const Dims& padding,
                       const Dims& dilation, int64_t groups) {
                  return pack_convolution(
                      {weight, bias, stride, padding, Dims::filled(rank, 0), dilation, groups, false}, rank);
                });
  ops.composite(fmt::format("quantized::conv_transpose{}d_prepack(Tensor weight, Tensor? bias, int[] stride, "
                            "int[] padding, int[] output_padding, int[] dilation, int groups) -> {}",
                            rank, packed),
                [rank](const Tensor& weight, const Tensor& bias, const Dims& stride, const Dims& padding,
                       const Dims& output_padding, const Dims& dilation, int64_t groups) {
                  return pack_convolution({weight, bias, stride, padding, output_padding, dilation, groups, true},
                                          rank);
                });
  for (const std::string_view kind : {"conv", "conv_transpose"}) {
    ops.composite(fmt::format("quantized::{}{}d_unpack({} packed_weights) -> (Tensor, Tensor?)", kind, rank, packed),
                  [rank](const Value& value) {
                    const PackedConvolution p = PackedConvolution::of(value);
                    return Tuple{rank == 1 ? squeeze(p.weight, 2) : p.weight, p.bias};
                  });
    if (rank == 1) continue;
    for (const std::string_view setting : {"stride", "padding", "output_padding", "dilation", "groups", "transpose"}) {
      const bool single = setting == "groups" || setting == "transpose";
      ops.composite(
          fmt::format("quantized::{}{}d_{}({} packed_weights) -> int{}", kind, rank, setting, packed,
                      single ? "" : "[]"),
          [setting, single](const Value& p) { return single ? Value(p[setting].to_int()) : List(p[setting].items()); });
    }
  }
}

void define_convolving(Definitions& ops, int64_t rank, std::string_view packed) {
  constexpr std::string_view kOutput = "float output_scale, int output_zero_point) -> Tensor";
  for (const std::string_view name : {"conv{}d", "conv{}d_relu", "conv_transpose{}d"}) {
    const std::string full = "quantized::" + fmt::format(fmt::runtime(name), rank);
    const auto run = [rank, rectified = name.ends_with("relu")](const Tensor& x, const Value& p, double scale,
                                                                int64_t zero_point) {
      return convolve_quantized(x, p, rank, Encoding::of(x, scale, zero_point), rectified);
    };
    ops.composite(fmt::format("{}(Tensor qx, {} packed_weight, {}", full, packed, kOutput), run);
    if (rank > 1 && !name.starts_with("conv_")) {  // Before PyTorch 1.6, the call repeated the settings.
      ops.composite(fmt::format("{}(Tensor qx, {} weight, int[] stride, int[] padding, int[] dilation, int groups, {}",
                                full, packed, kOutput),
                    [run](const Tensor& x, const Value& p, Unused, Unused, Unused, Unused, double scale,
                          int64_t zero_point) { return run(x, p, scale, zero_point); });
    }
    if (name.ends_with("relu")) continue;
    // As in PyTorch, the result passes through the grid that was chosen for the input.
    ops.composite(
        fmt::format("{}_dynamic(Tensor qx, {} packed_weight, bool reduce_range=False) -> Tensor", full, packed),
        [rank](const Tensor& x, const Value& p, bool reduce_range) {
          const Tensor quantized = call("aten::quantize_per_tensor_dynamic", x, DType::QUInt8, reduce_range);
          return dequantize(convolve_quantized(quantized, p, rank, Encoding::of(quantized), false));
        });
  }
}

}  // namespace

void define_quantized_convolutions(Definitions& ops) {
  for (const int64_t rank : {1, 2, 3}) {
    const std::string_view packed = rank < 3 ? PackedConvolution::kClass2d : PackedConvolution::kClass3d;
    define_convolution_packing(ops, rank, packed);
    define_convolving(ops, rank, packed);
  }
  ops.alias("quantized::conv_prepack", "quantized::conv2d_prepack");
  ops.alias("quantized::conv_unpack", "quantized::conv2d_unpack");
  // The methods of all packed parameters. Each but `unpack` gives a field.
  ops.composite("rush::packed_method(Any self, str name) -> Any", [](const Value& p, const std::string& name) -> Value {
    if (name != "unpack") return p[name].is_list() ? List(p[name].items()) : p[name];
    return p.tuple().names()->type == PackedEmbedding::kClass ? p["weight"] : Tuple{p["weight"], p["bias"]};
  });
}

}  // namespace rush::ops
