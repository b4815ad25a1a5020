#pragma once

#include <functional>
#include <span>
#include <utility>

#include "kernels/pointwise.h"
#include "ops/dispatch/compute.h"
#include "ops/dispatch/row_function.h"
#include "ops/dispatch/step.h"

namespace rush::ops {

/// Prepares `function` over tensors and numbers, which broadcast and are converted to `common`.
void map_rows(Step& step, DType common, std::span<const Value> operands, RowFunction function);

/// The layout that PyTorch gives an elementwise result: that of its arguments, with the first deciding conflicts.
Dims elementwise_strides(const Dims& sizes, std::span<const Dims> operand_strides);

/// Prepares `function(a, b, ...)` for each element. It is a generic lambda, instantiated for each of `TypeList`.
template <typename TypeList, typename F, typename... Operands>
void elementwise(Step& step, DType common, const F& function, const Operands&... operands) {
  static_assert(sizeof...(operands) <= kMostLanes);
  const Value values[] = {operands...};
  const auto instantiate = [&]<typename T, size_t... I>(T, std::index_sequence<I...>) -> RowFunction {
    using Result = decltype(function((void(I), T())...));
    static_assert(std::is_same_v<Result, T> || std::is_same_v<Result, bool> || std::is_same_v<T, Complex>);
    return {dtype_of<Result>(), 4, [function](const Lane* lanes, void* out, int64_t count) {
              for (int64_t i = 0; i < count; ++i)
                static_cast<Result*>(out)[i] = function(lanes[I].template at<T>(i)...);
            }};
  };
  map_rows(step, common, values, TypeList::visit(common, [&]<typename T>() {
             return instantiate(T(), std::index_sequence_for<Operands...>());
           }));
}

/// Prepares a vector kernel. `common` must be computed as float32.
void vectorised(Step& step, DType common, const kernels::Activation& activation, const Tensor& x);
void vectorised(Step& step, DType common, kernels::Binary function, const Value& a, const Value& b);
using TernaryKernel = void (*)(kernels::Row, kernels::Row, kernels::Row, float* y, int64_t count);
void vectorised(Step& step, DType common, TernaryKernel kernel, const Value& a, const Value& b, const Value& c);

/// The vector kernel where `common` is computed as float32, and `function` for the rest of `TypeList`.
template <typename TypeList, typename Vector, typename F, typename... Operands>
void vectorised_or(Step& step, DType common, const Vector& vector, const F& function, const Operands&... operands) {
  if (compute_dtype(common) == DType::Float32) return vectorised(step, common, vector, operands...);
  elementwise<TypeList>(step, common, function, operands...);
}

}  // namespace rush::ops
