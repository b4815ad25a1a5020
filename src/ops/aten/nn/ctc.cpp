// Connectionist temporal classification (Graves et al., 2006): the likelihood of a sequence of labels, summed over all
// the ways of spreading it over time, with repeats and blanks.

#include <algorithm>
#include <cmath>
#include <span>

#include "base/parallel.h"
#include "base/watchdog.h"
#include "ops/aten/math/element_functions.h"
#include "ops/aten/nn/loss_reduction.h"
#include "ops/aten/tensor/indices.h"
#include "ops/dispatch/define.h"

namespace rush::ops {
namespace {

/// The paths of one sample. Its states are its labels, with a blank before, between and after them.
struct Lattice {
  int64_t states() const { return 2 * std::ssize(labels) + 1; }
  int64_t label(int64_t state) const { return state % 2 == 0 ? blank : labels[state / 2]; }
  double score(int64_t time, int64_t state) const { return scores[time * classes + label(state)]; }

  /// Fills in the log-probability of each state at `time`. Paths run forwards if `step` is 1, and backwards if it is
  /// -1. `before` holds the same for the time that they come from, and is null where they start.
  void advance(int64_t time, int64_t step, const double* before, double* now) const {
    checkpoint(64 * states());
    for (int64_t s = 0; s < states(); ++s) {
      const int64_t passed = step > 0 ? s : states() - 1 - s;
      double reached = before != nullptr ? before[s] : passed < 2 ? 0 : -HUGE_VAL;
      if (before != nullptr && passed >= 1) reached = log_add_exp(reached, before[s - step]);
      // Only a blank between two different labels may be skipped.
      if (before != nullptr && passed >= 2 && label(s) != label(s - 2 * step))
        reached = log_add_exp(reached, before[s - 2 * step]);
      now[s] = reached + score(time, s);
    }
  }

  /// The loss. It fills a row of `alpha`, `width` apart, for each time.
  double forward(double* alpha, int64_t width) const {
    if (times == 0) return labels.empty() ? 0 : HUGE_VAL;
    for (int64_t t = 0; t < times; ++t) advance(t, 1, t > 0 ? alpha + (t - 1) * width : nullptr, alpha + t * width);
    const double* end = alpha + (times - 1) * width + states();
    return -(labels.empty() ? end[-1] : log_add_exp(end[-1], end[-2]));
  }

  /// As in PyTorch, it is the gradient of the logits that the scores came from, which `log_softmax` then passes on
  /// unchanged. `beta` has room for two rows.
  void backward(double g, double loss, const double* alpha, double* beta, int64_t width, double* gradient) const {
    for (int64_t t = times - 1; t >= 0; --t) {
      double* now = beta + t % 2 * width;
      advance(t, -1, t + 1 < times ? beta + (t + 1) % 2 * width : nullptr, now);
      double* row = gradient + t * classes;
      std::fill_n(row, classes, -HUGE_VAL);
      for (int64_t s = 0; s < states(); ++s) row[label(s)] = log_add_exp(row[label(s)], alpha[t * width + s] + now[s]);
      for (int64_t c = 0; c < classes; ++c) {
        const double own = scores[t * classes + c];
        row[c] = g * (std::exp(own) - std::exp(row[c] + loss - own));
      }
    }
  }

