// Pools and resizing, in which each output reads a window of the input.
#include <algorithm>

#include "backends/cuda/lowering/elementwise.h"
#include "core/format.h"
#include "ops/aten/nn/filters.h"
#include "ops/aten/nn/pool_axis.h"
#include "ops/dispatch/arguments.h"
#include "ops/dispatch/promotion.h"

namespace rush::cuda {
namespace {

/// The first position, the count and the divisor of each window, from a flattened `PoolAxis`.
Tensor spans_in(const Dims& flat) { return Tensor::from(std::vector(flat.begin() + 1, flat.end())); }

/// Declares the windows of a pool over `x`: `area` values, of which number `i` lies at `x[place(i)]`. `row[2]` and
/// `column[2]` are the divisors. Returns the largest area.
int64_t add_windows(Kernel& kernel, const Instruction& call, const Tensor& x) {
  int64_t largest = 1;
  for (const auto& [name, dim] : {std::pair("row", 2), {"column", 3}}) {
    const Dims flat = ops::unbox<Dims>(call[fmt::format("{}s", name)]);
    const ops::PoolAxis axis = ops::PoolAxis::unflatten(flat, x.size(dim));
    largest *= std::ranges::max(axis.spans, {}, &kernels::PoolSpan::count).count;
    kernel.array(name, spans_in(flat), Dims::filled(4, 0).with(dim, 3))
        .integer(fmt::format("{}_dilation", name), axis.dilation)
        .integer(fmt::format("{}_stride", name), x.stride(dim));
  }
  kernel.array("x", x, x.strides().with(2, 0).with(3, 0)).type("T", ops::compute_dtype(x.dtype())).code(R"(
  const int top = row[0], left = column[0], width = column[1], area = int(row[1]) * width;
  const auto y_of = [&](int i) { return top + i / width * row_dilation; };
  const auto x_of = [&](int i) { return left + i % width * column_dilation; };
  const auto place = [&](int i) { return y_of(i) * row_stride + x_of(i) * column_stride; };)");
  return largest;
}

void lower_pool(Program& program, const Instruction& call) {
  const Tensor& x = call["self"].tensor();
  const Tensor& y = call.results[0];
  Kernel kernel("pool", y.sizes());
  kernel.array("y", y).type("Y", y.dtype());
  kernel.in_teams(add_windows(kernel, call, x) / 4, /*are_adjacent=*/x.stride(3) == 1 && x.size(3) >= 32 * y.size(3));
  program.launch(kernel
                     .code(call["max"].to_bool() ? R"(
  T value = lowest<T>();
  for (int i = team.member; i < area; i += team.size) value = larger(value, T(x[place(i)]));
  value = team.maximum(value);)"
                                                 : R"(
  T value = 0;
  for (int i = team.member; i < area; i += team.size) value += T(x[place(i)]);
  value = team.sum(value) / (row[2] * column[2]);)")
                     .code("  if (is_live && team.member == 0) *y = convert<Y>(value);"));
}

void lower_max_pool_gradient(Program& program, const Instruction& call) {
  const Tensor& g = call["output"].tensor();
  const Tensor& y = call.results[0];
  const Tensor sums = y.dtype() == DType::Float32 ? y : compiler::new_buffer({DType::Float32, y.sizes(), y.strides()});
  copy(program, sums, ops::scalar_tensor(0, DType::Float32));
  Kernel kernel("max_pool_gradient", g.sizes());
  add_windows(kernel.array("g", g), call, call["input"].tensor());
  kernel.array("y", sums, sums.strides().with(2, 0).with(3, 0))
      .integer("y_row_stride", sums.stride(2))
      .integer("y_column_stride", sums.stride(3));
  program.launch(kernel.code(R"(
  int best = 0;
  for (int i = 1; i < area; ++i) {
    const T value = x[place(i)];
    if (value > T(x[place(best)]) || value != value) best = i;
  }
  if (area > 0) atomicAdd(y + y_of(best) * y_row_stride + x_of(best) * y_column_stride, float(*g));)"));
  if (y.dtype() != DType::Float32) copy(program, y, sums);
}

/// The row-major position in its channel of each window's first largest value, or of its last NaN.
void lower_max_pool_indices(Program& program, const Instruction& call) {
  const Tensor& x = call["self"].tensor();
  const Tensor& y = call.results[0];
  const std::vector<Value>& axes = call["axes"].items();
  Kernel kernel("max_pool_indices", y.sizes());
  kernel.array("y", y).type("T", ops::compute_dtype(x.dtype()));
  kernel.code("  T best = lowest<T>();\n  int found = -1, at = 0, position = 0;");
  Dims strides = x.strides();
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t dim = x.dim() - axes.size() + i;
    const Dims flat = ops::unbox<Dims>(axes[i]);
    kernel.array(fmt::format("span{}", i), spans_in(flat), Dims::filled(y.dim(), 0).with(dim, 3))
        .integer(fmt::format("dilation{}", i), flat[0])
        .integer(fmt::format("size{}", i), x.size(dim))
        .integer(fmt::format("stride{}", i), std::exchange(strides[dim], 0))
        .code(fmt::format(R"(
  for (int n = 0, outer_at = at, outer_position = position; n < span{0}[1]; ++n) {{
  const int along = span{0}[0] + n * dilation{0}, at = outer_at + along * stride{0}, position = outer_position * size{0} + along;)",
                          i));
  }
  kernel.array("x", x, strides).code(R"(
  const T value = x[at];
  if (found < 0 || value > best || value != value) best = value, found = position;)");
  program.launch(kernel.code(std::string(axes.size(), '}')).code("  *y = found;"));
}

template <typename T>
void resample_as(Program& program, const Instruction& call) {
  const Tensor& x = call["self"].tensor();
  const Tensor& y = call.results[0];
  const int64_t dim = call["dim"].to_int();
  const ops::Resizing axis{x.size(dim), y.size(dim), ops::unbox<std::optional<double>>(call["factor"]),
                           call["align_corners"].to_bool()};
  std::vector<int32_t> starts = {0};
  std::vector<int32_t> offsets;
  std::vector<T> weights;
  for (const auto& taps : ops::filter_table<T>(axis, static_cast<ops::Filter>(call["filter"].to_int()))) {
    for (const auto& [position, weight] : taps) {
      offsets.push_back(position * x.stride(dim));
      weights.push_back(weight);
    }
    starts.push_back(offsets.size());
  }
  Kernel kernel("resample", y.sizes());
  kernel.array("y", y)
      .array("x", x, x.strides().with(dim, 0))
      .array("taps", Tensor::from(starts), Dims::filled(y.dim(), 0).with(dim, 1))
      .array("offsets", Tensor::from(offsets), {})
      .array("weights", Tensor::from(weights), {})
      .type("T", dtype_of<T>());
  program.launch(kernel.code(R"(
  T value = 0;
  for (int i = taps[0]; i < taps[1]; ++i) value += weights[i] * T(x[offsets[i]]);
  *y = value;)"));
}

void lower_resample(Program& program, const Instruction& call) {
  (call.results[0].dtype() == DType::Float64 ? resample_as<double> : resample_as<float>)(program, call);
}

bool has_no_empty_window(const Instruction& call) {
  for (const Value& flat : call["axes"].items()) {
    for (size_t count = 2; count < flat.items().size(); count += 3) {
      if (flat[count].to_int() == 0) return false;
    }
  }
  return true;
}

constexpr Lowering kWindows[] = {
    {"pool", lower_pool},
    {"max_pool_indices", lower_max_pool_indices, has_no_empty_window},
    {"max_pool_gradient", lower_max_pool_gradient},
    {"resample", lower_resample, [](const Instruction& call) { return is_floating(call.results[0].dtype()); }},
};

}  // namespace

std::span<const Lowering> window_lowerings() { return kWindows; }

}  // namespace rush::cuda
