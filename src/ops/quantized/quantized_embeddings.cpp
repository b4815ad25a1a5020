#include "core/packed.h"
#include "core/quantization.h"
#include "ops/dispatch/define.h"

namespace rush::ops {
namespace {

/// Only the rows that are asked for become floats.
Tensor look_up_rows(const Value& packed, const Tensor& indices, bool pruned) {
  check<UnsupportedError>(!pruned, "pruned embedding tables are unsupported");
  const PackedEmbedding table = PackedEmbedding::of(packed);
  const auto rows = [&](const Tensor& matrix) { return call("aten::embedding", matrix, indices); };
  return to(rows(integers_of(table.weight)), DType::Float32) * rows(table.scales) + rows(table.offsets);
}

/// PyTorch sums the rows whatever the mode.
Tensor sum_bags(const Value& packed, const Tensor& indices, const Tensor& offsets, Unused, Unused, bool pruned,
                const Tensor& weights, Unused, bool has_last_offset) {
  check(indices.dim() == (offsets.defined() ? 1 : 2),
        "the indices {} must be a vector with offsets, or a matrix without", indices.sizes());
  const Tensor rows = look_up_rows(packed, indices, pruned);
  if (!offsets.defined()) return sum(weights.defined() ? rows * unsqueeze(weights, -1) : rows, {1});
  return call<Value>("aten::embedding_bag", rows, arange(indices.numel()), offsets, false, 0, false, weights,
                     has_last_offset)[0]
      .tensor();
}

}  // namespace

void define_quantized_embeddings(Definitions& ops) {
  constexpr std::string_view kPacked = PackedEmbedding::kClass;
  ops.composite(fmt::format("quantized::embedding_bag_prepack(Tensor weight) -> {}", kPacked),
                [](const Tensor& weight) { return PackedEmbedding::from_weight(weight).value(); });
  ops.composite(fmt::format("quantized::embedding_bag_unpack({} W_prepack) -> Tensor", kPacked),
                [](const Value& packed) { return PackedEmbedding::of(packed).weight; });
  ops.composite(
      fmt::format("quantized::embedding_byte({} weight, Tensor indices, bool pruned_weights=False) -> Tensor", kPacked),
      look_up_rows);
  ops.composite(fmt::format("quantized::embedding_bag_byte({} weight, Tensor indices, Tensor? offsets=None, "
                            "bool scale_grad_by_freq=False, int mode=0, bool pruned_weights=False, "
                            "Tensor? per_sample_weights=None, Tensor? compressed_indices_mapping=None, "
                            "bool include_last_offset=False) -> Tensor",
                            kPacked),
                sum_bags);
  // A scripted layer names both widths, and chooses by its table. Tables of 4 bits are refused when a file is read.
  ops.alias("quantized::embedding_4bit", "quantized::embedding_byte");
  ops.alias("quantized::embedding_bag_4bit", "quantized::embedding_bag_byte");
}

}  // namespace rush::ops
