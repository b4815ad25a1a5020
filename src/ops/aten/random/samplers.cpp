// The kernels that draw random numbers. The distributions are composites of these.

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "base/blocks.h"
#include "base/integers.h"
#include "base/parallel.h"
#include "kernels/elementary.h"
#include "kernels/pointwise.h"
#include "ops/aten/random/generator.h"
#include "ops/dispatch/compute.h"
#include "ops/dispatch/define.h"

namespace rush::ops {
namespace {

/// Prepares a tensor whose element `i` is `sample(draws, i)`, which may use `per_element` draws.
template <typename TypeList, typename Sample>
void prepare_sample(Step& step, const Dims& sizes, DType dtype, int64_t per_element, const Sample& sample) {
  const Operand out = step.output(dtype, sizes, compute_dtype(dtype));
  TypeList::visit(dtype, [&]<typename T>() {
    step.run([=, count = sizes.product()](const Memory& m) {
      const Draws draws(count * per_element);
      T* y = m.get<T>(out);
      parallel_each(count, 16 * per_element, [&](int64_t i) { y[i] = static_cast<T>(sample(draws, i)); });
    });
  });
}

void prepare_uniform(Step& step, const Dims& sizes, DType dtype) {
  // With more digits than the dtype has, a number could round up to 1.
  prepare_sample<Floats>(step, sizes, dtype, 1,
                         [digits = digits_of(dtype)](const Draws& draws, int64_t i) { return draws.unit(i, digits); });
}

void apply(kernels::Unary function, float* x, int64_t count) { kernels::unary({function}, x, x, count); }

void apply(kernels::Unary function, double* x, int64_t count) {
  using kernels::Elementary;
  if (function == kernels::Unary::Log)
    return kernels::elementary(Elementary::Log, [](double a) { return std::log(a); }, x, x, count);
  if (function == kernels::Unary::Sqrt)
    return kernels::elementary(Elementary::Sqrt, [](double a) { return std::sqrt(a); }, x, x, count);
  kernels::elementary(Elementary::Cos, [](double a) { return std::cos(a); }, x, x, count);
}

/// The method of Box and Muller.
void prepare_normal(Step& step, const Dims& sizes, DType dtype) {
  constexpr int64_t kChunk = 256;
  const Operand out = step.output(dtype, sizes, compute_dtype(dtype));
  Floats::visit(dtype, [&]<typename T>() {
    step.run([=, total = sizes.product()](const Memory& m) {
      const Draws draws(2 * total);
      parallel_each(ceil_div(total, kChunk), 16 * kChunk, [&](int64_t chunk) {
        const int64_t first = chunk * kChunk;
        const int64_t count = std::min(kChunk, total - first);
        T radii[kChunk];
        T angles[kChunk];
        for (int64_t i = 0; i < count; ++i) {
          radii[i] = 1 - draws.unit(2 * (first + i));
          angles[i] = 2 * std::numbers::pi * draws.unit(2 * (first + i) + 1);
        }
        apply(kernels::Unary::Log, radii, count);
        fill_in_blocks(radii, count, [&](int64_t i, int64_t j) { return -2 * radii[i + j]; });
        apply(kernels::Unary::Sqrt, radii, count);
        apply(kernels::Unary::Cos, angles, count);
        fill_in_blocks(m.get<T>(out) + first, count,
                       [&](int64_t i, int64_t j) { return radii[i + j] * angles[i + j]; });
      });
    });
  });
}

void prepare_integers(Step& step, const Dims& sizes, DType dtype, int64_t least, int64_t greatest) {
  const uint64_t choices = static_cast<uint64_t>(greatest) - least + 1;
  prepare_sample<Reals>(step, sizes, dtype, 1, [=](const Draws& draws, int64_t i) {
    return static_cast<int64_t>(least + (choices == 0 ? draws.bits(i) : draws.below(i, choices)));
  });
}

void prepare_permutation(Step& step, int64_t n, DefaultGenerator, TensorOptions options) {
  check(n >= 0, "n must not be negative, but is {}", n);
  const Operand out = step.output(options.dtype.value_or(DType::Int64), {n}, DType::Int64);
  step.run([=](const Memory& m) {
    const Draws draws(n);
    auto* y = m.get<int64_t>(out);
    std::iota(y, y + n, int64_t{0});
    for (int64_t i = 1; i < n; ++i) std::swap(y[i], y[draws.below(i, i + 1)]);
  });
}

void prepare_bernoulli(Step& step, const Tensor& p, DType dtype) {
  require_floating(p, "probability");
  const Operand in = step.input(p, DType::Float64);
  const Operand out = step.output(dtype, p.sizes(), DType::Bool);
  step.run([=, count = p.numel()](const Memory& m) {
    const Draws draws(count);
    for (int64_t i = 0; i < count; ++i) {
      const double chance = m.get<double>(in)[i];
      check(chance >= 0 && chance <= 1, "a probability must be between 0 and 1, but is {}", chance);
      m.get<bool>(out)[i] = draws.unit(i) < chance;
    }
  });
}

/// Draws from one row of weights, with a double and an int64 of working memory for each.
struct Urn {
  std::span<const double> weights;
  double* keys;
  int64_t* order;

