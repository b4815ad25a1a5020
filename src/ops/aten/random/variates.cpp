// Distributions with parameters for each element, whose samples take a varying number of draws.

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/parallel.h"
#include "ops/aten/random/generator.h"
#include "ops/dispatch/define.h"

namespace rush::ops {
namespace {

/// Draws one element's sample, from a stretch of the stream that is its own.
class Variate {
 public:
  /// Far more than any sample needs. Skipping the rest costs nothing.
  static constexpr int64_t kStretch = 1 << 14;

  Variate(const Draws& draws, int64_t element) : draws_(draws), next_(element * kStretch) {}

  /// The method of Marsaglia and Tsang (2000).
  double gamma(double shape) {
    if (!(shape > 0 && shape < HUGE_VAL)) return shape < 0 ? NAN : shape;
    if (shape < 1) {
      const double shrinking = std::pow(uniform(), 1 / shape);
      return gamma(shape + 1) * shrinking;
    }
    const double d = shape - 1.0 / 3;
    while (true) {
      const double z = normal();
      const double step = z / (3 * std::sqrt(d));
      const double excess = step * (3 + step * (3 + step));  // (1 + step)^3 - 1, without cancellation.
      if (step > -1 && std::log(uniform()) < z * z / 2 + d * (3 * std::log1p(step) - excess)) return d * (1 + excess);
    }
  }

  /// Counts the events of a Poisson process. The time of a late event is a gamma variate, which skips most of them
  /// (Knuth, TAOCP 3.4.1).
  double poisson(double rate) {
    check(rate >= 0, "a rate must not be negative, but is {}", rate);
    if (std::isinf(rate)) return rate;
    double count = 0;
    while (rate > kCounted) {
      const double events = std::floor(rate * 0.875);
      const double time = gamma(events);
      if (time >= rate) return count + binomial(events - 1, rate / time);
      count += events;
      rate -= time;
    }
    const double least = std::exp(-rate);
    double product = uniform();
    for (; product > least; ++count) product *= uniform();
    return count;
  }

  /// Counts the uniform numbers that are below `p`. Their median is a beta variate, which settles half of them.
  double binomial(double trials, double p) {
    if (!std::isfinite(trials) || std::isnan(p)) return NAN;
    double count = 0;
    trials = std::floor(trials);
    while (trials > kCounted) {
      const double rank = std::floor(trials / 2) + 1;
      const double lower = gamma(rank);
      const double median = lower / (lower + gamma(trials + 1 - rank));
      if (median >= p) {
        trials = rank - 1;
        p /= median;
      } else {
        count += rank;
        trials -= rank;
        p = (p - median) / (1 - median);
      }
    }
    for (int i = 0; i < std::max(trials, 0.0); ++i) count += uniform() <= p ? 1 : 0;
    return count;
  }

 private:
  static constexpr double kCounted = 24;  // Up to here, it is quicker to draw each event.

  /// Above 0, and up to 1.
  double uniform() { return 1 - draws_.unit(next_++); }
  double normal() {
    const double radius = std::sqrt(-2 * std::log(uniform()));
    return radius * std::cos(2 * std::numbers::pi * uniform());
  }

  const Draws& draws_;
  int64_t next_;
};

/// `second` may be undefined.
void prepare_variates(Step& step, const Tensor& first, const Tensor& second,
                      std::function<double(Variate, double, double)> sample) {
  require_floating(first, "input");
  const Dims sizes = second.defined() ? broadcast_sizes(first.sizes(), second.sizes()) : first.sizes();
  const Operand out = step.output(first.dtype(), sizes, DType::Float64);
  const Operand a = step.input(first, TensorType::contiguous(DType::Float64, sizes));
  const Operand b = second.defined() ? step.input(second, TensorType::contiguous(DType::Float64, sizes)) : a;
  step.run([=, sample = std::move(sample), count = sizes.product()](const Memory& m) {
    const Draws draws(checked_mul(count, Variate::kStretch));
    parallel_each(count, 256, [&](int64_t i) {
      m.get<double>(out)[i] = sample({draws, i}, m.get<double>(a)[i], m.get<double>(b)[i]);
    });
  });
}

}  // namespace

void define_variates(Definitions& ops) {
  ops.random("aten::_standard_gamma(Tensor self, Generator? generator=None) -> Tensor",
             [](Step& step, const Tensor& shapes, DefaultGenerator) {
               // A sample mustn't round to 0, which the distribution leaves out.
               prepare_variates(step, shapes, {},
                                [least = least_normal(shapes.dtype())](Variate v, double shape, double) {
                                  return std::max(v.gamma(shape), least);
                                });
             });
  ops.random("aten::poisson(Tensor self, Generator? generator=None) -> Tensor",
             [](Step& step, const Tensor& rates, DefaultGenerator) {
               prepare_variates(step, rates, {}, [](Variate v, double rate, double) { return v.poisson(rate); });
             });
  ops.random("aten::binomial(Tensor count, Tensor prob, Generator? generator=None) -> Tensor",
             [](Step& step, const Tensor& trials, const Tensor& chances, DefaultGenerator) {
               prepare_variates(step, trials, chances, [](Variate v, double n, double p) { return v.binomial(n, p); });
             });
}

}  // namespace rush::ops