  const double* scores;  ///< `[time, class]`
  int64_t times;
  int64_t classes;
  std::span<const int64_t> labels;
  int64_t blank;
};

/// The arguments that the loss and its gradient share.
struct Lattices {
  Lattices(Step& step, const Tensor& log_probs, const Tensor& targets, const Dims& input_lengths,
           const Dims& target_lengths, int64_t blank)
      : times(input_lengths), lengths(target_lengths), blank(blank) {
    require_floating(log_probs, "input");
    require_index_dtype(targets);
    check(log_probs.dim() == 3 && log_probs.numel() > 0, "the input {} must be [time, batch, class], and not empty",
          log_probs.sizes());
    longest = log_probs.size(0);
    count = log_probs.size(1);
    classes = log_probs.size(2);
    check(blank >= 0 && blank < classes, "the blank {} isn't one of the {} classes", blank, classes);
    check(times.size() == count && lengths.size() == count, "the lengths {} and {} don't suit a batch of {}", times,
          lengths, count);
    int64_t total = 0;
    for (int64_t i = 0; i < count; ++i) {
      check(times[i] >= 0 && times[i] <= longest && lengths[i] >= 0,
            "sample {} has the input length {} of at most {}, and the target length {}", i, times[i], longest,
            lengths[i]);
      starts.push_back(targets.dim() == 2 ? i * targets.size(1) : total);
      total = checked_add(total, lengths[i]);
    }
    const int64_t most = std::ranges::max(lengths);
    check(targets.dim() == 2 ? targets.size(0) == count && targets.size(1) >= most
                             : targets.dim() == 1 && targets.numel() == total,
          "the targets {} don't suit the lengths {}", targets.sizes(), lengths);
    width = 2 * most + 1;
    by_sample = {DType::Float64, log_probs.sizes(), dense_strides(log_probs.sizes(), {1, 0, 2})};
    scores = step.input(log_probs, by_sample);
    labels = step.input(targets, DType::Int64);
  }

  Lattice at(const Memory& m, int64_t i) const {
    const std::span<const int64_t> own(m.get<int64_t>(labels) + starts[i], lengths[i]);
    for (const int64_t label : own) checked_index(label, classes);
    return {m.get<double>(scores) + i * longest * classes, times[i], classes, own, blank};
  }

