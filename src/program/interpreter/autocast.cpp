#include "program/interpreter/autocast.h"

#include <algorithm>

#include "core/format.h"
#include "ops/dispatch/dispatch.h"
#include "rushlight/core/object.h"

namespace rush::interpret {
namespace {

constexpr std::string_view kInReducedPrecision =
    " _convolution addbmm addmm addmv addr baddbmm bmm chain_matmul conv1d conv2d conv3d conv_tbc conv_transpose1d "
    "convolution gru_cell linear lstm_cell matmul mm mv prelu rnn_relu_cell rnn_tanh_cell ";

constexpr std::string_view kInFullPrecision =
    " acos add addcdiv addcmul asin atan2 bilinear binary_cross_entropy_with_logits cdist cosh cosine_embedding_loss "
    "cosine_similarity cross dist div dot equal erfinv exp expm1 frobenius_norm gelu group_norm hinge_embedding_loss "
    "index_put kl_div l1_loss layer_norm log log10 log1p log2 logsumexp margin_ranking_loss mse_loss mul "
    "multi_margin_loss multilabel_margin_loss native_layer_norm nll_loss nll_loss2d nuclear_norm pdist pow reciprocal "
    "renorm rsqrt sinh smooth_l1_loss soft_margin_loss softplus sub tan tensordot triplet_margin_loss ";

constexpr std::string_view kInFullPrecisionUnlessTold = " cumprod cumsum log_softmax prod sum ";

/// Null unless the node passes an argument by that name.
const Value* named_input(const ir::Node& node, std::span<const Value> inputs, std::string_view name) {
  const auto keyword = std::ranges::find(node.keywords, name);
  return keyword == node.keywords.end() ? nullptr : &inputs[inputs.size() - (node.keywords.end() - keyword)];
}

bool is_told_a_dtype(const ir::Node& node, std::span<const Value> inputs) {
  const Value* dtype = named_input(node, inputs, "dtype");
  if (dtype == nullptr && node.name == "aten::log_softmax" && inputs.size() == 3) dtype = &inputs[2];
  return dtype != nullptr && !dtype->is_none();
}

}  // namespace

bool is_autocast(const Value& manager) {
  if (!manager.is_object()) return false;
  const std::string& name = manager.object()->class_name();
  return name.starts_with("__torch__.torch.") && unqualified(name) == "autocast";
}

void cast_operands(const ir::Node& node, std::span<Value> inputs, DType reduced) {
  constexpr std::string_view kNamespace = "aten::";
  if (!node.name.starts_with(kNamespace) || named_input(node, inputs, "out") != nullptr) return;
  const std::string word = fmt::format(" {} ", node.name.substr(kNamespace.size()));
  const auto is_in = [&](std::string_view names) { return names.find(word) != names.npos; };
  const bool reduces = is_in(kInReducedPrecision);
  if (!reduces && !is_in(kInFullPrecision) && (!is_in(kInFullPrecisionUnlessTold) || is_told_a_dtype(node, inputs)))
    return;
  for (Value& input : inputs) {
    if (!input.is_tensor()) continue;
    input = reduces ? ops::call<Value>("aten::_autocast_to_reduced_precision", input, false, true, reduced, reduced)
                    : ops::call<Value>("aten::_autocast_to_full_precision", input, false, true);
  }
}

}  // namespace rush::interpret
