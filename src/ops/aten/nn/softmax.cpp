#include <algorithm>
#include <cmath>
#include <limits>

#include "base/parallel.h"
#include "kernels/rows.h"
#include "ops/aten/math/reduction.h"
#include "ops/dispatch/compute.h"
#include "ops/dispatch/define.h"

namespace rush::ops {
namespace {

void softmax_rows(const float* x, float* y, int64_t rows, int64_t length, bool logarithmic) {
  (logarithmic ? kernels::log_softmax : kernels::softmax)(x, y, rows, length);
}

void softmax_rows(const double* x, double* y, int64_t rows, int64_t length, bool logarithmic) {
  parallel_for(rows, 16 * length, [&](int64_t begin, int64_t end) {
    for (int64_t at = begin * length; at < end * length; at += length) {
      const double peak = *std::max_element(x + at, x + at + length);
      double total = 0;
      for (int64_t i = at; i < at + length; ++i) total += std::exp(x[i] - peak);
      const double log_total = std::log(total);
      for (int64_t i = at; i < at + length; ++i) {
        y[i] = logarithmic ? x[i] - peak - log_total : std::exp(x[i] - peak) / total;
      }
    }
  });
}

template <bool kLogarithmic>
void prepare_softmax(Step& step, const Tensor& x, int64_t dim, bool half_to_float) {
  require_floating(x, "input");
  const Reduction along(x, {dim}, true);
  const auto type = TensorType::contiguous(half_to_float ? compute_dtype(x.dtype()) : x.dtype(), x.sizes());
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
