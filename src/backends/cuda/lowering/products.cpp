#include "backends/cuda/lowering/products.h"

#include <optional>

#include "backends/cuda/lowering/elementwise.h"
#include "backends/cuda/lowering/folds.h"
#include "core/layout.h"
#include "ops/dispatch/promotion.h"
#include "rushlight/ops/functions.h"

namespace rush::cuda {
namespace {

/// The one stride with which the dimensions from `begin` to `end` can be walked in order, if there is one.
std::optional<int64_t> merged_stride(const Tensor& x, int64_t begin, int64_t end) {
  std::optional<int64_t> stride;
  int64_t count = 1;
  for (int64_t d = end - 1; d >= begin; count *= x.size(d--)) {
    if (x.size(d) == 1) continue;
    if (!stride) stride = x.stride(d);
    if (x.stride(d) != *stride * count) return std::nullopt;
  }
  return stride.value_or(0);
}

std::optional<MatrixLayout> layout_of(const Tensor& x) {
  const std::optional<int64_t> batch_stride = merged_stride(x, 0, x.dim() - 2);
  if (!batch_stride) return std::nullopt;
  for (const bool is_row_major : {true, false}) {
    const int64_t inner = is_row_major ? -1 : -2;
    const int64_t outer = is_row_major ? -2 : -1;
    const int64_t leading = x.size(outer) == 1 ? x.size(inner) : x.stride(outer);
    if ((x.size(inner) == 1 || x.stride(inner) == 1) && leading >= x.size(inner)) {
      return MatrixLayout{is_row_major, leading, *batch_stride};
    }
  }
  return std::nullopt;
}

Tensor as_matrices(Program& program, const Tensor& x) {
  return layout_of(x) && program.suits_library(x)
             ? x
             : for_library(program, x, TensorType::contiguous(x.dtype(), x.sizes()));
}

/// A fold along the shared dimension, which takes any strides, any dtype and any epilogue.
void multiply_in_kernel(Program& program, const Tensor& y, const Tensor& a, const Tensor& b, ops::Epilogue epilogue) {
  const auto as_rows = [](const Tensor& x) { return x.defined() ? unsqueeze(x, -1) : x; };
  for (Tensor* x : {&epilogue.bias, &epilogue.scale, &epilogue.residual}) *x = as_rows(*x);
  lower_fold(program,
             {.sizes = y.sizes() + Dims{a.size(-1)},
              .dims = {y.dim()},
              .arrays = {{"b", unsqueeze(transpose(b, -1, -2), -3)}, {"a", unsqueeze(a, -2)}},
              .computed = ops::compute_dtype(y.dtype()),
              .term = "T(a[at]) * T(b[at])",
              .finish = [&](Kernel& kernel) { add_epilogue(kernel, epilogue); }},
             as_rows(y));
}

void lower_linear(Program& program, const Instruction& call) {
  const Tensor& x = call["input"].tensor();
  ops::Epilogue epilogue = epilogue_of(call, x.dim() - 1);
  const auto as_matrix = [&](const Tensor& t) { return x.dim() == 1 && t.defined() ? unsqueeze(t, 0) : t; };
  for (Tensor* t : {&epilogue.bias, &epilogue.scale, &epilogue.residual}) *t = as_matrix(*t);
  multiply(program, as_matrix(call.results[0]), as_matrix(x), transpose(call["weight"].tensor(), 0, 1), epilogue);
}

void lower_batched(Program& program, const Instruction& call) {
  multiply(program, call.results[0], call["self"].tensor(), call["other"].tensor(), {});
}

constexpr Lowering kProducts[] = {{"linear", lower_linear}, {"batched_matmul", lower_batched}};

}  // namespace

bool multiply_in_library(Program& program, LibraryJob job, bool allows_tf32, const ops::Epilogue& epilogue,
                         const Tensor& y) {
  const Tensor x = job.x = as_matrices(program, job.x);
  const Tensor weight = job.weight = as_matrices(program, job.weight);
  const auto prepare = [&](const LibraryEpilogue& fused) {
    return program.runtime().prepare(Product{y.dtype(), allows_tf32, x.numel() / x.size(-1) / x.size(-2), x.size(-2),
                                             weight.size(-1), x.size(-1), *layout_of(x), *layout_of(weight), fused});
  };
  return lower_to_library(program, job, prepare, epilogue, y);
}

void multiply(Program& program, const Tensor& y, const Tensor& a, const Tensor& b, const ops::Epilogue& epilogue) {
  // A few rows only stream the weights through, and a few terms don't fill a library's tiles.
  constexpr int64_t kMostRowsInKernel = 2;
  constexpr int64_t kMostTermsInKernel = 4;
  const int64_t terms = a.size(-1);
  program.count_flops(2.0 * y.numel() * terms);
  const int64_t rows = b.dim() == 2 ? a.numel() / terms : a.size(-2);
  const bool is_small = std::min(rows, y.size(-1)) <= kMostRowsInKernel || terms <= kMostTermsInKernel;
  if (is_floating(y.dtype()) && !is_small) {
    Tensor x = a;
    Tensor weight = b;
    if (b.dim() == 2) {
      if (!merged_stride(x, 0, x.dim() - 1)) x = for_library(program, x, TensorType::contiguous(x.dtype(), x.sizes()));
      x = viewed(x, {rows, terms}, {*merged_stride(x, 0, x.dim() - 1), x.stride(-1)});
    } else {
      const Dims batch = y.sizes().slice(0, y.dim() - 2);
      x = expand(a, batch + a.sizes().slice(a.dim() - 2));
      weight = expand(b, batch + b.sizes().slice(b.dim() - 2));
    }
    const TensorType written = TensorType::contiguous(y.dtype(), y.sizes());
    if (multiply_in_library(program, {x, weight, written, y.dim() - 1}, program.tf32() == Tf32::All, epilogue, y))
      return;
  }
  multiply_in_kernel(program, y, a, b, epilogue);
}

std::span<const Lowering> product_lowerings() { return kProducts; }

}  // namespace rush::cuda
