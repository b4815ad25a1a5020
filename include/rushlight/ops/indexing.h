#pragma once

#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

#include "rushlight/base/error.h"
#include "rushlight/core/value.h"

namespace rush {

/// Python's `start:stop:step`. `Slice{}` takes a whole dimension.
struct Slice {
  std::optional<int64_t> start;
  std::optional<int64_t> stop;
  int64_t step = 1;
};

/// Python's `...`: as many whole dimensions as the other indices leave.
struct Ellipsis {};

/// Python's `None`: a new dimension of size 1.
struct NewAxis {};

/// One of the things between Python's brackets. A tensor holds positions, or is a mask.
using Index = std::variant<int64_t, Slice, Ellipsis, NewAxis, Tensor>;
using Indices = std::vector<Index>;

/// Indices don't fit what they index.
class IndexingError : public Error {
 public:
  using Error::Error;
};

/// PyTorch's `x[indices]`: a view, unless a tensor is among the indices.
Tensor index(const Tensor& x, const Indices& indices);

/// PyTorch's `x[indices] = value`, for a number or a tensor that broadcasts.
void index_put_(const Tensor& x, const Indices& indices, const Value& value);

}  // namespace rush
