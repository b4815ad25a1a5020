#include "ops/dispatch/define.h"
#include "ops/quantized/requantization.h"
#include "ops/quantized/weights.h"

namespace rush::ops {
namespace {

Tensor static_linear(const Tensor& x, const Value& packed, double scale, int64_t zero_point, bool rectified) {
  const PackedLinear p = PackedLinear::of(packed);
  const Encoding result = Encoding::of(x, scale, zero_point);
  const IntegerLayer layer{centred_integers(p.weight), output_scales(p.weight, p.weight.size(0)), p.bias,
                           Encoding::of(x).grid(), result.grid(rectified)};
  return result.from_unsigned_bytes(layer.run(unsigned_bytes(x)));
}

void define_linear_packing(Definitions& ops) {
  constexpr std::string_view kPacked = PackedLinear::kClass;
  ops.composite(fmt::format("quantized::linear_prepack(Tensor W, Tensor? B=None) -> {}", kPacked),
                [](const Tensor& weight, const Tensor& bias) {
                  quantization_of(weight);
                  return PackedLinear{weight, bias}.value();
                });
  ops.reader(fmt::format("quantized::linear_prepack_fp16(Tensor W, Tensor? B=None) -> {}", kPacked),
             [](const Tensor& weight, const Tensor& bias) { return PackedLinear::halved(weight, bias).value(); });
  ops.composite(fmt::format("quantized::linear_unpack({} W_prepack) -> (Tensor, Tensor?)", kPacked),
                [](const Value& packed) { return Tuple(packed.items()); });
  ops.alias("quantized::linear_unpack_fp16", "quantized::linear_unpack");
  ops.alias("quantized::linear_prepack_legacy", "quantized::linear_prepack");
  ops.alias("quantized::linear_prepack_fp16_legacy", "quantized::linear_prepack_fp16");
}

}  // namespace

void define_quantized_linear(Definitions& ops) {
  define_linear_packing(ops);
  for (const bool rectified : {false, true}) {
    const auto schema = [rectified](std::string_view form, std::string_view rest) {
      return fmt::format("quantized::linear{}{}(Tensor X, {} W_prepack{}) -> Tensor", rectified ? "_relu" : "", form,
                         PackedLinear::kClass, rest);
    };
    const auto dynamic = [rectified](const Tensor& x, const Value& packed, bool reduce_range) {
      const Tensor y = dynamic_linear(x, PackedLinear::of(packed), reduce_range);
      return rectified ? relu(y) : y;
    };
    ops.composite(schema("", ", float Y_scale_i, int Y_zero_point_i"),
                  [rectified](const Tensor& x, const Value& packed, double scale, int64_t zero_point) {
                    return static_linear(x, packed, scale, zero_point, rectified);
                  });
    ops.composite(schema("_dynamic", ", bool reduce_range=False"), dynamic);
    ops.composite(schema("_dynamic_fp16", ""),
                  [dynamic](const Tensor& x, const Value& packed) { return dynamic(x, packed, false); });
  }
}

}  // namespace rush::ops
