#include <cmath>
#include <limits>

#include "base/blocks.h"
#include "kernels/arithmetic_float64.h"
#include "kernels/folds.h"
#include "kernels/plain_loops.h"
#include "kernels/rows.h"
#include "ops/aten/nn/images.h"
#include "ops/aten/nn/normalization.h"
#include "ops/dispatch/compute.h"
#include "ops/dispatch/define.h"

// Layer norm, and the other norms that keep no running statistics.

namespace rush::ops {
namespace {

/// The last dimensions of `x`, which must have the sizes `shape`.
Dims normalized_dims(const Tensor& x, const Dims& shape) {
  const int64_t first = x.dim() - shape.size();
  check(!shape.empty() && first >= 0 && x.sizes().slice(first) == shape,
        "the input {} doesn't end in the normalized shape {}", x.sizes(), shape);
  return Dims::range(x.dim()).slice(first);
}

void normalize_rows(const float* x, const float* weight, const float* bias, double epsilon, float* y, int64_t rows,
                    int64_t length) {
  kernels::layer_norm({weight, bias, static_cast<float>(epsilon)}, x, y, rows, length);
}

void normalize_rows(const double* x, const double* weight, const double* bias, double epsilon, double* y, int64_t rows,
                    int64_t length) {
  kernels::for_each_lines<double>({rows, length, 1}, x, [&](const kernels::Lines<double>& lines) {
    double centres[kernels::Lines<double>::kMost];
    double squares[kernels::Lines<double>::kMost];
    lines.fold(kernels::Fold::Sum, centres);
    for (int64_t line = 0; line < lines.count; ++line) centres[line] /= length;
    lines.fold(kernels::Fold::Squares, squares, centres);
    kernels::run_vectorised([&] {
      for (int64_t line = 0; line < lines.count; ++line) {
        const double* from = x + lines.number(line) * length;
        double* to = y + lines.number(line) * length;
        const double centre = centres[line];
        const double scale = 1 / std::sqrt(squares[line] / length + epsilon);
        fill_in_blocks(to, length, [=](int64_t i, int64_t j) { return (from[i + j] - centre) * scale; });
        if (weight != nullptr) kernels::float64::binary(kernels::Binary::Multiply, {to}, {weight}, to, length);
        if (bias != nullptr) kernels::float64::binary(kernels::Binary::Add, {to}, {bias}, to, length);
      }
    });
  });
}

void prepare_layer_norm(Step& step, const Tensor& x, const Dims& shape, const Tensor& weight, const Tensor& bias,
                        double epsilon, Unused) {
  require_floating(x, "input");
  const int64_t rows = x.sizes().slice(0, normalized_dims(x, shape)[0]).product();
  check_norm_parameter(x, weight, shape, "weight");
  check_norm_parameter(x, bias, shape, "bias");
  Floats::visit(x.dtype(), [&]<typename T>() {
    const Operand in = step.input(x, dtype_of<T>());
    const Operand scale = step.input(weight, dtype_of<T>());
    const Operand shift = step.input(bias, dtype_of<T>());
    const Operand out = step.output(x.dtype(), x.sizes(), dtype_of<T>());
    step.overwritable = in;
    step.run([=, length = shape.product()](const Memory& m) {
      normalize_rows(m.get<T>(in), m.get<T>(scale), m.get<T>(shift), epsilon, m.get<T>(out), rows, length);
    });
  });
}

Tuple native_layer_norm(const Tensor& x, const Dims& shape, const Tensor& weight, const Tensor& bias, double epsilon) {
  const Tensor y = call("aten::layer_norm", x, shape, weight, bias, epsilon);
  Moments rows = moments(x, normalized_dims(x, shape));
  if (x.numel() == 0) rows.mean = zeros(rows.mean.sizes(), rows.mean.dtype());
  const auto [centre, scale] =
      saved_statistics(rows, epsilon, rows.mean.sizes(), (weight.defined() ? weight : x).dtype());
  return {y, centre.detach(), scale.detach()};
}

void check_groups(const Tensor& x, int64_t groups) {
  check(x.dim() >= 2 && groups > 0 && x.size(1) % groups == 0, "the channels of {} can't be split into {} groups",
        x.sizes(), groups);
}

/// `x` as `[batch, group, element]`.
Tensor grouped(const Tensor& x, int64_t groups) {
  return reshape(x, {x.size(0), groups, x.sizes().slice(1).product() / groups});
}

Tensor group_norm(const Tensor& x, int64_t groups, const Tensor& weight, const Tensor& bias, double epsilon, Unused) {
  check_groups(x, groups);
  check_norm_parameter(x, weight, {x.size(1)}, "weight");
  check_norm_parameter(x, bias, {x.size(1)}, "bias");
  return in_layout_of(x, normalize_groups(x, groups, weight, bias, epsilon));
}

Tuple native_group_norm(const Tensor& x, const Tensor& weight, const Tensor& bias, int64_t batch, int64_t channels,
                        int64_t positions, int64_t groups, double epsilon) {
  const Tensor y = group_norm(x, groups, weight, bias, epsilon, {});
  check(Dims{batch, channels, positions} == Dims{x.size(0), x.size(1), x.sizes().slice(2).product()},
        "the input {} isn't {} samples of {} channels at {} positions", x.sizes(), batch, channels, positions);
  const auto [centre, scale] = saved_statistics(moments(grouped(x, groups), {2}), epsilon, {batch, groups},
                                                (weight.defined() ? weight : x).dtype());
  return {y, centre, scale};  // Unlike those of the other norms, PyTorch's second derivative goes through these.
}

Tensor rms_norm(const Tensor& x, const Dims& shape, const Tensor& weight, std::optional<double> given_epsilon) {
  require_inexact(x);
  const Dims dims = normalized_dims(x, shape);
  if (weight.defined()) check(weight.sizes() == shape, "the weight is {}, but must be {}", weight.sizes(), shape);
  const Tensor values = to(x, promote(x.dtype(), DType::Float32));
  const double epsilon =
      given_epsilon.value_or(real_dtype(values.dtype()) == DType::Float64 ? std::numeric_limits<double>::epsilon()
                                                                          : std::numeric_limits<float>::epsilon());
  const Tensor y = values * rsqrt(mean(values * values, dims, true) + epsilon);
  return in_layout_of(x, to(weight.defined() ? y * weight : y, x.dtype()));
}

/// Here alone, the dimension -1 doesn't mean the last, but none.
Tensor norm_except_dim(const Tensor& v, int64_t power, int64_t dim) {
  if (dim == -1) return call("aten::linalg_vector_norm", v, power);
  const Tensor rows = reshape(movedim(v, dim, 0), {v.size(dim), -1});
  const Dims sizes = Dims::filled(v.dim(), 1).with(wrap_dim(dim, v.dim()), v.size(dim));
  return view(call("aten::linalg_vector_norm", rows, power, Dims{1}), sizes);
}

Tuple weight_norm(const Tensor& v, const Tensor& g, int64_t dim) {
  const Tensor values = to(v, promote(v.dtype(), DType::Float32));
  const Tensor norm = norm_except_dim(values, 2, dim);
  return {to(values * (g / norm), v.dtype()), norm};
}

}  // namespace

void define_layer_norm(Definitions& ops) {
  ops.primitive(
      "aten::layer_norm(Tensor input, SymInt[] normalized_shape, Tensor? weight=None, Tensor? bias=None, "
      "float eps=1e-05, bool cudnn_enable=True) -> Tensor",
      prepare_layer_norm);
  ops.composite(
      "aten::native_layer_norm(Tensor input, SymInt[] normalized_shape, Tensor? weight, Tensor? bias, float eps) "
      "-> (Tensor, Tensor, Tensor)",
      native_layer_norm);
  ops.composite(
      "aten::group_norm(Tensor input, int num_groups, Tensor? weight=None, Tensor? bias=None, float eps=1e-05, "
      "bool cudnn_enabled=True) -> Tensor",
      group_norm);
  ops.composite(
      "aten::native_group_norm(Tensor input, Tensor? weight, Tensor? bias, SymInt N, SymInt C, SymInt HxW, "
      "int group, float eps) -> (Tensor, Tensor, Tensor)",
      native_group_norm);
  ops.composite(
      "aten::rms_norm(Tensor input, SymInt[] normalized_shape, Tensor? weight=None, float? eps=None) -> Tensor",
      rms_norm);
  ops.composite("aten::norm_except_dim(Tensor v, int pow=2, int dim=0) -> Tensor", norm_except_dim);
  ops.composite("aten::_weight_norm_interface(Tensor v, Tensor g, int dim=0) -> (Tensor, Tensor)", weight_norm);
  ops.composite("aten::_weight_norm(Tensor v, Tensor g, int dim=0) -> Tensor",
                [](const Tensor& v, const Tensor& g, int64_t dim) { return weight_norm(v, g, dim).items()[0]; });
}

}  // namespace rush::ops
