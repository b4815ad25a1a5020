#include <algorithm>

#include "base/budget.h"
#include "base/integers.h"
#include "base/memory.h"
#include "base/parallel.h"
#include "base/watchdog.h"
#include "core/layout.h"
#include "kernels/matmul.h"
#include "kernels/matmul_float64.h"
#include "kernels/small_products.h"
#include "kernels/unpacked.h"
#include "ops/aten/math/fusion.h"
#include "ops/aten/math/packing.h"
#include "ops/aten/tensor/growing.h"
#include "ops/dispatch/compute.h"
#include "ops/dispatch/define.h"

namespace rush::ops {
namespace {

using kernels::MatmulShape;

// In multiply-adds. A product of this size is done before a vector kernel has got going.
constexpr int64_t kMostPlainWork = 160;

/// `x @ weight.T` with an epilogue, for dtypes that are computed as float32.
void prepare_linear(Step& step, const Tensor& x, const Tensor& weight, const Epilogue& epilogue) {
  check(x.dim() >= 1 && weight.dim() == 2 && x.size(-1) == weight.size(1), "{} and {} don't fit", x.sizes(),
        weight.sizes());
  if (is_half(weight.dtype())) return prepare_half_product(step, x, weight, {}, epilogue);
  const MatmulShape shape{x.sizes().slice(0, x.dim() - 1).product(), weight.size(0), weight.size(1)};
  const auto layout = TensorType::contiguous(DType::Float32, x.sizes().with(x.dim() - 1, shape.n));
  const Operand c = step.output(x.dtype(), layout.sizes, DType::Float32);
  if (!step.needs_kernel()) return;

  const Operand a = step.input(x, DType::Float32);
  const Operand b = packed_weight(step, weight);
  const EpilogueOperands tail(step, epilogue, layout, shape.n);
  step.flops = 2.0 * shape.m * shape.n * shape.k;
  step.run([=](const Memory& m) {
    kernels::matmul(shape, m.get<float>(a), shape.k, m.get<float>(b), m.get<float>(c), shape.n, tail(m));
  });
}

/// Where each matrix of a batch starts.
std::vector<int64_t> matrix_offsets(const TensorType& type, const Dims& batch) {
  const Dims strides = broadcast_strides(type, batch + type.sizes.slice(type.sizes.size() - 2));
  std::vector<int64_t> offsets(check_allocatable(batch.product(), sizeof(int64_t)));
  // Each dimension repeats the offsets of those after it.
  for (int64_t d = batch.size() - 1, known = 1; d >= 0; known *= batch[d--]) {
    for (int64_t i = 1, stride = strides[d]; i < batch[d]; ++i) {
      for (int64_t j = 0; j < known; ++j) offsets[i * known + j] = offsets[j] + i * stride;
    }
  }
  return offsets;
}

int64_t plain_dot(const int64_t* a, int64_t a_step, const int64_t* b, int64_t b_step, int64_t count) {
  uint64_t total = 0;  // It wraps around.
  for (int64_t i = 0; i < count; ++i) total += static_cast<uint64_t>(a[i * a_step]) * b[i * b_step];
  return static_cast<int64_t>(total);
}

/// As in the large products, without the search for infinities that C++ makes when a part is NaN.
Complex plain_dot(const Complex* a, int64_t a_step, const Complex* b, int64_t b_step, int64_t count) {
  using Parts = double __attribute__((vector_size(16)));
  Parts by_real{}, by_imaginary{};
  for (int64_t i = 0; i < count; ++i) {
    const Parts factor{b[i * b_step].real(), b[i * b_step].imag()};
    by_real += a[i * a_step].real() * factor;
    by_imaginary += a[i * a_step].imag() * factor;
  }
  return {by_real[0] - by_imaginary[1], by_real[1] + by_imaginary[0]};
}

/// For integers, and for complex matrices so small that packing them would take longer.
template <typename T>
void multiply_plainly(const MatmulShape& shape, const T* a, const int64_t* a_strides, const T* b,
                      const int64_t* b_strides, T* c) {
  const auto [m, n, k] = shape;
  const int64_t a_step = a_strides[1];
  const int64_t b_step = b_strides[0];
  for (int64_t i = 0; i < m; ++i) {
    for (int64_t j = 0; j < n; ++j)
      c[i * n + j] = plain_dot(a + i * a_strides[0], a_step, b + j * b_strides[1], b_step, k);
  }
}

/// The vector kernels of a real type.
template <typename T>
struct Packed;

template <>
struct Packed<float> {
  static constexpr auto size = kernels::packed_matrix_size;
  static void pack(const float* b, const Dims& strides, const MatmulShape& shape, float* packed) {
    kernels::pack_matrix({b, strides[0], strides[1]}, shape.k, shape.n, packed);
  }
  static void multiply(const MatmulShape& shape, const float* a, int64_t a_stride, const float* packed, float* c) {
    kernels::matmul(shape, a, a_stride, packed, c, shape.n, {});
  }
};

template <>
struct Packed<double> {
  static constexpr auto size = kernels::float64::packed_matrix_size;
  static void pack(const double* b, const Dims& strides, const MatmulShape& shape, double* packed) {
    kernels::float64::pack_matrix(b, strides[0], strides[1], shape.k, shape.n, packed);
  }
  static constexpr auto multiply = kernels::float64::matmul;
};

/// One operand of a batched product, as its kernel finds it.
struct Factor {
  Factor(Step& step, const Tensor& x, const TensorType& as, const Dims& batch)
      : operand(step.input(x, as)), starts(matrix_offsets(as, batch)), strides(as.strides.slice(x.dim() - 2)) {}

