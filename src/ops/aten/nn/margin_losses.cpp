// The losses of metric learning, which ask for a margin between scores, and that of counts.

#include <numbers>

#include "ops/aten/nn/loss_reduction.h"
#include "ops/dispatch/define.h"

namespace rush::ops {
namespace {

Tensor reduced_as_is(const Tensor& losses, int64_t reduction) { return reduce(losses, reduction, losses.dtype()); }

Tensor margin_ranking_loss(const Tensor& a, const Tensor& b, const Tensor& target, double margin, int64_t reduction) {
  return reduced_as_is(relu(margin - target * (a - b)), reduction);
}

Tensor hinge_embedding_loss(const Tensor& x, const Tensor& target, double margin, int64_t reduction) {
  return reduced_as_is(where(ne(target, 1), relu(margin - x), 0) + where(ne(target, -1), x, 0), reduction);
}

Tensor cosine_embedding_loss(const Tensor& a, const Tensor& b, const Tensor& target, double margin, int64_t reduction) {
  check(target.dim() <= 1 && a.dim() == target.dim() + 1 && b.dim() == a.dim(),
        "the inputs {} and {} must have one dimension more than the target {}", a.sizes(), b.sizes(), target.sizes());
  constexpr double kEpsilon = 1e-12;
  const Tensor cosine = sum(a * b, {-1}) / sqrt((sum(a * a, {-1}) + kEpsilon) * (sum(b * b, {-1}) + kEpsilon));
  return reduced_as_is(where(eq(target, 1), 1 - cosine, where(eq(target, -1), relu(cosine - margin), 0)), reduction);
}

Tensor triplet_margin_loss(const Tensor& anchor, const Tensor& positive, const Tensor& negative, double margin,
                           double p, double epsilon, bool swap, int64_t reduction) {
  const auto apart = [&](const Tensor& a, const Tensor& b) {
    return call("aten::pairwise_distance", a, b, p, epsilon);
  };
  const Tensor far = swap ? minimum(apart(anchor, negative), apart(positive, negative)) : apart(anchor, negative);
  return reduced_as_is(relu(margin + apart(anchor, positive) - far), reduction);
}

Tensor soft_margin_loss(const Tensor& x, const Tensor& target, int64_t reduction) {
  return reduce(-call("aten::log_sigmoid", x * target), reduction, x.dtype());
}

/// Scores or labels as a matrix, with a row for each sample.
Tensor rows_of_classes(const Tensor& x) {
  check(x.dim() <= 2 && (x.dim() == 0 || x.size(-1) > 0), "the input {} must be a vector or a matrix, with classes",
        x.sizes());
  return call("aten::atleast_2d", x);
}

Tensor multi_margin_loss(const Tensor& x, const Tensor& target, double p, double margin, const Tensor& weight,
                         int64_t reduction) {
  require_floating(x, "input");
  check(p == 1 || p == 2, "p must be 1 or 2, but it is {}", p);
  const Tensor scores = to(rows_of_classes(x), compute_dtype(x.dtype()));
  const int64_t classes = scores.size(1);
  check(target.dim() <= 1 && target.numel() == scores.size(0), "the target {} doesn't suit the input {}",
        target.sizes(), x.sizes());
  const Tensor labels = view(target, {target.numel(), 1});
  const Tensor shortfalls = where(eq(labels, arange(classes)), 0, relu(margin - gather(scores, 1, labels) + scores));
  Tensor losses = mean(p == 1 ? shortfalls : shortfalls * shortfalls, {1});
  if (weight.defined()) {
    check(weight.dim() <= 1 && weight.numel() == classes, "the weight {} doesn't suit {} classes", weight.sizes(),
          classes);
    losses = losses * index_select(flatten(weight), 0, flatten(target));
  }
  return reduce(view(losses, target.sizes()), reduction, x.dtype());
}

/// Each row of the target lists classes, up to its first negative entry. The second result flags them.
Tuple multilabel_margin_loss(const Tensor& x, const Tensor& target, int64_t reduction) {
  require_floating(x, "input");
  const Tensor scores = to(rows_of_classes(x), compute_dtype(x.dtype()));
  const Tensor given = rows_of_classes(target);
  check(given.sizes() == scores.sizes(), "the target {} must have the input's shape {}", target.sizes(), x.sizes());
  const Tensor is_listed = eq(call("aten::cumsum", lt(given, 0), 1), 0);
  const Tensor labels = where(is_listed, given, 0);
  const Tensor is_label = call("aten::scatter_add", zeros(labels.sizes(), DType::Bool), 1, labels, is_listed);
  const Tensor shortfalls = relu(1 - unsqueeze(gather(scores, 1, labels), 2) + unsqueeze(scores, 1));
  const Tensor losses = sum(where(unsqueeze(is_listed, 2) & ~unsqueeze(is_label, 1), shortfalls, 0), {1, 2});
  return {reduce((x.dim() == 2 ? losses : squeeze(losses, 0)) / scores.size(1), reduction, x.dtype()),
          to(view(is_label, target.sizes()), x.dtype())};
}

/// `full` adds Stirling's approximation to the logarithm of the target's factorial.
Tensor poisson_nll_loss(const Tensor& x, const Tensor& target, bool log_input, bool full, double epsilon,
                        int64_t reduction) {
  const Tensor losses = log_input ? exp(x) - target * x : x - target * log(x + epsilon);
  if (!full) return reduced_as_is(losses, reduction);
  const Tensor stirling = target * log(target) - target + 0.5 * log(2 * std::numbers::pi * target);
  return reduced_as_is(losses + where(le(target, 1), 0, stirling), reduction);
}

}  // namespace

void define_margin_losses(Definitions& ops) {
  ops.composite(
      "aten::margin_ranking_loss(Tensor input1, Tensor input2, Tensor target, float margin=0., int reduction=1) -> "
      "Tensor",
      margin_ranking_loss);
  ops.composite("aten::hinge_embedding_loss(Tensor self, Tensor target, float margin=1., int reduction=1) -> Tensor",
                hinge_embedding_loss);
  ops.composite(
      "aten::cosine_embedding_loss(Tensor input1, Tensor input2, Tensor target, float margin=0., int reduction=1) -> "
      "Tensor",
      cosine_embedding_loss);
  ops.composite(
      "aten::triplet_margin_loss(Tensor anchor, Tensor positive, Tensor negative, float margin=1., float p=2., float "
      "eps=1e-06, bool swap=False, int reduction=1) -> Tensor",
      triplet_margin_loss);
  ops.composite("aten::soft_margin_loss(Tensor self, Tensor target, int reduction=1) -> Tensor", soft_margin_loss);
  ops.composite(
      "aten::multi_margin_loss(Tensor self, Tensor target, Scalar p=1, Scalar margin=1, Tensor? weight=None, "
      "int reduction=1) -> Tensor",
      multi_margin_loss);
  ops.composite(
      "aten::multilabel_margin_loss_forward(Tensor self, Tensor target, int reduction) -> (Tensor output, "
      "Tensor is_target)",
      multilabel_margin_loss);
  ops.composite("aten::multilabel_margin_loss(Tensor self, Tensor target, int reduction=1) -> Tensor",
                [](const Tensor& x, const Tensor& target, int64_t reduction) -> Value {
                  return multilabel_margin_loss(x, target, reduction).items()[0];
                });
  ops.composite(
      "aten::poisson_nll_loss(Tensor input, Tensor target, bool log_input, bool full, float eps, int reduction) -> "
      "Tensor",
      poisson_nll_loss);
}

}  // namespace rush::ops