  void check_weights() const {
    for (const double weight : weights) {
      check(weight >= 0 && std::isfinite(weight), "a weight must be finite and not negative, but is {}", weight);
    }
    check(std::ranges::max(weights) > 0, "all the weights of a row are zero");
  }

  void draw_and_replace(std::span<int64_t> picks) const {
    const Draws draws(picks.size());
    double* end = std::partial_sum(weights.begin(), weights.end(), keys);
    // A point in (0, total] never falls to a category of no weight.
    for (size_t i = 0; i < picks.size(); ++i)
      picks[i] = std::lower_bound(keys, end - 1, (1 - draws.unit(i)) * end[-1]) - keys;
  }

  /// A race: each category's time is exponential with its weight as the rate, and the first to finish are taken.
  void draw_distinct(std::span<int64_t> picks) const {
    const Draws draws(weights.size());
    for (size_t i = 0; i < weights.size(); ++i)
      keys[i] = weights[i] > 0 ? -std::log(1 - draws.unit(i)) / weights[i] : HUGE_VAL;
    std::iota(order, order + weights.size(), int64_t{0});
    std::partial_sort_copy(order, order + weights.size(), picks.begin(), picks.end(),
                           [&](int64_t a, int64_t b) { return keys[a] < keys[b]; });
  }
};

void prepare_multinomial(Step& step, const Tensor& weights, int64_t count, bool replacement, DefaultGenerator) {
  require_floating(weights, "input");
  check(weights.dim() == 1 || weights.dim() == 2, "the input {} must have 1 or 2 dimensions", weights.sizes());
  const int64_t categories = weights.size(-1);
  check(count > 0 && categories > 0 && (replacement || count <= categories),
        "{} samples can't be drawn from {} categories{}", count, categories, replacement ? "" : " without replacement");
  const Operand in = step.input(weights, DType::Float64);
  const Operand out = step.output(DType::Int64, weights.sizes().with(weights.dim() - 1, count));
  const Operand keys = step.scratch(checked_mul(categories, sizeof(double)));
  const Operand order = step.scratch(checked_mul(categories, sizeof(int64_t)));
  step.run([=, rows = weights.numel() / categories](const Memory& m) {
    for (int64_t row = 0; row < rows; ++row) {
      const Urn urn{std::span(m.get<double>(in) + row * categories, categories), m.get<double>(keys),
                    m.get<int64_t>(order)};
      urn.check_weights();
      const std::span picks(m.get<int64_t>(out) + row * count, count);
      replacement ? urn.draw_and_replace(picks) : urn.draw_distinct(picks);
    }
  });
}

}  // namespace

void define_samplers(Definitions& ops) {
  ops.effect("aten::manual_seed(int seed) -> ()", Draws::seed);
  ops.random("rush::uniform(int[] size, ScalarType dtype) -> Tensor", prepare_uniform);
  ops.random("rush::normal(int[] size, ScalarType dtype) -> Tensor", prepare_normal);
  ops.random("rush::integers(int[] size, ScalarType dtype, int least, int greatest) -> Tensor", prepare_integers);
  ops.random("rush::bernoulli(Tensor p, ScalarType dtype) -> Tensor", prepare_bernoulli);
  ops.random("aten::randperm(SymInt n, *, Generator? generator=None, TensorOptions) -> Tensor", prepare_permutation);
  ops.random(
      "aten::multinomial(Tensor self, SymInt num_samples, bool replacement=False, *, Generator? generator=None) -> "
      "Tensor",
      prepare_multinomial);
}

}  // namespace rush::ops