  template <typename T>
  const T* matrix(const Memory& m, int64_t i) const {
    return m.get<T>(operand) + starts[i];
  }

  template <typename T>
  kernels::Matrices<T> matrices(const Memory& m, int64_t first) const {
    return {m.get<T>(operand), starts.data() + first, strides[0], strides[1]};
  }

  /// Whether one matrix serves the whole batch.
  bool is_shared() const { return std::ranges::count(starts, 0) == std::ssize(starts); }

  Operand operand;
  std::vector<int64_t> starts;
  Dims strides;
};

template <typename T>
void prepare_plain_products(Step& step, const MatmulShape& shape, const Factor& a, const Factor& b, Operand out) {
  const int64_t count = std::ssize(a.starts);
  const int64_t row_cost = std::max<int64_t>(shape.n * shape.k, 1);
  const int64_t band = std::clamp<int64_t>(kMostPlainWork / row_cost, 1, shape.m);
  const int64_t bands = ceil_div(shape.m, band);
  step.run([=](const Memory& m) {
    parallel_for(count * bands, band * row_cost, [&](int64_t begin, int64_t end) {
      for (int64_t task = begin, i = begin / bands, row = begin % bands * band; task < end; ++task) {
        if (bands > 1) checkpoint(band * row_cost);
        multiply_plainly({std::min(band, shape.m - row), shape.n, shape.k}, a.matrix<T>(m, i) + row * a.strides[0],
                         a.strides.data(), b.matrix<T>(m, i), b.strides.data(),
                         m.get<T>(out) + (i * shape.m + row) * shape.n);
        row += band;
        if (row >= shape.m) row = 0, ++i;
      }
    });
  });
}

template <typename T>
void prepare_small_products(Step& step, const MatmulShape& shape, const Factor& a, const Factor& b, Operand out) {
  step.run([=](const Memory& m) {
    parallel_for(std::ssize(a.starts), shape.m * shape.n * shape.k / 4 + 16, [&](int64_t begin, int64_t end) {
      kernels::small_products(shape, end - begin, a.matrices<T>(m, begin), b.matrices<T>(m, begin),
                              m.get<T>(out) + begin * shape.m * shape.n);
    });
  });
}

void prepare_unpacked_products(Step& step, const MatmulShape& shape, const Factor& a, const Factor& b, Operand out) {
  const int64_t size = kernels::float64::product_scratch_size(shape);
  const Operand scratch = step.scratch(size * sizeof(double) * thread_count());
  step.run([=](const Memory& m) {
    // The threads share either the batch or its only product, and so never the same part of the scratch.
    parallel_tasks(std::ssize(a.starts), [&](int64_t i, int worker) {
      kernels::float64::multiply({shape,
                                  {a.matrix<double>(m, i), a.strides[0], a.strides[1]},
                                  {b.matrix<double>(m, i), b.strides[0], b.strides[1]},
                                  m.get<double>(out) + i * shape.m * shape.n,
                                  shape.n},
                                 m.get<double>(scratch) + worker * size);
    });
  });
}

template <typename T>
void prepare_packed_products(Step& step, const MatmulShape& shape, const Factor& a, const Factor& b, Operand out) {
  const int64_t count = std::ssize(a.starts);
  const int64_t size = round_up(Packed<T>::size(shape.k, shape.n), kAlignment / sizeof(T));
  const auto multiply = [=](const Memory& m, int64_t i, const T* packed) {
    Packed<T>::multiply(shape, a.matrix<T>(m, i), a.strides[0], packed, m.get<T>(out) + i * shape.m * shape.n);
  };
  if (b.is_shared()) {
    // If that matrix is a weight, it is packed once for all calls.
    const auto pack = [shape, strides = b.strides](void* to, const void* from) {
      Packed<T>::pack(static_cast<const T*>(from), strides, shape, static_cast<T*>(to));
    };
    const Operand packed = step.derive(b.operand, "right factor", checked_mul(size, sizeof(T)), pack);
    return step.run(
        [=](const Memory& m) { parallel_tasks(count, [&](int64_t i, int) { multiply(m, i, m.get<T>(packed)); }); });
  }
  const Operand panels = step.scratch(checked_mul(size, sizeof(T) * thread_count()));
  step.run([=](const Memory& m) {
    parallel_tasks(count, [&](int64_t i, int worker) {
      T* packed = m.get<T>(panels) + worker * size;
      Packed<T>::pack(b.matrix<T>(m, i), b.strides, shape, packed);
      multiply(m, i, packed);
    });
  });
}

/// Whether each matrix of B meets too few rows to repay packing it, and can be read where it lies.
bool has_few_rows(const MatmulShape& shape, const Factor& b) {
  constexpr int64_t kShortestDotProduct = 16;  // Below this, summing the lanes takes most of the time.
  if (shape.m > kernels::kMostUnpackedRows || b.is_shared()) return false;
  return b.strides[1] == 1 || (b.strides[0] == 1 && shape.k >= kShortestDotProduct);
}

void prepare_products_of_few_rows(Step& step, const MatmulShape& shape, const Factor& a, const Factor& b, Operand out) {
  // Consecutive products that share B, as the heads of a group do, are one taller product if their rows are evenly
  // spaced.
  const int64_t count = std::ssize(a.starts);
  int64_t group = std::ranges::find_if(b.starts, [](int64_t start) { return start != 0; }) - b.starts.begin();
  const int64_t a_stride = shape.m == 1 && group > 1 ? a.starts[1] : a.strides[0];
  for (int64_t i = 0; i < count && group > 1; ++i) {
    const int64_t first = i - i % group;
    const bool follows = a.starts[i] == a.starts[first] + (i - first) * shape.m * a_stride;
    if (count % group != 0 || b.starts[i] != b.starts[first] || !follows) group = 1;
  }
  step.run([=](const Memory& m) {
    parallel_each(count / group, group * shape.m * shape.n * shape.k / 4, [&](int64_t task) {
      const int64_t i = task * group;
      kernels::multiply_unpacked({group * shape.m, shape.n, shape.k}, a.matrix<float>(m, i), a_stride,
                                 {b.matrix<float>(m, i), b.strides[0], b.strides[1]},
                                 m.get<float>(out) + i * shape.m * shape.n, shape.n);
    });
  });
}

template <typename T>
void prepare_real_products(Step& step, const MatmulShape& shape, const Tensor& a, const Tensor& b, const Dims& batch,
                           Operand out) {
  if (shape.k == 0) {
    return step.run(
        [out, count = batch.product() * shape.m * shape.n](const Memory& m) { std::fill_n(m.get<T>(out), count, 0); });
  }
  const auto as_it_lies = [&](const Tensor& x) { return Factor(step, x, readable_as(x, dtype_of<T>()), batch); };
  const Factor right = as_it_lies(b);
  constexpr int64_t kMostSmallRows = 64;  // More of them repay packing B.
  const bool is_small = shape.k * shape.n <= kernels::kLargestSmallFactor && shape.m <= kMostSmallRows &&
                        (!right.is_shared() || shape.m * shape.n * shape.k <= kMostPlainWork);
  if (is_small) return prepare_small_products<T>(step, shape, as_it_lies(a), right, out);
  const bool has_rows = a.stride(-1) == 1;
  // Packing all of B first pays if it may be a weight, which is packed once, and few rows use it. Beside a transposed A
  // it is seldom a weight: that product is a weight's gradient.
  constexpr int64_t kFewestRowsForBlocks = 256;
  const bool packs_first =
      right.is_shared() && has_rows && shape.n > 1 && shape.m > 1 && shape.m < kFewestRowsForBlocks;
  if (std::is_same_v<T, double> && !packs_first)
    return prepare_unpacked_products(step, shape, as_it_lies(a), right, out);
  const Factor left =
      has_rows ? as_it_lies(a) : Factor(step, a, TensorType::contiguous(dtype_of<T>(), a.sizes()), batch);
  if (std::is_same_v<T, float> && has_few_rows(shape, right))
    return prepare_products_of_few_rows(step, shape, left, right, out);
  prepare_packed_products<T>(step, shape, left, right, out);
}

/// Products of matrices whose leading dimensions broadcast.
void prepare_batched(Step& step, const Tensor& a, const Tensor& b) {
  const MatmulShape shape{a.size(-2), b.size(-1), a.size(-1)};
  check(shape.k == b.size(-2), "{} and {} don't fit", a.sizes(), b.sizes());
  const DType computed = compute_dtype(a.dtype());
  const Dims batch = broadcast_sizes(a.sizes().slice(0, a.dim() - 2), b.sizes().slice(0, b.dim() - 2));
  const Operand out = step.output(a.dtype(), batch + Dims{shape.m, shape.n}, computed);
  if (!step.needs_kernel()) return;

  const double work = static_cast<double>(shape.m) * shape.n * shape.k;
  step.flops = 2 * work * batch.product();
  if (computed == DType::Float32) return prepare_real_products<float>(step, shape, a, b, batch, out);
  if (computed == DType::Float64) return prepare_real_products<double>(step, shape, a, b, batch, out);

  // A large B is read a column at a time, so its columns are made consecutive, as are the rows of A.
  const bool is_small = work <= kMostPlainWork;
  const Dims by_columns = Dims::range(b.dim() - 2) + Dims{b.dim() - 1, b.dim() - 2};
  const TensorType rows = TensorType::contiguous(computed, a.sizes());
  const TensorType columns{computed, b.sizes(), dense_strides(b.sizes(), by_columns)};
  const Factor left(step, a, is_small || a.stride(-1) == 1 ? readable_as(a, computed) : rows, batch);
  const Factor right(step, b, is_small ? readable_as(b, computed) : columns, batch);
  Types<int64_t, Complex>::visit(a.dtype(),
                                 [&]<typename T>() { prepare_plain_products<T>(step, shape, left, right, out); });
}

Tensor multiply(const Tensor& a, const Tensor& b);

/// One real product: a row of A holds the parts of its elements in turn, and each element of B becomes the 2x2 matrix
/// that multiplies by it.
Tensor multiply_complex(const Tensor& a, const Tensor& b) {
  const Tensor real = call("aten::real", b);
  const Tensor imag = call("aten::imag", b);
  const Tensor blocks = stack({stack({real, imag}, -1), stack({-imag, real}, -1)}, -3);
  const Tensor y = multiply(flatten(call("aten::view_as_real", a), -2), flatten(flatten(blocks, -2), -3, -2));
  return call("aten::view_as_complex", view(y, y.sizes().with(y.dim() - 1, b.size(-1)) + Dims{2}));
}

/// `b` may be a decoder's keys or values. The gradient of `a` would keep it, so it must then be the tensor itself.
Tensor multiply_batches(const Tensor& a, const Tensor& b) {
  if (a.requires_grad()) return call("rush::batched_matmul", a, b);
  const Tensor heads = distinct_heads(b);
  if (!heads.defined() || a.dim() != 4 || a.size(1) != b.size(1))
    return call("rush::batched_matmul", a, where_it_lies(b));
  const Tensor groups = view(a, {a.size(0), heads.size(1), b.size(1) / heads.size(1), a.size(2), a.size(3)});
  return flatten(call("rush::batched_matmul", groups, unsqueeze(heads, 2)), 1, 2);
}

Tensor multiply(const Tensor& a, const Tensor& b) {
  check(a.dim() > 0 && b.dim() > 0 && a.size(-1) == b.size(b.dim() == 1 ? 0 : -2),
        "the shapes {} and {} can't be multiplied", a.sizes(), b.sizes());
  require_same_dtype(a, b, "other operand");
  check(a.dtype() != DType::Bool, "bool tensors can't be multiplied as matrices");
  if (b.dim() == 1) return squeeze(multiply(a, unsqueeze(b, 1)), -1);
  if (b.dim() == 2 && compute_dtype(a.dtype()) == DType::Float32) return call("rush::linear", a, transpose(b, 0, 1));
  if (a.dim() == 1) return squeeze(multiply(unsqueeze(a, 0), b), -2);
  const bool is_large = static_cast<double>(a.size(-2)) * a.size(-1) * b.size(-1) > kMostPlainWork;
  if (is_complex(a.dtype()) && is_large && a.numel() > 0 && b.numel() > 0) return multiply_complex(a, b);
  if (b.dim() > 2 || a.dim() == 2) return multiply_batches(a, b);
  // With one matrix on the right, the rows on the left are one tall matrix.
  return view(multiply(flatten(a, 0, -2), b), a.sizes().with(a.dim() - 1, b.size(1)));
}

Tensor apply_linear(const Tensor& x, const Tensor& weight, const Tensor& bias) {
  check(x.dim() > 0 && (weight.dim() == 1 || weight.dim() == 2),
        "the input {} or the weight {} has the wrong number of dimensions", x.sizes(), weight.sizes());
  check(x.size(-1) == weight.size(-1), "the input {} has {} features, but the weight {} takes {}", x.sizes(),
        x.size(-1), weight.sizes(), weight.size(-1));
  require_same_dtype(x, weight, "weight");
  require_same_dtype(x, bias, "bias");
  if (weight.dim() == 2 && compute_dtype(x.dtype()) == DType::Float32 && (!bias.defined() || bias.dim() == 1)) {
    return call("rush::linear", x, weight, bias);
  }
  const Tensor product = multiply(x, transpose(weight, 0, -1));
  return bias.defined() ? product + bias : product;
}

}  // namespace

void define_products(Definitions& ops) {
  ops.primitive("rush::linear(Tensor input, Tensor weight, Epilogue) -> Tensor", prepare_linear);
  ops.primitive("rush::batched_matmul(Tensor self, Tensor other) -> Tensor", prepare_batched);
  ops.composite("aten::matmul(Tensor self, Tensor other) -> Tensor", multiply);
  ops.composite("aten::linear(Tensor input, Tensor weight, Tensor? bias=None) -> Tensor", apply_linear);
}

}  // namespace rush::ops
