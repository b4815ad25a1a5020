#include <algorithm>
#include <cmath>
#include <limits>

#include "base/blocks.h"
#include "base/integers.h"
#include "base/parallel.h"
#include "kernels/elementary.h"
#include "kernels/rows.h"
#include "ops/aten/math/folding.h"
#include "ops/aten/math/folds.h"
#include "ops/dispatch/compute.h"
#include "ops/dispatch/define.h"

namespace rush::ops {
namespace {

/// The exponentials are taken a chunk at a time, across rows.
void softmax_rows(const double* x, double* y, int64_t rows, int64_t length, bool logarithmic) {
  constexpr int64_t kChunk = 256;
  const int64_t height = std::max<int64_t>(kChunk / length, 1);
  parallel_each(ceil_div(rows, height), 8 * height * length, [&](int64_t band) {
    const int64_t begin = band * height * length;
    const int64_t end = std::min((band + 1) * height, rows) * length;
    double totals[kChunk];
    kernels::Lines<double>{x + begin, (end - begin) / length, length, length, 1}.fold(kernels::Fold::Maximum, totals);
    for (int64_t row = 0, at = begin; at < end; ++row, at += length)
      fill_in_blocks(y + at, length,
                     [x = x + at, peak = totals[row]](int64_t i, int64_t j) { return x[i + j] - peak; });
    std::fill_n(totals, height, 0);
    for (int64_t start = begin; start < end; start += kChunk) {
      const int64_t count = std::min(kChunk, end - start);
      double terms[kChunk];
      double* const weights = logarithmic ? terms : y + start;
      kernels::elementary(kernels::Elementary::Exp, [](double a) { return std::exp(a); }, y + start, weights, count);
      for (int64_t row = 0, at = 0; at < count; ++row, at += length)
        totals[row] += sum_of(std::min(length, count), [&](int64_t i) { return weights[at + i]; });
    }
    for (int64_t row = 0, at = begin; at < end; ++row, at += length) {
      const double shift = logarithmic ? std::log(totals[row]) : 0;
      const double scale = logarithmic ? 1 : 1 / totals[row];
      fill_in_blocks(y + at, length, [&](int64_t i, int64_t j) { return y[at + i + j] * scale - shift; });
    }
  });
}

void softmax_rows(const float* x, float* y, int64_t rows, int64_t length, bool logarithmic) {
  constexpr int64_t kShortestVectorRow = 16;
  if (length < kShortestVectorRow) return kernels::softmax_across(x, y, rows, length, 1, logarithmic);
  (logarithmic ? kernels::log_softmax : kernels::softmax)(x, y, rows, length);
}

template <bool kLogarithmic>
void prepare_softmax(Step& step, const Tensor& x, int64_t dim, bool half_to_float) {
  require_floating(x, "input");
  const Reduction along(x, {dim}, true);
  const auto type = TensorType::contiguous(half_to_float ? compute_dtype(x.dtype()) : x.dtype(), x.sizes());
  constexpr int64_t kFewestAcross = 8;
  if (const Folding folding(x, along);
      compute_dtype(x.dtype()) == DType::Float32 && folding.shape.inner >= kFewestAcross) {
    const Operand in = step.overwritable = folding.input(step, x, DType::Float32);
    const Operand out = step.output(type, folding.layout(x, DType::Float32));
    return step.run([=, shape = folding.shape](const Memory& m) {
      kernels::softmax_across(m.get<float>(in), m.get<float>(out), shape.outer, shape.length, shape.inner,
                              kLogarithmic);
    });
  }
  Floats::visit(x.dtype(), [&]<typename T>() {
    const Operand in = along.input(step, x, dtype_of<T>());
    const Operand out = step.output(type, along.layout(x, dtype_of<T>()));
    step.overwritable = in;
    step.run([=, rows = along.rows, length = along.length](const Memory& m) {
      softmax_rows(m.get<T>(in), m.get<T>(out), rows, length, kLogarithmic);
    });
  });
}

template <bool kLogarithmic>
Tensor softmax_as(const Tensor& x, int64_t dim, std::optional<DType> dtype) {
  return call(kLogarithmic ? "aten::_log_softmax" : "aten::_softmax", dtype ? to(x, *dtype) : x, dim, false);
}

/// A row that is masked out altogether gives zeros instead of NaN.
Tensor safe_softmax(const Tensor& x, int64_t dim, std::optional<DType> dtype) {
  const Tensor visible = sum(ne(x, -std::numeric_limits<double>::infinity()), {dim}, true);
  return where(eq(visible, 0), 0, softmax_as<false>(x, dim, dtype));
}

}  // namespace

void define_softmax(Definitions& ops) {
  ops.primitive("aten::_softmax(Tensor self, int dim, bool half_to_float) -> Tensor", prepare_softmax<false>);
  ops.primitive("aten::_log_softmax(Tensor self, int dim, bool half_to_float) -> Tensor", prepare_softmax<true>);
  ops.composite("aten::softmax(Tensor self, int dim, ScalarType? dtype=None) -> Tensor", softmax_as<false>);
  ops.composite("aten::log_softmax(Tensor self, int dim, ScalarType? dtype=None) -> Tensor", softmax_as<true>);
  ops.composite("aten::_safe_softmax(Tensor self, int dim, ScalarType? dtype=None) -> Tensor", safe_softmax);
  ops.alias("aten::special_softmax", "aten::softmax");
  ops.alias("aten::special_log_softmax", "aten::log_softmax");
}

}  // namespace rush::ops
