#include "rushlight/nn/losses.h"

#include "rushlight/ops/call.h"

namespace rush::nn {
namespace {

template <typename... Rest>
Tensor loss(std::string_view name, const Tensor& input, const Tensor& target, Reduction reduction,
            const Rest&... rest) {
  return call_operator(name, Arguments::of(input, target, kw("reduction", static_cast<int>(reduction)), rest...))
      .tensor();
}

}  // namespace

Tensor cross_entropy(const Tensor& logits, const Tensor& target, const CrossEntropyOptions& options) {
  return loss("aten::cross_entropy_loss", logits, target, options.reduction, kw("weight", options.weight),
              kw("ignore_index", options.ignore_index), kw("label_smoothing", options.label_smoothing));
}

Tensor mse_loss(const Tensor& input, const Tensor& target, Reduction reduction) {
  return loss("aten::mse_loss", input, target, reduction);
}

Tensor l1_loss(const Tensor& input, const Tensor& target, Reduction reduction) {
  return loss("aten::l1_loss", input, target, reduction);
}

Tensor binary_cross_entropy(const Tensor& probabilities, const Tensor& target, Reduction reduction) {
  return loss("aten::binary_cross_entropy", probabilities, target, reduction);
}

Tensor binary_cross_entropy_with_logits(const Tensor& logits, const Tensor& target, Reduction reduction) {
  return loss("aten::binary_cross_entropy_with_logits", logits, target, reduction);
}

}  // namespace rush::nn
