#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "kernels/integer_rows.h"
#include "kernels/pointwise.h"
#include "rushlight/core/tensor.h"

namespace rush::ops {

/// One argument's share of a row: consecutive values of the compute type, or one that stands for all.
struct Lane {
  const void* values;
  bool repeated;

  template <typename T>
  T at(int64_t i) const {
    return static_cast<const T*>(values)[repeated ? 0 : i];
  }
  template <typename T>
  Lane from(int64_t i) const {
    return {static_cast<const T*>(values) + (repeated ? 0 : i), repeated};
  }
  kernels::Row row() const { return {static_cast<const float*>(values), repeated}; }
  kernels::AnyRow any() const { return {values, repeated}; }
};

struct RowFunction {
  DType result;  ///< What `apply` writes: the compute type, bool, or the real part of a complex compute type.
  int64_t cost;  ///< Of one element, in additions.
  std::function<void(const Lane* arguments, void* out, int64_t count)> apply;
  std::optional<DType> computed;  ///< The compute type, if it isn't that of `compute_dtype`.
};

constexpr size_t kMostLanes = 8;

/// A function, and the tensors that give its lanes.
struct Elementwise {
  DType common;  ///< What those are converted to.
  RowFunction function;
  std::vector<Tensor> operands;
};

}  // namespace rush::ops
