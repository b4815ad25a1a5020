#include <numeric>

#include "base/blocks.h"
#include "base/integers.h"
#include "base/parallel.h"
#include "kernels/elementary.h"
#include "kernels/rows.h"
#include "ops/aten/math/folding.h"
#include "ops/aten/math/folds.h"
#include "ops/dispatch/define.h"

namespace rush::ops {
namespace {

using kernels::Fold;

// A shorter row is summed before the vector kernel has got going.
constexpr int64_t kShortestVectorRow = 16;

// So few rows lose no more in float32 than the result's own rounding does twice over.
constexpr int64_t kMostAddedRows = 4;

void add_rows(const kernels::FoldShape& shape, const float* x, float* y, float divisor) {
  constexpr int64_t kWidth = 2048;
  const int64_t blocks = ceil_div(shape.inner, kWidth);
  parallel_each(shape.outer * blocks, shape.length * std::min(shape.inner, kWidth), [&](int64_t task) {
    const int64_t column = task % blocks * kWidth;
    const int64_t count = std::min(kWidth, shape.inner - column);
    const float* first = x + task / blocks * shape.length * shape.inner + column;
    float* sums = y + task / blocks * shape.inner + column;
    for (int64_t row = 1; row < shape.length; ++row)
      kernels::binary(kernels::Binary::Add, {row == 1 ? first : sums}, {first + row * shape.inner}, sums, count);
    if (divisor != 1) kernels::binary(kernels::Binary::Divide, {sums}, {&divisor, true}, sums, count);
  });
}

template <typename T>
void prepare_real_sum(Step& step, const Tensor& x, const Folding& folding, double divisor) {
  const kernels::FoldShape shape = folding.shape;
  // Long rows of float32 are summed in float32, a stretch at a time, which is twice as fast.
  if (std::is_same_v<T, float> && shape.inner == 1 && shape.length >= kShortestVectorRow) {
    const Operand in = folding.input(step, x, DType::Float32);
    const Operand out = folding.output(step, x.dtype(), DType::Float32);
    return step.run([=](const Memory& m) {
      kernels::sum_rows(m.get<float>(in), m.get<float>(out), shape.outer, shape.length, 1 / divisor);
    });
  }
  if (std::is_same_v<T, float> && shape.length >= 2 && shape.length <= kMostAddedRows &&
      shape.inner >= kShortestVectorRow) {
    const Operand in = folding.input(step, x, DType::Float32);
    const Operand out = folding.output(step, x.dtype(), DType::Float32);
    return step.run([=](const Memory& m) { add_rows(shape, m.get<float>(in), m.get<float>(out), divisor); });
  }
  fold_lines<T>(step, x, folding, [divisor](const kernels::Lines<T>& lines, double* sums) {
    lines.fold(Fold::Sum, sums);
    if (divisor != 1) fill_in_blocks(sums, lines.count, [&](int64_t i, int64_t j) { return sums[i + j] / divisor; });
  });
}

void prepare_sum(Step& step, const Tensor& x, const Dims& dims, bool keepdim, bool average) {
  const Reduction reduction(x, dims, keepdim);
  const double divisor = average ? reduction.length : 1;
  if (is_integral(x.dtype())) return fold_integers(step, x, Folding(x, reduction), kernels::IntegerFunction::Add);
  Inexact::visit(x.dtype(), [&]<typename T>() {
    if constexpr (std::is_floating_point_v<T>) {
      prepare_real_sum<T>(step, x, Folding(x, reduction), divisor);
    } else {
      fold_rows<T>(step, x, reduction, [=](const T* values, int64_t length) {
        return sum_of(length, [&](int64_t i) { return values[i]; }) / divisor;
      });
    }
  });
}

void prepare_product(Step& step, const Tensor& x, const Dims& dims, bool keepdim) {
  Numbers::visit(x.dtype(), [&]<typename T>() {
    fold_rows<T>(step, x, Reduction(x, dims, keepdim), [](const T* values, int64_t length) {
      constexpr int64_t kChains = 8;  // They hide the latency of a multiplication.
      Accumulator<T> chains[kChains];
      std::fill_n(chains, kChains, 1);
      int64_t i = 0;
      for (; length >= 4 * kChains && i + kChains <= length; i += kChains) {
#pragma GCC unroll 8
        for (int64_t j = 0; j < kChains; ++j) chains[j] *= values[i + j];
      }
      Accumulator<T> product =
          i > 0 ? std::accumulate(chains + 1, chains + kChains, chains[0], std::multiplies()) : chains[0];
      for (; i < length; ++i) product *= values[i];
      return product;
    });
  });
}

void prepare_logsumexp(Step& step, const Tensor& x, const Dims& dims, bool keepdim) {
  Floats::visit(x.dtype(), [&]<typename T>() {
    fold_lines<T>(step, x, Folding(x, Reduction(x, dims, keepdim)), [](const kernels::Lines<T>& lines, double* y) {
      double peaks[kernels::Lines<T>::kMost];
      lines.fold(Fold::Maximum, peaks);
      lines.fold(Fold::Exponentials, y, peaks);
      kernels::elementary(kernels::Elementary::Log, [](double a) { return std::log(a); }, y, y, lines.count);
      for (int64_t i = 0; i < lines.count; ++i) y[i] = std::isfinite(peaks[i]) ? peaks[i] + y[i] : peaks[i];
    });
  });
}

Tensor log_sum_exp(const Tensor& x, const Dims& dims, bool keepdim) {
  if (!is_complex(x.dtype())) return call("rush::logsumexp", to(x, inexact(x.dtype())), dims, keepdim);
  // The same for the real parts is near enough to the largest of them to keep the terms in range.
  const Tensor shift = call("aten::nan_to_num", log_sum_exp(call("aten::real", x.detach()), dims, true), 0.0, 0.0, 0.0);
  const Tensor logarithms = log(sum(exp(x - shift), dims, keepdim));
  return logarithms + reshape(shift, logarithms.sizes());
}

/// The counts are kept in bytes for as many rows as those can hold.
void count_columns(const uint8_t* flags, int64_t rows, int64_t columns, int64_t* counts) {
  constexpr int64_t kWidth = 1024;
  std::fill_n(counts, columns, 0);
  for (int64_t column = 0; column < columns; column += kWidth) {
    const int64_t width = std::min(kWidth, columns - column);
    for (int64_t first = 0; first < rows; first += UINT8_MAX) {
      uint8_t partial[kWidth];
      std::fill_n(partial, width, 0);
      for (int64_t row = first; row < std::min(first + UINT8_MAX, rows); ++row) {
        fill_in_blocks(partial, width, [&, x = flags + row * columns + column](int64_t i, int64_t j) {
          return partial[i + j] + (x[i + j] != 0);
        });
      }
      for (int64_t i = 0; i < width; ++i) counts[column + i] += partial[i];
    }
  }
}

void prepare_count(Step& step, const Tensor& x, const Dims& dims, bool keepdim) {
  const Reduction reduction(x, dims, keepdim);
  const Folding folding(x, reduction);
  const kernels::FoldShape shape = folding.shape;
  const Operand in = folding.input(step, x, DType::Bool);
  const Operand out = folding.output(step, DType::Int64, DType::Int64);
  const kernels::IntegerFold count = integer_fold(kernels::IntegerFunction::Add, kernels::Element::Bool);
  step.run([=](const Memory& m) {
    parallel_each(shape.outer, shape.length * shape.inner, [&](int64_t line) {
      const uint8_t* flags = m.get<uint8_t>(in) + line * shape.length * shape.inner;
      int64_t* counts = m.get<int64_t>(out) + line * shape.inner;
      if (shape.inner == 1 && shape.length > 0) return void(*counts = count(flags, shape.length));
      count_columns(flags, shape.length, shape.inner, counts);
    });
  });
}

/// `all` if `every` is set, and else `any`.
Tensor quantify(const Tensor& x, const std::optional<Dims>& dims, bool keepdim, bool every) {
  const DType dtype = x.dtype() == DType::UInt8 ? DType::UInt8 : DType::Bool;
  // Only for these two operators does an empty list mean no dimensions.
  if (dims && dims->empty()) return to(ne(x, 0), dtype);
  const Dims chosen = dims.value_or(Dims());
  const Tensor count = call("rush::count", x, chosen, keepdim);
  return to(every ? eq(count, Reduction(x, chosen, keepdim).length) : ne(count, 0), dtype);
}

Tensor sum_over(const Tensor& x, const std::optional<Dims>& dims, bool keepdim, std::optional<DType> dtype) {
  return call("rush::sum", to(x, dtype.value_or(accumulated_dtype(x.dtype()))), dims.value_or(Dims()), keepdim, false);
}

Tensor mean_over(const Tensor& x, const std::optional<Dims>& dims, bool keepdim, std::optional<DType> dtype) {
  const Tensor values = to(x, dtype.value_or(x.dtype()));
  require_inexact(values);
  return call("rush::sum", values, dims.value_or(Dims()), keepdim, true);
}

Tensor product_over(const Tensor& x, const std::optional<Dims>& dims, bool keepdim, std::optional<DType> dtype) {
  return call("rush::prod", to(x, dtype.value_or(accumulated_dtype(x.dtype()))), dims.value_or(Dims()), keepdim);
}

Tensor sum_of_numbers(const Tensor& x, const std::optional<Dims>& dims, bool keepdim, std::optional<DType> dtype) {
  return sum_over(inexact(x.dtype()) == x.dtype() ? where(eq(x, x), x, 0) : x, dims, keepdim, dtype);
}

Tensor mean_of_numbers(const Tensor& x, const std::optional<Dims>& dims, bool keepdim, std::optional<DType> dtype) {
  require_floating(x, "input");
  return sum_of_numbers(x, dims, keepdim, dtype) / call("rush::count", eq(x, x), dims.value_or(Dims()), keepdim);
}

/// Undoes broadcasting.
Tensor sum_to_size(const Tensor& x, const Dims& sizes) {
  check(broadcast_sizes(sizes, x.sizes()) == x.sizes(), "the shape {} doesn't broadcast to the input {}", sizes,
        x.sizes());
  Dims dims;
  for (int64_t d = 0, added = x.dim() - sizes.size(); d < x.dim(); ++d) {
    if (d < added || sizes[d - added] != x.size(d)) dims.push_back(d);
  }
  return dims.empty() && !sizes.empty() ? x : view(sum(x, dims), sizes);
}

}  // namespace

void define_sums(Definitions& ops) {
  ops.primitive("rush::sum(Tensor self, int[] dims, bool keepdim, bool average) -> Tensor", prepare_sum);
  ops.primitive("rush::prod(Tensor self, int[] dims, bool keepdim) -> Tensor", prepare_product);
  ops.primitive("rush::logsumexp(Tensor self, int[] dims, bool keepdim) -> Tensor", prepare_logsumexp);
  ops.primitive("rush::count(Tensor self, int[] dims, bool keepdim) -> Tensor", prepare_count);

  for (const auto& [name, function] : {std::pair("sum", &sum_over),
                                       {"mean", mean_over},
                                       {"prod", product_over},
                                       {"nansum", sum_of_numbers},
                                       {"nanmean", mean_of_numbers}}) {
    ops.composite(
        fmt::format("aten::{}(Tensor self, int[1]? dim=None, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor",
                    name),
        function);
  }
  for (const bool every : {false, true}) {
    ops.composite(
        fmt::format("aten::{}(Tensor self, int[1]? dim=None, bool keepdim=False) -> Tensor", every ? "all" : "any"),
        [every](const Tensor& x, const std::optional<Dims>& dims, bool keepdim) {
          return quantify(x, dims, keepdim, every);
        });
  }
  ops.composite("aten::count_nonzero(Tensor self, int[1]? dim=None) -> Tensor",
                [](const Tensor& x, const std::optional<Dims>& dims) {
                  return call("rush::count", x, dims.value_or(Dims()), false);
                });
  ops.composite("aten::logsumexp(Tensor self, int[1] dim, bool keepdim=False) -> Tensor", log_sum_exp);
  ops.alias("aten::special_logsumexp", "aten::logsumexp");
  ops.composite("aten::trace(Tensor self) -> Tensor", [](const Tensor& x) {
    check(x.dim() == 2, "the input {} must be a matrix", x.sizes());
    return sum(call("aten::diagonal", x));
  });
  ops.composite("aten::sum_to_size(Tensor self, SymInt[] size) -> Tensor", sum_to_size);
  ops.composite("aten::_is_all_true(Tensor self) -> Tensor",
                [](const Tensor& x) { return quantify(x, {}, false, true); });
  ops.composite("aten::_is_any_true(Tensor self) -> Tensor",
                [](const Tensor& x) { return quantify(x, {}, false, false); });
}

}  // namespace rush::ops
