#pragma once

#include <cstdint>
#include <optional>

#include "core/strided_loop.h"
#include "kernels/integer_rows.h"
#include "rushlight/core/tensor.h"

namespace rush {

/// Converts `count` elements as PyTorch's `to` does. Steps count elements.
using RowConverter = void (*)(void* to, int64_t to_step, const void* from, int64_t from_step, int64_t count);

RowConverter row_converter(DType to, DType from);

/// What the kernels call a dtype of bools, integers, float32 or float64.
constexpr kernels::Element element_of(DType dtype) {
  using enum kernels::Element;
  constexpr kernels::Element kByCode[] = {UInt8, Int8, Int16, Int32, Int64, Bool, Float32, Float64};
  return dtype <= DType::Float64 ? kByCode[static_cast<int>(dtype)] : Bool;
}

/// A copy between two layouts and dtypes, worked out once. The source broadcasts, and must not overlap the target.
class StridedCopy {
 public:
  StridedCopy(const TensorType& to, const TensorType& from);

  /// Runs on the context's threads, and its watchdog may stop it halfway.
  void operator()(void* to, const void* from) const;
  /// Runs to its end whatever the watchdog says, for memory that outlives the call, such as a model's state.
  void overwrite(void* to, const void* from) const;

  /// Copies that many elements on the calling thread, in the target's order. They are whole rows, if there are several.
  void copy_first(int64_t count, void* to, const void* from) const;

 private:
  /// Copies a matrix of elements. Each side has the stride of its rows, and the step along them.
  using MatrixCopier = void (*)(void* to, const int64_t* to_strides, const void* from, const int64_t* from_strides,
                                int64_t rows, int64_t length);

  void copy_range(int64_t begin, int64_t end, void* to, const void* from) const;
  void transpose(std::byte* to, const std::byte* from) const;

  StridedLoop loop_;
  std::optional<StridedLoop> short_rows_;  // If the rows are short and need no conversion, a loop over their starts.
  MatrixCopier copy_matrix_ = nullptr;
  RowConverter convert_;
  int64_t to_size_;
  int64_t from_size_;
  int64_t across_ = -1;  // For a transposition, the dimension along which the source is dense.
};

}  // namespace rush
