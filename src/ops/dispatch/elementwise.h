#pragma once

#include <algorithm>
#include <functional>
#include <span>
#include <utility>

#include "base/blocks.h"
#include "kernels/elementary.h"
#include "kernels/plain_loops.h"
#include "kernels/pointwise.h"
#include "ops/dispatch/compute.h"
#include "ops/dispatch/row_function.h"
#include "ops/dispatch/step.h"

namespace rush::ops {

/// What an operand is converted to first. The rounding or wrapping of a conversion to `common` is part of the answer,
/// except that arithmetic in 16 bits keeps the precision of a single number.
DType operand_dtype(const Value& operand, DType common, DType result);

/// Prepares `function` over tensors and numbers, which broadcast and are converted to `common`.
void map_rows(Step& step, DType common, std::span<const Value> operands, RowFunction function);

/// The layout that PyTorch gives an elementwise result: that of its arguments, with the first deciding conflicts.
Dims elementwise_strides(const Dims& sizes, std::span<const Dims> operand_strides);

/// Reads a lane without a branch: a repeated value is copied across one block, which is read over and over.
template <typename T>
class BlockReader {
 public:
  BlockReader(const Lane& lane, T (&copies)[kBlock])
      : values_(lane.repeated ? copies : static_cast<const T*>(lane.values)), mask_(lane.repeated ? 0 : -1) {
    if (lane.repeated) std::fill_n(copies, kBlock, lane.at<T>(0));
  }

  const T* at(int64_t start) const { return values_ + (start & mask_); }

 private:
  const T* values_;
  int64_t mask_;
};

/// Applies `function` to whole blocks, and returns how many elements those hold.
template <typename T, typename Result, typename F, size_t... I>
RUSHLIGHT_WIDE_VECTORS int64_t apply_to_blocks(F function, const Lane* lanes, Result* y, int64_t count,
                                               std::index_sequence<I...> /*lanes*/) {
  T copies[sizeof...(I)][kBlock];
  const BlockReader<T> readers[] = {{lanes[I], copies[I]}...};
  const int64_t whole = count / kBlock * kBlock;
  for (int64_t start = 0; start < whole; start += kBlock) {
    RUSHLIGHT_INDEPENDENT
    for (int64_t j = 0; j < kBlock; ++j) y[start + j] = function(readers[I].at(start)[j]...);
  }
  return whole;
}

/// Wraps a function that only calls others, such as the C library's, so that no vector form of it is compiled.
template <typename F>
struct OneAtATime : F {};
template <typename F>
OneAtATime(F) -> OneAtATime<F>;

template <typename F>
constexpr bool kTakesVectors = true;
template <typename F>
constexpr bool kTakesVectors<OneAtATime<F>> = false;

/// `function(a, b, ...)` for each element of `kCount` lanes of `T`.
template <typename T, size_t kCount, typename F>
RowFunction row_function(const F& function) {
  static_assert(kCount <= kMostLanes);
  return [&]<size_t... I>(std::index_sequence<I...>) -> RowFunction {
    using Result = decltype(function((void(I), T())...));
    static_assert(std::is_same_v<Result, T> || std::is_same_v<Result, bool> || std::is_same_v<T, Complex>);
    return {dtype_of<Result>(), 4, [function](const Lane* lanes, void* out, int64_t count) {
              auto* y = static_cast<Result*>(out);
              int64_t i = 0;
              if constexpr (kTakesVectors<F> && !std::is_same_v<T, Complex>) {
                if (count >= kBlock && kernels::has_wide_vectors())
                  i = apply_to_blocks<T>(function, lanes, y, count, std::index_sequence<I...>());
              }
              for (; i < count; ++i) y[i] = function(lanes[I].template at<T>(i)...);
            }};
  }(std::make_index_sequence<kCount>());
}

/// Prepares `function(a, b, ...)` for each element. It is a generic lambda, instantiated for each of `TypeList`.
template <typename TypeList, typename F, typename... Operands>
void elementwise(Step& step, DType common, const F& function, const Operands&... operands) {
  const Value values[] = {operands...};
  map_rows(step, common, values,
           TypeList::visit(common, [&]<typename T>() { return row_function<T, sizeof...(Operands)>(function); }));
}

/// Prepares a vector kernel. `common` must be computed as float32.
void vectorised(Step& step, DType common, const kernels::Activation& activation, const Tensor& x);
void vectorised(Step& step, DType common, kernels::Binary function, const Value& a, const Value& b);
using TernaryKernel = void (*)(kernels::Row, kernels::Row, kernels::Row, float* y, int64_t count);
void vectorised(Step& step, DType common, TernaryKernel kernel, const Value& a, const Value& b, const Value& c);

/// The same where `common` is integral.
void vectorised(Step& step, DType common, kernels::IntegerFunction function, const Value& a, const Value& b);

/// Prepares `kernel(x, y, count)`, a generic lambda over consecutive values in float32 or float64.
template <typename Kernel>
void vectorised_floats(Step& step, DType common, const Kernel& kernel, const Tensor& x) {
  const Value operands[] = {x};
  map_rows(step, common, operands, Floats::visit(common, [&]<typename T>() -> RowFunction {
             return {dtype_of<T>(), 4, [kernel](const Lane* lanes, void* out, int64_t count) {
                       T* y = static_cast<T*>(out);
                       kernel(static_cast<const T*>(lanes[0].values), y, lanes[0].repeated ? 1 : count);
                       if (lanes[0].repeated) std::fill(y + 1, y + count, *y);
                     }};
           }));
}

/// The same for an elementary function, which comes with its scalar forms.
void vectorised(Step& step, DType common, kernels::Elementary function, float (*on_float)(float),
                double (*on_double)(double), const Tensor& x);

/// The vector kernel where `common` is computed as float32, and `function` for the rest of `TypeList`.
template <typename TypeList, typename Vector, typename F, typename... Operands>
void vectorised_or(Step& step, DType common, const Vector& vector, const F& function, const Operands&... operands) {
  if (compute_dtype(common) == DType::Float32) return vectorised(step, common, vector, operands...);
  elementwise<TypeList>(step, common, function, operands...);
}

}  // namespace rush::ops
