#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>

#include "base/function_ref.h"
#include "rushlight/base/recycling.h"
#include "rushlight/core/dims.h"

namespace rush {

/// Walks several strided arrays of one shape in step, a row at a time. Dimensions are taken in the first array's
/// memory order and merged where all arrays allow, so that rows are as long as they can be.
class StridedLoop {
 public:
  /// Gets each array's offset at the start of a row, in the unit of its strides, and the row's length.
  using RowFunction = FunctionRef<void(const int64_t* offsets, int64_t count)>;

  StridedLoop(const Dims& sizes, std::span<const Dims> strides);
  StridedLoop(const Dims& sizes, std::initializer_list<Dims> strides)
      : StridedLoop(sizes, std::span(strides.begin(), strides.size())) {}

  /// The merged dimensions, outermost first. There is at least one.
  const Dims& sizes() const { return sizes_; }
  const Dims& strides(size_t array) const { return strides_[array]; }
  /// An array's stride along a row.
  int64_t step(size_t array) const { return strides_[array].back(); }
  int64_t numel() const { return numel_; }

  /// Leaves the dimensions after the first `rank` to the caller, so that the loop visits where their blocks start.
  void keep_outer(int64_t rank);

  /// Visits the elements from `begin` up to `end` in order, on the calling thread.
  void visit(int64_t begin, int64_t end, RowFunction row) const;
  void visit(RowFunction row) const { visit(0, numel_, row); }
  /// Visits all elements on the context's threads. `cost` is that of one element, as for `parallel_for`.
  void visit_in_parallel(int64_t cost, RowFunction row) const;

 private:
  Dims sizes_;
  RecycledVector<Dims> strides_;
  int64_t numel_;
};

}  // namespace rush
