#include "ops/elementwise.h"

#include <algorithm>
#include <array>

#include "core/copy.h"
#include "core/layout.h"
#include "core/strided_loop.h"

namespace rush::ops {
namespace {

constexpr int64_t kChunk = 256;  // Elements converted at a time: a few such buffers stay in the L1 cache.

/// How the loop reaches one array. `convert` is null where the row function can use the array as it lies.
struct Access {
  Operand operand;
  int64_t element_size;
  int64_t step;
  RowConverter convert;
};

struct RowLoop {
  StridedLoop loop;
  std::vector<Access> arrays;  // The result, then the arguments.
  RowFunction function;
  bool chunked;

  void operator()(const Memory& memory) const {
    loop.visit_in_parallel(function.cost, [&](const int64_t* offsets, int64_t count) {
      const int64_t chunk = chunked ? kChunk : count;
      for (int64_t done = 0; done < count; done += chunk) run(memory, offsets, done, std::min(chunk, count - done));
    });
  }

  void run(const Memory& memory, const int64_t* offsets, int64_t first, int64_t count) const {
    const auto start = [&](size_t a) {
      return memory.get<std::byte>(arrays[a].operand) + (offsets[a] + first * arrays[a].step) * arrays[a].element_size;
    };
    alignas(64) std::byte buffers[kMostLanes + 1][kChunk * sizeof(Complex)];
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

  std::vector<Operand> declared = {step.output(result, result)};
  std::vector<DType> dtypes = {dtype};
  for (const Tensor& x : tensors) {
    const bool direct = x.dtype() == argument_dtype || argument_dtype == computed;
    const TensorType as = direct ? x.type() : TensorType::contiguous(argument_dtype, x.sizes());
    strides[declared.size()] = broadcast_strides(as, sizes);
    declared.push_back(step.input(x, as));
    dtypes.push_back(as.dtype);
  }

  RowLoop kernel{StridedLoop(sizes, std::move(strides)), {}, std::move(function), false};
  kernel.arrays.reserve(declared.size());
  for (size_t a = 0; a < declared.size(); ++a) {
    const int64_t stride = kernel.loop.step(a);
    const DType wanted = a == 0 ? kernel.function.result : computed;
    const bool converts = dtypes[a] != wanted || stride > 1;
    const RowConverter convert = !converts ? nullptr
                                 : a == 0  ? row_converter(dtype, wanted)
                                           : row_converter(wanted, dtypes[a]);
    kernel.arrays.push_back({declared[a], size_of(dtypes[a]), stride, convert});
    kernel.chunked = kernel.chunked || converts;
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

}  // namespace rush::ops
