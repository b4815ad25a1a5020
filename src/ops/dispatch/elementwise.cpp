#include "ops/dispatch/elementwise.h"

#include <algorithm>
#include <array>

#include "base/integers.h"
#include "core/copy.h"
#include "core/layout.h"
#include "core/strided_loop.h"

namespace rush::ops {
namespace {

constexpr int64_t kChunkBytes = 4096;  // Converted at a time: a few such buffers stay in the L1 cache.

/// How the loop reaches one array. `convert` is null where the row function can use the array as it lies.
struct Access {
  Operand operand;
  DType dtype;
  int64_t step;
  RowConverter convert;
  int64_t period;  // Unless it is 0, offsets wrap around at this, and the array goes on repeating for a chunk.
};

struct RowLoop {
  StridedLoop loop;
  std::vector<Access> arrays;  // The result, then the arguments.
  RowFunction function;
  int64_t chunk = INT64_MAX;

  void operator()(const Memory& memory) const {
    loop.visit_in_parallel(function.cost, [&](const int64_t* offsets, int64_t count) {
      for (int64_t done = 0; done < count; done += std::min(chunk, count))
        run(memory, offsets, done, std::min(chunk, count - done));
    });
  }

  void run(const Memory& memory, const int64_t* offsets, int64_t first, int64_t count) const {
    const auto start = [&](size_t a) {
      const auto& [operand, dtype, step, convert, period] = arrays[a];
      const int64_t offset = offsets[a] + first * step;
      return memory.get<std::byte>(operand) + (period == 0 ? offset : offset % period) * size_of(dtype);
    };
    alignas(64) std::byte buffers[kMostLanes + 1][kChunkBytes];
    std::array<Lane, kMostLanes> lanes;
    for (size_t a = 1; a < arrays.size(); ++a) {
      const Access& in = arrays[a];
      if (in.convert != nullptr) in.convert(buffers[a], 1, start(a), in.step, in.step == 0 ? 1 : count);
      lanes[a - 1] = {in.convert != nullptr ? buffers[a] : start(a), in.step == 0};
    }
    const Access& out = arrays[0];
    function.apply(lanes.data(), out.convert != nullptr ? buffers[0] : start(0), count);
    if (out.convert != nullptr) out.convert(start(0), out.step, buffers[0], 1, count);
  }
};

/// Whether dimension `a` lies inside `b`, according to the first operand that can tell.
std::optional<bool> lies_inside(int64_t a, int64_t b, const Dims& sizes, std::span<const Dims> operand_strides) {
  for (const Dims& strides : operand_strides) {
    if (strides[a] == 0 || strides[b] == 0) continue;
    if (strides[a] != strides[b]) return strides[a] < strides[b];
    if (sizes[a] < sizes[b]) return true;
  }
  return std::nullopt;
}

/// The result's innermost dimension, if that is short and the operand varies along no other, as do the factors for the
/// channels of a channels-last image. Such an operand would cut the loop into short rows.
std::optional<int64_t> short_cycle(const TensorType& result, const Dims& strides, int64_t chunk) {
  if (result.sizes.product() < 4 * chunk) return std::nullopt;
  std::optional<int64_t> cycle;
  for (int64_t d = 0; d < strides.size(); ++d) {
    if (strides[d] == 0 || result.sizes[d] == 1) continue;
    if (result.strides[d] != 1 || result.sizes[d] > chunk / 4) return std::nullopt;
    cycle = d;
  }
  return cycle;
}

}  // namespace

Dims elementwise_strides(const Dims& sizes, std::span<const Dims> operand_strides) {
  // An insertion sort, because the order is partial: a dimension passes over those that it can't be compared with.
  Dims order = Dims::range(sizes.size());
  for (int64_t next = order.size() - 2; next >= 0; --next) {
    for (int64_t moving = next, other = next + 1; other < order.size(); ++other) {
      const std::optional<bool> inside = lies_inside(order[moving], order[other], sizes, operand_strides);
      if (!inside) continue;
      if (!*inside) break;
      std::swap(order[moving], order[other]);
      moving = other;
    }
  }
  return dense_strides(sizes, order);
}

void map_rows(Step& step, DType common, std::span<const Value> operands, RowFunction function) {
  const DType computed = compute_dtype(common);
  const DType dtype = function.result == computed      ? common
                      : function.result == DType::Bool ? DType::Bool
                                                       : real_dtype(common);
  // Arithmetic on half tensors keeps the precision of its other arguments. Elsewhere the rounding or wrapping of a
  // conversion to the common dtype is part of the answer.
  const DType argument_dtype = is_half(common) && dtype != DType::Bool ? computed : common;

  std::vector<Tensor> tensors;
  Dims sizes;
  for (const Value& operand : operands) {
    sizes = broadcast_sizes(sizes, tensors.emplace_back(as_tensor(operand, argument_dtype)).sizes());
  }
  std::vector<Dims> strides(1);
  for (const Tensor& x : tensors) strides.push_back(broadcast_strides(x.type(), sizes));
  strides[0] = elementwise_strides(sizes, std::span(strides).subspan(1));
  const TensorType result{dtype, sizes, strides[0]};

  const int64_t chunk = kChunkBytes / size_of(computed);
  std::vector<Access> arrays;
  arrays.reserve(strides.size());
  const auto add_array = [&](Operand operand, DType stored, int64_t period = 0) {
    arrays.push_back({.operand = operand, .dtype = stored, .period = period});
  };
  add_array(step.output(result, result), dtype);
  if (!step.needs_kernel()) {
    if (common == DType::Float32 && dtype == common) step.elementwise = {std::move(function), std::move(tensors)};
    return;
  }
  for (const Tensor& x : tensors) {
    const TensorType as = argument_dtype == computed ? x.type() : readable_as(x, argument_dtype);
    Dims& walk = strides[arrays.size()];
    if (const std::optional<int64_t> d = short_cycle(result, walk, chunk)) {
      const int64_t period = sizes[*d];
      const auto cycles = TensorType::contiguous(as.dtype, {ceil_div(chunk, period) + 1, period});
      add_array(step.input(x.view_at({period}, {walk[*d]}, x.offset()), cycles), as.dtype, period);
      walk = result.strides;
    } else {
      add_array(step.input(x, as), as.dtype);
      walk = broadcast_strides(as, sizes);
    }
  }

  RowLoop kernel{StridedLoop(sizes, std::move(strides)), std::move(arrays), std::move(function)};
  for (size_t a = 0; a < kernel.arrays.size(); ++a) {
    Access& array = kernel.arrays[a];
    array.step = kernel.loop.step(a);
    const DType wanted = a == 0 ? kernel.function.result : computed;
    if (array.dtype != wanted || array.step > 1) {
      array.convert = a == 0 ? row_converter(dtype, wanted) : row_converter(wanted, array.dtype);
    }
    if (array.convert != nullptr || array.period != 0) kernel.chunk = chunk;
  }
  step.run(std::move(kernel));
}

void vectorised(Step& step, DType common, const kernels::Activation& activation, const Tensor& x) {
  const auto apply = [activation](const Lane* lanes, void* out, int64_t count) {
    auto* y = static_cast<float*>(out);
    kernels::unary(activation, lanes[0].row().values, y, lanes[0].repeated ? 1 : count);
    if (lanes[0].repeated) std::fill(y + 1, y + count, *y);
  };
  const Value operands[] = {x};
  map_rows(step, common, operands, {DType::Float32, 2, apply});
  if (x.dtype() == DType::Float32 && common == DType::Float32) step.activation = activation;
}

void vectorised(Step& step, DType common, kernels::Binary function, const Value& a, const Value& b) {
  const auto apply = [function](const Lane* lanes, void* out, int64_t count) {
    kernels::binary(function, lanes[0].row(), lanes[1].row(), static_cast<float*>(out), count);
  };
  const Value operands[] = {a, b};
  map_rows(step, common, operands, {DType::Float32, 1, apply});
}

void vectorised(Step& step, DType common, TernaryKernel kernel, const Value& a, const Value& b, const Value& c) {
  const auto apply = [kernel](const Lane* lanes, void* out, int64_t count) {
    kernel(lanes[0].row(), lanes[1].row(), lanes[2].row(), static_cast<float*>(out), count);
  };
  const Value operands[] = {a, b, c};
  map_rows(step, common, operands, {DType::Float32, 1, apply});
}

}  // namespace rush::ops
