#pragma once

#include "rushlight/libtorch/nn/layer.h"

// Losses, as functions and as layers.

namespace rush::libtorch::nn {

/// Gives a loss's options their `reduction`, and a constructor that takes it.
#define RUSH_TORCH_REDUCTION(Options, ...)                                                            \
 public:                                                                                              \
  using reduction_t = std::variant<enumtype::kNone, enumtype::kMean, enumtype::kSum, ##__VA_ARGS__>;  \
  Options() = default;                                                                                \
  template <typename Choice, typename = std::enable_if_t<std::is_convertible_v<Choice, reduction_t>>> \
  Options(Choice reduction) : reduction_(reduction) {}                                                \
  /* As the operators number them. */                                                                 \
  int64_t reduction_code() const { return static_cast<int64_t>(reduction_.index()); }                 \
  TORCH_ARG(reduction_t, reduction) = kMean

struct MSELossOptions {
  RUSH_TORCH_REDUCTION(MSELossOptions);
};
using L1LossOptions = MSELossOptions;

struct SmoothL1LossOptions {
  RUSH_TORCH_REDUCTION(SmoothL1LossOptions);
  TORCH_ARG(std::optional<double>, beta);
};

struct HuberLossOptions {
  RUSH_TORCH_REDUCTION(HuberLossOptions);
  TORCH_ARG(double, delta) = 1;
};

struct KLDivLossOptions {
  RUSH_TORCH_REDUCTION(KLDivLossOptions, enumtype::kBatchMean);
  TORCH_ARG(bool, log_target) = false;
};

struct BCELossOptions {
  RUSH_TORCH_REDUCTION(BCELossOptions);
  TORCH_ARG(Tensor, weight);
};

struct BCEWithLogitsLossOptions {
  RUSH_TORCH_REDUCTION(BCEWithLogitsLossOptions);
  TORCH_ARG(Tensor, weight);
  TORCH_ARG(Tensor, pos_weight);
};

struct NLLLossOptions {
  RUSH_TORCH_REDUCTION(NLLLossOptions);
  TORCH_ARG(Tensor, weight);
  TORCH_ARG(int64_t, ignore_index) = -100;
};

struct CrossEntropyLossOptions {
  RUSH_TORCH_REDUCTION(CrossEntropyLossOptions);
  TORCH_ARG(Tensor, weight);
  TORCH_ARG(int64_t, ignore_index) = -100;
  TORCH_ARG(double, label_smoothing) = 0;
};
#undef RUSH_TORCH_REDUCTION

/// A loss as a layer. Its `weight` is a buffer, so that it moves with the module.
template <typename Derived, typename Options>
struct WeightedLoss : Layer<Derived, Options> {
  explicit WeightedLoss(const Options& options = {}) : WeightedLoss::Layer(options) { WeightedLoss::reset(); }
  void reset() override { weight = this->register_buffer("weight", this->options.weight()); }

  Tensor weight;
};

template <typename Derived, typename Options>
struct PlainLoss : Layer<Derived, Options> {
  explicit PlainLoss(const Options& options = {}) : PlainLoss::Layer(options) {}
};

// NOLINTBEGIN(bugprone-macro-parentheses): it makes declarations.
/// Declares a loss as a function of `x`, `target` and the options `o`, and as a layer.
#define RUSH_TORCH_LOSS(Name, Base, function, FuncOptions, result)                                             \
  namespace functional {                                                                                       \
  using FuncOptions = Name##Options;                                                                           \
  inline Tensor function(const Tensor& x, const Tensor& target, const FuncOptions& o = {}) { return result; }  \
  }                                                                                                            \
  struct Name##Impl : Base<Name##Impl, Name##Options> {                                                        \
    using Base::Base;                                                                                          \
    Tensor forward(const Tensor& x, const Tensor& target) { return functional::function(x, target, options); } \
    RUSH_TORCH_PRINTS(#Name "()")                                                                              \
  };                                                                                                           \
  TORCH_MODULE(Name)
// NOLINTEND(bugprone-macro-parentheses)

RUSH_TORCH_LOSS(MSELoss, PlainLoss, mse_loss, MSELossFuncOptions, libtorch::mse_loss(x, target, o.reduction_code()));
RUSH_TORCH_LOSS(L1Loss, PlainLoss, l1_loss, L1LossFuncOptions, libtorch::l1_loss(x, target, o.reduction_code()));
RUSH_TORCH_LOSS(SmoothL1Loss, PlainLoss, smooth_l1_loss, SmoothL1LossFuncOptions,
                libtorch::smooth_l1_loss(x, target, o.reduction_code(), o.beta().value_or(1)));
RUSH_TORCH_LOSS(HuberLoss, PlainLoss, huber_loss, HuberLossFuncOptions,
                libtorch::huber_loss(x, target, o.reduction_code(), o.delta()));
RUSH_TORCH_LOSS(KLDivLoss, PlainLoss, kl_div, KLDivFuncOptions,
                std::holds_alternative<enumtype::kBatchMean>(o.reduction())
                    ? libtorch::kl_div(x, target, Reduction::Sum, o.log_target()) / (x.dim() > 0 ? x.size(0) : 1)
                    : libtorch::kl_div(x, target, o.reduction_code(), o.log_target()));
RUSH_TORCH_LOSS(BCELoss, WeightedLoss, binary_cross_entropy, BinaryCrossEntropyFuncOptions,
                libtorch::binary_cross_entropy(x, target, o.weight(), o.reduction_code()));
RUSH_TORCH_LOSS(BCEWithLogitsLoss, WeightedLoss, binary_cross_entropy_with_logits,
                BinaryCrossEntropyWithLogitsFuncOptions,
                libtorch::binary_cross_entropy_with_logits(x, target, o.weight(), o.pos_weight(), o.reduction_code()));
RUSH_TORCH_LOSS(NLLLoss, WeightedLoss, nll_loss, NLLLossFuncOptions,
                nll_loss_nd(x, target, o.weight(), o.reduction_code(), o.ignore_index()));
RUSH_TORCH_LOSS(CrossEntropyLoss, WeightedLoss, cross_entropy, CrossEntropyFuncOptions,
                cross_entropy_loss(x, target, o.weight(), o.reduction_code(), o.ignore_index(), o.label_smoothing()));
#undef RUSH_TORCH_LOSS

}  // namespace rush::libtorch::nn
