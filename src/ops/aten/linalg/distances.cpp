#include "base/parallel.h"
#include "ops/aten/math/folds.h"
#include "ops/dispatch/define.h"

namespace rush::ops {
namespace {

/// PyTorch's numbers for when `cdist` takes Euclidean distances from a matrix product, which is quick but less precise.
enum ComputeMode : int64_t { kProductIfLarge = 0, kAlwaysProduct = 1, kNeverProduct = 2 };
constexpr int64_t kMostPointsWithoutProduct = 25;

template <typename T>
double distance(double p, const T* a, const T* b, int64_t length) {
  return p_norm(p, length, [&](int64_t i) { return a[i] - b[i]; });
}

void require_points(const Tensor& a, const Tensor& b, double p) {
  check(a.dim() >= 2 && b.dim() >= 2 && a.size(-1) == b.size(-1), "{} and {} must be matrices with rows of one length",
        a.sizes(), b.sizes());
  check(p >= 0, "p must not be negative, but it is {}", p);
  require_floating(a, "input");
  require_same_dtype(a, b, "other operand");
}

void prepare_distances(Step& step, const Tensor& a, const Tensor& b, double p) {
  require_points(a, b, p);
  const Dims batch = broadcast_sizes(a.sizes().slice(0, a.dim() - 2), b.sizes().slice(0, b.dim() - 2));
  const int64_t height = a.size(-2);
  const int64_t width = b.size(-2);
  const int64_t length = a.size(-1);
  Floats::visit(a.dtype(), [&]<typename T>() {
    const Operand left = step.input(a, TensorType::contiguous(dtype_of<T>(), batch + Dims{height, length}));
    const Operand right = step.input(b, TensorType::contiguous(dtype_of<T>(), batch + Dims{width, length}));
    const Operand out = step.output(a.dtype(), batch + Dims{height, width}, dtype_of<T>());
    step.run([=, rows = checked_mul(batch.product(), height)](const Memory& m) {
      parallel_each(rows, width * length, [&](int64_t row) {
        const T* others = m.get<T>(right) + row / height * width * length;
        for (int64_t j = 0; j < width; ++j) {
          m.get<T>(out)[row * width + j] = distance(p, m.get<T>(left) + row * length, others + j * length, length);
        }
      });
    });
  });
}

/// The distances above the diagonal of `cdist(x, x)`, row by row.
void prepare_pdist(Step& step, const Tensor& x, double p) {
  check(x.dim() == 2, "the input {} must be a matrix", x.sizes());
  require_points(x, x, p);
  const int64_t count = x.size(0);
  const int64_t length = x.size(1);
  Floats::visit(x.dtype(), [&]<typename T>() {
    const Operand in = step.input(x, dtype_of<T>());
    const Operand out = step.output(x.dtype(), {checked_mul(count, count - 1) / 2}, dtype_of<T>());
    step.run([=](const Memory& m) {
      parallel_each(count, count * length / 2, [&](int64_t i) {
        T* next = m.get<T>(out) + i * count - i * (i + 1) / 2;
        for (int64_t j = i + 1; j < count; ++j)
          *next++ = distance(p, m.get<T>(in) + i * length, m.get<T>(in) + j * length, length);
      });
    });
  });
}

Tensor distances_by_product(const Tensor& first, const Tensor& second) {
  require_points(first, second, 2);
  const Tensor a = to(first, compute_dtype(first.dtype()));
  const Tensor b = to(second, a.dtype());
  const Tensor squares =
      matmul(a * -2, transpose(b, -2, -1)) + sum(a * a, {-1}, true) + unsqueeze(sum(b * b, {-1}), -2);
  return to(sqrt(relu(squares)), first.dtype());
}

Tensor cdist(const Tensor& a, const Tensor& b, double p, std::optional<int64_t> compute_mode) {
  require_points(a, b, p);
  const int64_t mode = compute_mode.value_or(kProductIfLarge);
  check(mode >= kProductIfLarge && mode <= kNeverProduct, "compute_mode must be 0, 1 or 2, but it is {}", mode);
  const bool large = std::max(a.size(-2), b.size(-2)) > kMostPointsWithoutProduct;
  if (p == 2 && (mode == kAlwaysProduct || (mode == kProductIfLarge && large))) return distances_by_product(a, b);
  return call("rush::distances", a, b, p);
}

Tensor cosine_similarity(const Tensor& a, const Tensor& b, int64_t dim, double eps) {
  const DType common = result_type({a, b});
  check(is_floating(common), "the inputs must be floating-point, but they are {} and {}", a.type(), b.type());
  const Dims sizes = broadcast_sizes(a.sizes(), b.sizes());
  const auto direction = [&](const Tensor& given) {
    const Tensor x = expand(to(given, compute_dtype(common)), sizes);
    return x / clamp(call("aten::linalg_vector_norm", x, 2, dim, true), eps, {});
  };
  return to(sum(direction(a) * direction(b), {dim}), common);
}

}  // namespace

void define_distances(Definitions& ops) {
  ops.primitive("rush::distances(Tensor x1, Tensor x2, float p) -> Tensor", prepare_distances);
  ops.composite("aten::cdist(Tensor x1, Tensor x2, float p=2., int? compute_mode=None) -> Tensor", cdist);
  ops.alias("aten::_cdist_forward", "aten::cdist");
  ops.composite("aten::_euclidean_dist(Tensor x1, Tensor x2) -> Tensor", distances_by_product);
  ops.primitive("aten::pdist(Tensor self, float p=2.) -> Tensor", prepare_pdist);
  ops.alias("aten::_pdist_forward", "aten::pdist");
  ops.composite("aten::cosine_similarity(Tensor x1, Tensor x2, int dim=1, float eps=1e-08) -> Tensor",
                cosine_similarity);
  ops.composite(
      "aten::pairwise_distance(Tensor x1, Tensor x2, float p=2., float eps=1e-06, bool keepdim=False) -> Tensor",
      [](const Tensor& a, const Tensor& b, double p, double eps, bool keepdim) {
        return call("aten::norm", a - b + eps, p, -1, keepdim);
      });
  ops.composite("aten::dist(Tensor self, Tensor other, Scalar p=2) -> Tensor",
                [](const Tensor& a, const Tensor& b, double p) { return call("aten::norm", a - b, p); });
}

}  // namespace rush::ops
