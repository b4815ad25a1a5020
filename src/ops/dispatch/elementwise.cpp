#include "ops/dispatch/elementwise.h"

#include <algorithm>
#include <array>
#include <optional>
#include <tuple>

#include "core/copy.h"
#include "core/layout.h"
#include "core/strided_loop.h"

namespace rush::ops {
namespace {

constexpr int64_t kChunkBytes = 4096;  // Converted at a time: a few such buffers stay in the L1 cache.

// Calling a row function costs as much as copying this many values.
constexpr int64_t kLongestShortRow = 256;
// With fewer rows than this, planning to gather them would take longer than visiting each.
constexpr int64_t kFewestGatheredRows = 16;

/// How the loop reaches one array. With neither `convert` nor `gather`, the row function uses the array as it lies.
struct Access {
  Operand operand;
  DType dtype;
  int64_t step;  // Along the loop's rows.
  bool is_repeated = false;
  RowConverter convert = nullptr;
  std::optional<StridedCopy> gather;  // For the result, it scatters.
};

/// Hands the row function long runs of values, whatever the layout. Where the innermost dimensions are short, as with
/// points in space or a few channels, it takes them together as a *cell*, and walks rows of cells. An argument that
/// doesn't lie as the result does is then gathered, a chunk at a time.
class RowLoop {
 public:
  /// The first array is the result, which may have gaps.
  RowLoop(StridedLoop loop, std::vector<Access> arrays, RowFunction function, DType computed)
      : loop_(std::move(loop)), arrays_(std::move(arrays)), function_(std::move(function)) {
    const int64_t chunk = kChunkBytes / size_of(computed);
    const int64_t row = loop_.sizes().back();
    if (row <= kLongestShortRow && loop_.numel() >= kFewestGatheredRows * row) group_into_cells(chunk, computed);
    for (size_t a = 0; a < arrays_.size(); ++a) {
      Access& array = arrays_[a];
      array.step = loop_.step(a);
      array.is_repeated = array.step == 0 && !array.gather;
      const DType wanted = a == 0 ? function_.result : computed;
      if (!array.gather && (array.dtype != wanted || (cell_ == 1 && array.step > 1)))
        array.convert = a == 0 ? row_converter(array.dtype, wanted) : row_converter(wanted, array.dtype);
      if (array.convert != nullptr || array.gather) most_cells_ = chunk / cell_;
    }
  }

  void operator()(const Memory& memory) const {
    loop_.visit_in_parallel(function_.cost * cell_,
                            [&](const int64_t* offsets, int64_t cells) { run_row(memory, offsets, cells); });
  }

 private:
  void group_into_cells(int64_t chunk, DType computed) {
    const Dims& sizes = loop_.sizes();
    int64_t outer = sizes.size();  // The dimensions that stay in the loop.
    while (outer > 1 && sizes[outer - 1] <= chunk / cell_) cell_ *= sizes[--outer];
    const Dims tile = sizes.slice(outer - 1).with(0, chunk / cell_);
    const auto dense = TensorType::contiguous(computed, tile);
    for (size_t a = 0; a < arrays_.size(); ++a) {
      const TensorType part{arrays_[a].dtype, tile, loop_.strides(a).slice(outer - 1)};
      const bool is_one_value = std::ranges::count(part.strides, 0) == tile.size();
      if (is_one_value || part.strides == dense.strides) continue;
      a == 0 ? arrays_[a].gather.emplace(part, TensorType::contiguous(function_.result, tile))
             : arrays_[a].gather.emplace(dense, part);
    }
    loop_.keep_outer(outer);
  }

  void run_row(const Memory& memory, const int64_t* offsets, int64_t cells) const {
    alignas(64) std::byte buffers[kMostLanes + 1][kChunkBytes];
    std::array<Lane, kMostLanes> lanes;
    for (int64_t done = 0, taken = 0; done < cells; done += taken) {
      taken = std::min(most_cells_, cells - done);
      const int64_t count = taken * cell_;
      const auto start = [&](size_t a) {
        return memory.get<std::byte>(arrays_[a].operand) +
               (offsets[a] + done * arrays_[a].step) * size_of(arrays_[a].dtype);
      };
      for (size_t a = 1; a < arrays_.size(); ++a) {
        const Access& in = arrays_[a];
        const bool is_buffered = in.gather || in.convert != nullptr;
        lanes[a - 1] = {is_buffered ? buffers[a] : start(a), in.is_repeated};
        if (!is_buffered || (in.step == 0 && done > 0)) continue;  // It is the same in each chunk of a row.
        in.gather ? in.gather->copy_first(count, buffers[a], start(a))
                  : in.convert(buffers[a], 1, start(a), cell_ == 1 ? in.step : 1, in.is_repeated ? 1 : count);
      }
      const Access& out = arrays_[0];
      function_.apply(lanes.data(), out.gather || out.convert != nullptr ? buffers[0] : start(0), count);
      if (out.gather) out.gather->copy_first(count, start(0), buffers[0]);
      if (out.convert != nullptr) out.convert(start(0), cell_ == 1 ? out.step : 1, buffers[0], 1, count);
    }
  }

