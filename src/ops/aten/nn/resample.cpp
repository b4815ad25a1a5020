#include <algorithm>
#include <array>

#include "base/parallel.h"
#include "ops/aten/nn/filters.h"
#include "ops/aten/tensor/memory_format.h"
#include "ops/dispatch/compute.h"
#include "ops/dispatch/define.h"

// Resizing along one axis. It works in the layout that the image comes in, where all that lies inside the axis is one
// run of memory: the channels, or whole lines.

namespace rush::ops {
namespace {

/// The input and the result, each seen as `[outer, axis, run]`.
class AxisPass {
 public:
  AxisPass(Step& step, const Tensor& x, int64_t dim, int64_t size, DType as) : size_(size) {
    check(dim >= 2 && dim < x.dim() && x.size(dim) > 0 && size > 0, "dimension {} of {} can't be resized to {}", dim,
          x.sizes(), size);
    // Where the result has to lie otherwise than the input, it is cheaper to turn the smaller of the two.
    const TensorType* placed = step.next_layout();
    const bool follows_result = placed != nullptr && size > x.size(dim) && dim < x.dim() - 1;
    const auto layout = [&](const Dims& sizes) {
      return has_channels_innermost(follows_result ? *placed : x.type()) ? channels_last(as, sizes)
                                                                         : TensorType::contiguous(as, sizes);
    };
    const TensorType result = layout(x.sizes().with(dim, size));
    in_ = step.input(x, layout(x.sizes()));
    out_ = step.output(image_like(x.type(), result.sizes), result);
    run_ = result.strides[dim];
    block_ = x.size(dim) * run_;
    runs_ = step.needs_kernel() ? result.sizes.product() / run_ : 0;
  }

  int64_t run() const { return run_; }

  /// Calls `fill(block, position, run)` for each run of the result, with the start of the input's axis.
  template <typename T, typename Fill>
  void for_each_run(const Memory& m, const Fill& fill) const {
    parallel_for(runs_, 2 * run_, [&](int64_t begin, int64_t end) {
      const T* block = m.get<T>(in_) + begin / size_ * block_;
      T* target = m.get<T>(out_) + begin * run_;
      for (int64_t position = begin % size_; begin < end; ++begin, target += run_) {
        fill(block, position, target);
        if (++position == size_) position = 0, block += block_;
      }
    });
  }

 private:
  Operand in_;
  Operand out_;
  int64_t size_;
  int64_t run_;
  int64_t block_;
  int64_t runs_;
};

template <typename T>
FilterTable<T> with_stride(FilterTable<T> table, int64_t stride) {
  for (std::vector<Tap<T>>& taps : table) {
    for (Tap<T>& tap : taps) tap.offset *= stride;
  }
  return table;
}

void prepare_bytes(Step& step, const AxisPass& pass, const FilterTable<double>& table) {
  step.run([pass, table = with_stride(table, pass.run())](const Memory& m) {
    pass.for_each_run<uint8_t>(m, [&](const uint8_t* x, int64_t position, uint8_t* y) {
      for (int64_t i = 0; i < pass.run(); ++i) {
        double sum = 0.5;
        for (const Tap<double>& tap : table[position]) sum += tap.weight * x[tap.offset + i];
        y[i] = std::clamp<double>(sum, 0, UINT8_MAX);
      }
    });
  });
}

/// For single values that each blend two, where walking the table would take longer than the arithmetic.
template <typename T>
void prepare_pairs(Step& step, const AxisPass& pass, const FilterTable<T>& table) {
  std::vector<std::array<Tap<T>, 2>> pairs;
  pairs.reserve(table.size());
  for (const std::vector<Tap<T>>& taps : table) pairs.push_back({taps[0], taps[1]});
  step.run([pass, pairs = std::move(pairs)](const Memory& m) {
    pass.for_each_run<T>(m, [taps = pairs.data()](const T* x, int64_t i, T* y) {
      *y = taps[i][0].weight * x[taps[i][0].offset] + taps[i][1].weight * x[taps[i][1].offset];
    });
  });
}

void prepare_resample(Step& step, const Tensor& x, int64_t dim, int64_t size, std::optional<double> factor,
                      bool align_corners, int64_t filter_number) {
  check(filter_number >= 0 && filter_number <= static_cast<int64_t>(Filter::Lanczos), "there is no filter {}",
        filter_number);
  const auto filter = static_cast<Filter>(filter_number);
  const Resizing axis{x.size(dim), size, factor, align_corners};
  if (x.dtype() == DType::UInt8) {
    const AxisPass pass(step, x, dim, size, DType::UInt8);
    return prepare_bytes(step, pass, fixed_point_table(axis, filter));
  }
  Floats::visit(x.dtype(), [&]<typename T>() {
    const AxisPass pass(step, x, dim, size, dtype_of<T>());
    FilterTable<T> table = with_stride(filter_table<T>(axis, filter), pass.run());
    if (pass.run() == 1 && filter == Filter::Linear) return prepare_pairs(step, pass, table);
    step.run([pass, table = std::move(table)](const Memory& m) {
      pass.for_each_run<T>(m, [&](const T* block, int64_t i, T* y) { blend<T>(block, table[i], y, pass.run()); });
    });
  });
}

void prepare_nearest_resampling(Step& step, const Tensor& x, int64_t dim, int64_t size, std::optional<double> factor,
                                bool centred, bool precise) {
  const AxisPass pass(step, x, dim, size, x.dtype());
  const auto choose = precise ? nearest_inputs<double> : nearest_inputs<float>;
  step.run(visit_width(x.dtype(), [&]<typename T>() -> Step::Kernel {
    return [pass, inputs = choose({x.size(dim), size, factor}, centred)](const Memory& m) {
      pass.for_each_run<T>(m, [&, run = pass.run()](const T* block, int64_t i, T* y) {
        run == 1 ? void(*y = block[inputs[i]]) : void(std::copy_n(block + inputs[i] * run, run, y));
      });
    };
  }));
}

}  // namespace

void define_resample(Definitions& ops) {
  ops.primitive(
      "rush::resample(Tensor self, int dim, int size, float? factor, bool align_corners, int filter) -> Tensor",
      prepare_resample);
  ops.primitive(
      "rush::resample_nearest(Tensor self, int dim, int size, float? factor, bool centred, bool precise) -> Tensor",
      prepare_nearest_resampling);
}

}  // namespace rush::ops
