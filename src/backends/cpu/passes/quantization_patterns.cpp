#include "backends/cpu/passes/quantization_patterns.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "compiler/constants/evaluate.h"
#include "core/layout.h"
#include "ops/dispatch/promotion.h"
#include "ops/dispatch/step.h"
#include "ops/quantized/compressed.h"
#include "ops/quantized/grids.h"

namespace rush::cpu {
namespace {

bool has_bytes(const Tensor& x) { return x.dtype() == DType::Int8 || x.dtype() == DType::UInt8; }

/// A number, or a constant that has the same one everywhere.
std::optional<double> known_number(const Value& value) {
  if (value.is_int() || value.is_float()) return value.to_float();
  if (!value.is_tensor()) return std::nullopt;
  const Tensor& x = value.tensor();
  if (!is_constant(x) || distinct_sizes(x.type()).product() != 1) return std::nullopt;
  return evaluate(x.view_at({1}, {1}, x.offset())).to_vector<double>()[0];
}

Tensor everywhere(const Value& number, const Dims& sizes) {
  const Tensor x = ops::as_tensor(number, DType::Float32);
  return x.view_at(sizes, Dims::filled(sizes.size(), 0), x.offset());
}

/// The unsigned byte that stands for this integer of the dtype.
std::optional<int32_t> as_byte(std::optional<double> integer, DType dtype) {
  if (!integer || *integer != std::floor(*integer)) return std::nullopt;
  const double byte = *integer + (dtype == DType::Int8 ? 128 : 0);
  return byte >= 0 && byte <= UINT8_MAX ? std::optional(static_cast<int32_t>(byte)) : std::nullopt;
}

/// The kernels need its reciprocal too.
bool suits_a_grid(std::optional<double> scale) { return scale && *scale > 1e-37 && *scale < 1e37; }

}  // namespace

bool Dequantized::is_uniform_from(int64_t first) const {
  return distinct_sizes(scale.type()).slice(first).product() == 1 &&
         distinct_sizes(zero_point.type()).slice(first).product() == 1;
}

std::optional<kernels::Grid> Dequantized::grid() const {
  const std::optional<double> unit = known_number(scale);
  const std::optional<int32_t> zero = as_byte(known_number(zero_point), integers.dtype());
  return suits_a_grid(unit) && zero ? std::optional(kernels::Grid{static_cast<float>(*unit), *zero}) : std::nullopt;
}

Tensor matching_view(const Tensor& view, const TensorType& made, const Tensor& argument) {
  if (view.numel() == 0 || !is_dense(made)) return {};
  if (view.sizes() == made.sizes && argument.sizes() == made.sizes && lies_as(view.type(), made.strides))
    return argument;
  // Dimensions of `made`, innermost first, joined where the argument runs on evenly.
  struct Run {
    int64_t size;
    int64_t made_stride;
    int64_t stride;
    int64_t reach = 0;  // The last position that the view takes.
  };
  std::vector<Run> runs;
  const Dims given = broadcast_strides(argument.type(), made.sizes);
  for (const Dims order = memory_order(made); const int64_t d : std::views::reverse(order)) {
    if (made.sizes[d] == 1) continue;
    if (!runs.empty() && runs.back().stride * runs.back().size == given[d]) {
      runs.back().size *= made.sizes[d];
    } else {
      runs.push_back({made.sizes[d], made.strides[d], given[d]});
    }
  }
  int64_t offset = argument.offset();
  for (Run& run : runs) {
    run.reach = view.offset() / run.made_stride % run.size;
    offset += run.reach * run.stride;
  }
  Dims strides = Dims::filled(view.dim(), 0);
  for (int64_t d = 0; d < view.dim(); ++d) {
    if (view.size(d) == 1 || view.stride(d) == 0) continue;
    Run& run = *std::prev(std::ranges::upper_bound(runs, view.stride(d), {}, &Run::made_stride));
    const int64_t step = view.stride(d) / run.made_stride;
    run.reach += step * (view.size(d) - 1);
    if (view.stride(d) % run.made_stride != 0 || run.reach >= run.size) return {};
    strides[d] = step * run.stride;
  }
  return argument.view_at(view.sizes(), strides, offset);
}

Tensor QuantizationPatterns::Source::argument(size_t index) const {
  return args[index].is_tensor() ? matching_view(view, made, args[index].tensor())
                                 : everywhere(args[index], view.sizes());
}

std::optional<QuantizationPatterns::Source> QuantizationPatterns::source(const Tensor& view,
                                                                         std::string_view operator_name) const {
  if (!view.defined()) return std::nullopt;
  Source found{view};
  if (const DerivedConstant* constant = view.storage()->derived_constant()) {
    if (constant->op->name() != operator_name) return std::nullopt;
    found.made = ops::uncharged_types(*constant->op, constant->args).results()[0].type;
    found.args = constant->args;
  } else {
    const auto maker = makers_.find(view.storage().get());
    if (maker == makers_.end() || !maker->second->is(operator_name)) return std::nullopt;
    found.made = maker->second->results[0].type();
    found.args = maker->second->args;
  }
  const auto may_change = [&](const Value& x) { return x.is_tensor() && order_.is_overwritten(*x.tensor().storage()); };
  if (found.made.dtype != view.dtype() || std::ranges::any_of(found.args, may_change)) return std::nullopt;
  return found;
}

std::optional<Dequantized> QuantizationPatterns::dequantized(const Tensor& view) const {
  const auto is_float32 = [](const Tensor& x) { return x.defined() && x.dtype() == DType::Float32; };
  const auto is_real = [&](const Tensor& x) {
    return is_float32(x) || (x.defined() && is_constant(x) && is_half(x.dtype()));
  };
  const auto before_copies = [&](Tensor x) {
    while (const std::optional<Source> copy = is_real(x) ? source(x, "rush::copy") : std::nullopt)
      x = copy->argument(0);
    return x;
  };
  Tensor x = before_copies(view);
  if (const std::optional<Source> step = source(x, "rush::dequantize")) {
    const auto grid = ops::unbox<kernels::Grid>(step->args[1]);
    const Tensor bytes = step->argument(0);
    if (!bytes.defined()) return std::nullopt;
    return Dequantized{bytes, everywhere(grid.zero_point, view.sizes()), everywhere(double{grid.scale}, view.sizes()),
                       true};
  }
  const std::optional<Source> product = is_real(x) ? source(x, "aten::mul") : std::nullopt;
  if (product) x = product->argument(0);
  const std::optional<Source> shift = is_real(x) ? source(x, "aten::sub") : std::nullopt;
  if (shift) x = shift->argument(0);
  x = before_copies(x);
  if (!is_real(view) || !x.defined() || !has_bytes(x) || (shift && !equal(shift->args[2], 1))) return std::nullopt;
  const Dequantized found{x, shift ? shift->argument(1) : everywhere(0, view.sizes()),
                          product ? product->argument(1) : everywhere(1, view.sizes()), shift.has_value()};
  return found.zero_point.defined() && found.scale.defined() ? std::optional(found) : std::nullopt;
}

std::optional<Quantized> QuantizationPatterns::quantized(const Instruction& conversion) const {
  const Tensor& result = conversion.results[0];
  if (!conversion.is("rush::copy") || !has_bytes(result) || conversion.args[0].tensor().sizes() != result.sizes())
    return std::nullopt;
  Tensor x = conversion.args[0].tensor();
  std::vector<std::span<const Value>> steps;
  for (const std::string_view name : {"aten::clamp", "aten::add", "aten::round", "aten::mul"}) {
    const std::optional<Source> step = x.dtype() == DType::Float32 ? source(x, name) : std::nullopt;
    if (!step) return std::nullopt;
    x = step->argument(0);
    if (!x.defined()) return std::nullopt;
    steps.push_back(step->args);
  }
  const std::optional<int32_t> low = as_byte(known_number(steps[0][1]), result.dtype());
  const std::optional<int32_t> high = as_byte(known_number(steps[0][2]), result.dtype());
  const std::optional<int32_t> zero = as_byte(known_number(steps[1][1]), result.dtype());
  const std::optional<double> inverse = known_number(steps[3][1]);
  const bool is_plain = equal(steps[1][2], 1) && steps[2].size() == 1 && x.dtype() == DType::Float32;
  if (!is_plain || !low || !high || *low > *high || !zero || !suits_a_grid(inverse)) return std::nullopt;
  return Quantized{x, {static_cast<float>(1 / *inverse), *zero, *low, *high}};
}

}  // namespace rush::cpu