  StridedLoop loop_;  // Over cells.
  std::vector<Access> arrays_;
  RowFunction function_;
  int64_t cell_ = 1;  // Its number of elements.
  int64_t most_cells_ = INT64_MAX;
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

DType operand_dtype(const Value& operand, DType common, DType result) {
  const bool is_number = !operand.is_tensor() || operand.tensor().numel() == 1;
  return is_half(common) && result != DType::Bool && is_number ? DType::Float32 : common;
}

void map_rows(Step& step, DType common, std::span<const Value> operands, RowFunction function) {
  const DType computed = function.computed.value_or(compute_dtype(common));
  const DType dtype = function.result == computed      ? common
                      : function.result == DType::Bool ? DType::Bool
                                                       : real_dtype(common);
  std::vector<Tensor> tensors;
  tensors.reserve(operands.size());
  Dims sizes;
  for (const Value& operand : operands) {
    sizes =
        broadcast_sizes(sizes, tensors.emplace_back(as_tensor(operand, operand_dtype(operand, common, dtype))).sizes());
  }
  RecycledVector<Dims> strides(1 + tensors.size());
  for (size_t i = 0; i < tensors.size(); ++i) strides[1 + i] = broadcast_strides(tensors[i].type(), sizes);
  strides[0] = elementwise_strides(sizes, std::span(strides).subspan(1));
  const TensorType result{dtype, sizes, strides[0]};

  // A plan may want the result where a `cat` or a padding would copy it to.
  const TensorType* placed = step.next_layout();
  if (placed != nullptr && !is_dense(*placed)) strides[0] = placed->strides;
  const Operand out = step.output(result, {dtype, sizes, strides[0]});
  if (!step.needs_kernel()) {
    step.elementwise = {common, std::move(function), std::move(tensors)};
    return;
  }
  std::vector<Access> arrays;
  arrays.reserve(strides.size());
  arrays.push_back({out, dtype});
  for (const Tensor& x : tensors) {
    const DType wanted = operand_dtype(x, common, dtype);
    const TensorType as = wanted == computed ? x.type() : readable_as(x, wanted);
    strides[arrays.size()] = broadcast_strides(as, sizes);
    arrays.push_back({step.input(x, as), as.dtype});
  }
  step.run(RowLoop(StridedLoop(sizes, strides), std::move(arrays), std::move(function), computed));
}

void vectorised(Step& step, DType common, kernels::Elementary function, float (*on_float)(float),
                double (*on_double)(double), const Tensor& x) {
  const auto kernel = [function, exact = std::tuple(on_float, on_double)]<typename T>(const T* from, T* to,
                                                                                      int64_t count) {
    kernels::elementary(function, std::get<T (*)(T)>(exact), from, to, count);
  };
  vectorised_floats(step, common, kernel, x);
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

void vectorised(Step& step, DType common, kernels::IntegerFunction function, const Value& a, const Value& b) {
  check<UnsupportedError>(!is_quantized(common), "{} tensors are unsupported", common);
  const auto apply = [kernel = kernels::integer_kernel(function, element_of(common))](const Lane* lanes, void* out,
                                                                                      int64_t count) {
    kernel(lanes[0].any(), lanes[1].any(), out, count);
  };
  const Value operands[] = {a, b};
  map_rows(step, common, operands, {is_comparison(function) ? DType::Bool : common, 1, apply, common});
}

void vectorised(Step& step, DType common, TernaryKernel kernel, const Value& a, const Value& b, const Value& c) {
  const auto apply = [kernel](const Lane* lanes, void* out, int64_t count) {
    kernel(lanes[0].row(), lanes[1].row(), lanes[2].row(), static_cast<float*>(out), count);
  };
  const Value operands[] = {a, b, c};
  map_rows(step, common, operands, {DType::Float32, 1, apply});
}

}  // namespace rush::ops