  Dims times, lengths, starts;
  int64_t blank, longest, count, classes, width;
  TensorType by_sample;
  Operand scores, labels;
};

void prepare_ctc(Step& step, const Tensor& log_probs, const Tensor& targets, const Dims& input_lengths,
                 const Dims& target_lengths, int64_t blank, Unused) {
  const Lattices all(step, log_probs, targets, input_lengths, target_lengths, blank);
  const Operand losses = step.output(log_probs.dtype(), {all.count}, DType::Float64);
  const Operand alphas = step.output(log_probs.dtype(), {all.count, all.longest, all.width}, DType::Float64);
  step.run([=, size = all.longest * all.width](const Memory& m) {
    parallel_each(all.count, 64 * size, [&](int64_t i) {
      double* alpha = m.get<double>(alphas) + i * size;
      std::fill_n(alpha, size, -HUGE_VAL);
      m.get<double>(losses)[i] = all.at(m, i).forward(alpha, all.width);
    });
  });
}

void prepare_ctc_backward(Step& step, const Tensor& g, const Tensor& log_probs, const Tensor& targets,
                          const Dims& input_lengths, const Dims& target_lengths, const Tensor& loss,
                          const Tensor& log_alpha, int64_t blank, bool zero_infinity) {
  const Lattices all(step, log_probs, targets, input_lengths, target_lengths, blank);
  check(g.sizes() == Dims{all.count} && loss.sizes() == g.sizes() && log_alpha.dim() == 3 &&
            log_alpha.sizes().slice(0, 2) == Dims{all.count, all.longest} && log_alpha.size(2) >= all.width,
        "the gradient {}, the losses {} and the table {} don't suit the input {}", g.sizes(), loss.sizes(),
        log_alpha.sizes(), log_probs.sizes());
  const Operand given = step.input(g, DType::Float64);
  const Operand losses = step.input(loss, DType::Float64);
  const Operand alphas = step.input(log_alpha, DType::Float64);
  const Operand gradients = step.output(TensorType::contiguous(log_probs.dtype(), log_probs.sizes()), all.by_sample);
  const Operand betas = step.scratch(Dims{all.count, log_alpha.size(2), 2 * sizeof(double)}.product());
  step.run([=, width = log_alpha.size(2), size = all.longest * all.classes](const Memory& m) {
    parallel_each(all.count, 64 * size, [&](int64_t i) {
      double* gradient = m.get<double>(gradients) + i * size;
      std::fill_n(gradient, size, 0);
      if (zero_infinity && m.get<double>(losses)[i] == HUGE_VAL) return;
      all.at(m, i).backward(m.get<double>(given)[i], m.get<double>(losses)[i],
                            m.get<double>(alphas) + i * all.longest * width, m.get<double>(betas) + 2 * i * width,
                            width, gradient);
    });
  });
}

/// Lengths decide the size of a result, so those in a tensor have to be read.
Dims lengths_in(const Value& given) {
  if (!given.is_tensor()) return unbox<Dims>(given);
  check(!is_floating(given.tensor().dtype()), "lengths must be integers, but they are {}", given.tensor().type());
  return call<Dims>("aten::tolist", flatten(given.tensor()));
}

Tensor ctc_loss(const Tensor& log_probs, const Tensor& targets, const Value& input_lengths, const Value& target_lengths,
                int64_t blank, int64_t reduction, bool zero_infinity) {
  const bool is_batch = log_probs.dim() != 2;
  const Dims lengths = lengths_in(target_lengths);
  Tensor losses = call<Value>("aten::_ctc_loss", is_batch ? log_probs : unsqueeze(log_probs, 1), targets,
                              lengths_in(input_lengths), lengths, blank, zero_infinity)[0]
                      .tensor();
  if (zero_infinity) losses = where(eq(losses, HUGE_VAL), 0, losses);
  if (reduction == kMean) losses = losses / maximum(Tensor::from(std::vector(lengths.begin(), lengths.end())), 1);
  return reduce(is_batch ? losses : squeeze(losses, 0), reduction, log_probs.dtype());
}

}  // namespace

void define_ctc(Definitions& ops) {
  ops.primitive(
      "aten::_ctc_loss(Tensor log_probs, Tensor targets, int[] input_lengths, int[] target_lengths, int blank=0, "
      "bool zero_infinity=False) -> (Tensor, Tensor)",
      prepare_ctc);
  ops.composite(
      "aten::_ctc_loss.Tensor(Tensor log_probs, Tensor targets, Tensor input_lengths, Tensor target_lengths, "
      "int blank=0, bool zero_infinity=False) -> (Tensor, Tensor)",
      [](const Tensor& log_probs, const Tensor& targets, const Value& inputs, const Value& lengths, int64_t blank,
         bool zero_infinity) {
        return call<Value>("aten::_ctc_loss", log_probs, targets, lengths_in(inputs), lengths_in(lengths), blank,
                           zero_infinity);
      });
  ops.primitive(
      "aten::_ctc_loss_backward(Tensor grad, Tensor log_probs, Tensor targets, int[] input_lengths, "
      "int[] target_lengths, Tensor neg_log_likelihood, Tensor log_alpha, int blank, bool zero_infinity=False) -> "
      "Tensor",
      prepare_ctc_backward);
  ops.composite(
      "aten::_ctc_loss_backward.Tensor(Tensor grad, Tensor log_probs, Tensor targets, Tensor input_lengths, "
      "Tensor target_lengths, Tensor neg_log_likelihood, Tensor log_alpha, int blank, bool zero_infinity=False) -> "
      "Tensor",
      [](const Tensor& g, const Tensor& log_probs, const Tensor& targets, const Value& inputs, const Value& lengths,
         const Tensor& loss, const Tensor& log_alpha, int64_t blank, bool zero_infinity) {
        return call("aten::_ctc_loss_backward", g, log_probs, targets, lengths_in(inputs), lengths_in(lengths), loss,
                    log_alpha, blank, zero_infinity);
      });
  for (const auto& [overload, type] : {std::pair("IntList", "int[]"), {"Tensor", "Tensor"}}) {
    ops.composite(fmt::format("aten::ctc_loss.{0}(Tensor log_probs, Tensor targets, {1} input_lengths, "
                              "{1} target_lengths, int blank=0, int reduction=1, bool zero_infinity=False) -> Tensor",
                              overload, type),
                  ctc_loss);
  }
}

}  // namespace rush::ops
