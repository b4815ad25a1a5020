#include <cmath>

#include "ops/aten/nn/loss_reduction.h"
#include "ops/dispatch/define.h"
#include "ops/dispatch/elementwise.h"

namespace rush::ops {
namespace {

/// Half tensors become float32, so that a loss is rounded once.
Tensor widened(const Tensor& x) { return is_half(x.dtype()) ? to(x, DType::Float32) : x; }

Tensor weighted(const Tensor& x, const Tensor& weight) { return weight.defined() ? x * weight : x; }

Tensor l1_loss(const Tensor& x, const Tensor& target, int64_t reduction) {
  const DType common = result_type({x, target});
  return reduce(abs(widened(x) - target), reduction,
                reduction == kSum && is_integer(common) ? DType::Int64 : real_dtype(common));
}

Tensor mse_loss(const Tensor& x, const Tensor& target, int64_t reduction) {
  const Tensor error = widened(x) - target;
  require_floating(error, "difference");
  return reduce(error * error, reduction, result_type({x, target}));
}

/// `slope` times a loss that is quadratic up to an error of `knee`, and then rises as the error does.
Tensor rounded_l1_loss(const Tensor& x, const Tensor& target, int64_t reduction, double knee, double slope) {
  const Tensor error = abs(widened(x) - target);
  require_floating(error, "difference");
  const Tensor losses = where(lt(error, knee), error * error * (0.5 / knee), error - 0.5 * knee);
  return reduce(slope == 1 ? losses : losses * slope, reduction, result_type({x, target}));
}

Tensor kl_div(const Tensor& x, const Tensor& given, int64_t reduction, bool log_target) {
  require_floating(x, "input");
  require_floating(given, "target");
  const Tensor target = widened(given);
  const Tensor losses =
      log_target ? exp(target) * (target - x) : where(eq(target, 0), 0, target * log(target)) - target * x;
  return reduce(losses, reduction, result_type({x, given}));
}

/// It is a primitive because it must refuse what isn't a probability.
void prepare_binary_entropy(Step& step, const Tensor& x, const Tensor& target) {
  const auto loss = []<typename T>(T p, T y) {
    check(p >= 0 && p <= 1 && y >= 0 && y <= 1, "the input and the target must be from 0 to 1, but got {} and {}", p,
          y);
    constexpr T kLeastLog = -100;
    return (y - 1) * std::max(std::log1p(-p), kLeastLog) - y * std::max(std::log(p), kLeastLog);
  };
  elementwise<Floats>(step, x.dtype(), loss, x, target);
}

Tensor binary_cross_entropy(const Tensor& x, const Tensor& target, const Tensor& weight, int64_t reduction) {
  check(x.numel() == target.numel(), "the input {} and the target {} differ in size", x.sizes(), target.sizes());
  const Tensor losses = call("rush::binary_entropy", widened(x), reshape(target, x.sizes()));
  return reduce(weighted(losses, weight), reduction, x.dtype());
}

Tensor binary_cross_entropy_with_logits(const Tensor& logits, const Tensor& target, const Tensor& weight,
                                        const Tensor& positive_weight, int64_t reduction) {
  require_floating(target, "target");
  const Tensor x = widened(logits);
  const Tensor y = widened(target);
  Tensor log_p = call("aten::log_sigmoid", x);
  if (positive_weight.defined()) log_p = log_p * ((widened(positive_weight) - 1) * y + 1);
  return reduce(weighted((1 - y) * x - log_p, weight), reduction, target.dtype());
}

int64_t class_dim(const Tensor& scores) { return scores.dim() == 1 ? 0 : 1; }

/// The weights of the classes, in a shape that broadcasts with `scores`.
Tensor class_weights(const Tensor& scores, const Tensor& weight) {
  if (!weight.defined()) return weight;
  const int64_t dim = class_dim(scores);
  check(weight.sizes() == Dims{scores.size(dim)}, "the weight {} must have one value for each of {} classes",
        weight.sizes(), scores.size(dim));
  return view(weight, Dims::filled(scores.dim(), 1).with(dim, scores.size(dim)));
}

/// The negative log-likelihood of class indices, and the total weight of those that aren't ignored. The share
/// `smoothing` of each target is spread evenly over all classes.
Tuple likelihood_loss(const Tensor& input, const Tensor& target, const Tensor& weight, int64_t reduction,
                      int64_t ignore_index, double smoothing) {
  require_floating(input, "input");
  const int64_t dim = class_dim(input);
  const int64_t class_count = input.size(dim);
  const Dims sizes = input.sizes().slice(0, dim) + input.sizes().slice(dim + 1);
  check(is_integer(target.dtype()) && (target.sizes() == sizes || (sizes.empty() && target.sizes() == Dims{1})),
        "the input {} takes class indices of the shape {}, but the target is {}", input.sizes(), sizes, target.type());

  const Tensor indices = reshape(to(target, DType::Int64), sizes);
  const Tensor counted = ne(indices, ignore_index);
  const Tensor classes = unsqueeze(where(counted, indices, 0), dim);
  const auto pick = [&](const Tensor& x) {
    return widened(squeeze(gather(expand(x, input.sizes()), dim, classes), dim));
  };
  const Tensor weights = class_weights(input, weight);
  const Tensor shares = weight.defined() ? where(counted, pick(weights), 0) : to(counted, compute_dtype(input.dtype()));

  Tensor likelihoods = pick(input) * shares;
  if (smoothing > 0) {
    likelihoods =
        likelihoods * (1 - smoothing) + sum(weighted(widened(input), weights), {dim}) * (smoothing / class_count);
  }
  const Tensor losses = where(counted, -likelihoods, 0);
  const Tensor total = reduction == kNone && input.dim() > 1 ? zeros({}, input.dtype()) : sum(shares);
  const Tensor loss = reduction == kMean ? sum(losses) / total : reduce(losses, reduction, input.dtype());
  return {to(loss, input.dtype()), to(total, input.dtype())};
}

Tensor cross_entropy(const Tensor& logits, const Tensor& target, const Tensor& weight, int64_t reduction,
                     int64_t ignore_index, double smoothing) {
  check(smoothing <= 1, "label_smoothing must be at most 1, but it is {}", smoothing);
  const int64_t dim = class_dim(logits);
  const Tensor log_p = call("aten::log_softmax", widened(logits), dim);
  if (target.sizes() != logits.sizes()) {
    return to(likelihood_loss(log_p, target, weight, reduction, ignore_index, smoothing).items()[0].tensor(),
              logits.dtype());
  }
  require_floating(target, "target of probabilities");
  check(ignore_index < 0, "a target of probabilities takes no ignore_index, but got {}", ignore_index);
  const Tensor shares = smoothing > 0 ? widened(target) * (1 - smoothing) + smoothing / logits.size(dim) : target;
  return reduce(-sum(weighted(log_p * shares, class_weights(logits, weight)), {dim}), reduction,
                result_type({logits, target}));
}

}  // namespace

void define_losses(Definitions& ops) {
  ops.composite("aten::l1_loss(Tensor self, Tensor target, int reduction=1) -> Tensor", l1_loss);
  ops.composite("aten::mse_loss(Tensor self, Tensor target, int reduction=1) -> Tensor", mse_loss);
  ops.composite("aten::smooth_l1_loss(Tensor self, Tensor target, int reduction=1, float beta=1.) -> Tensor",
                [](const Tensor& x, const Tensor& target, int64_t reduction, double beta) {
                  check(beta >= 0, "beta must not be negative, but it is {}", beta);
                  return beta == 0 ? l1_loss(x, target, reduction) : rounded_l1_loss(x, target, reduction, beta, 1);
                });
  ops.composite("aten::huber_loss(Tensor self, Tensor target, int reduction=1, float delta=1.) -> Tensor",
                [](const Tensor& x, const Tensor& target, int64_t reduction, double delta) {
                  check(delta > 0, "delta must be positive, but it is {}", delta);
                  return rounded_l1_loss(x, target, reduction, delta, delta);
                });
  ops.composite("aten::kl_div(Tensor self, Tensor target, int reduction=1, *, bool log_target=False) -> Tensor",
                kl_div);

  ops.primitive("rush::binary_entropy(Tensor self, Tensor target) -> Tensor", prepare_binary_entropy);
  ops.composite(
      "aten::binary_cross_entropy(Tensor self, Tensor target, Tensor? weight=None, int reduction=1) -> Tensor",
      binary_cross_entropy);
  ops.composite(
      "aten::binary_cross_entropy_with_logits(Tensor self, Tensor target, Tensor? weight=None, Tensor? "
      "pos_weight=None, int reduction=1) -> Tensor",
      binary_cross_entropy_with_logits);

  ops.composite(
      "aten::nll_loss_forward(Tensor self, Tensor target, Tensor? weight, int reduction, SymInt ignore_index) -> "
      "(Tensor output, Tensor total_weight)",
      [](const Tensor& x, const Tensor& target, const Tensor& weight, int64_t reduction, int64_t ignore_index) {
        return likelihood_loss(x, target, weight, reduction, ignore_index, 0);
      });
  ops.alias("aten::nll_loss2d_forward", "aten::nll_loss_forward");
  ops.composite(
      "aten::nll_loss(Tensor self, Tensor target, Tensor? weight=None, int reduction=1, SymInt ignore_index=-100) -> "
      "Tensor",
      [](const Tensor& x, const Tensor& target, const Tensor& weight, int64_t reduction, int64_t ignore_index)
          -> Value { return likelihood_loss(x, target, weight, reduction, ignore_index, 0).items()[0]; });
  ops.alias("aten::nll_loss2d", "aten::nll_loss");
  ops.alias("aten::nll_loss_nd", "aten::nll_loss");
  ops.composite(
      "aten::cross_entropy_loss(Tensor self, Tensor target, Tensor? weight=None, int reduction=1, SymInt "
      "ignore_index=-100, float label_smoothing=0.) -> Tensor",
      cross_entropy);
}

}  // namespace rush::ops
