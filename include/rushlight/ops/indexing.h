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

/// What `x[...]` gives. `x[0] = 1` writes to `x`. Once it has a name it is a tensor like any other, so
/// `auto y = x[0]; y = z;` writes nothing.
class Indexed : public Tensor {
 public:
  Indexed(const Tensor& x, Indices indices) : Tensor(rush::index(x, indices)), x_(x), indices_(std::move(indices)) {}
  Indexed(const Indexed&) = default;

  // NOLINTBEGIN(bugprone-unhandled-self-assignment): it is harmless.
  Indexed& operator=(const Indexed& other) & { return *this = static_cast<const Tensor&>(other); }
  void operator=(const Indexed& other) const&& { rush::index_put_(x_, indices_, Tensor(other)); }
  // NOLINTEND(bugprone-unhandled-self-assignment)
  Indexed& operator=(const Tensor& other) & {
    Tensor::operator=(other);
    x_ = other;
    indices_.clear();
    return *this;
  }
  void operator=(const Value& value) const&& { rush::index_put_(x_, indices_, value); }

  /// As in `x[mask] += 1`. These reach `x` even through a mask or positions, which select a copy.
#define RUSH_COMPOUND_ASSIGNMENT(symbol)           \
  template <typename T>                            \
  void operator symbol(const T& other) const&& {   \
    store(Tensor::operator symbol(other));         \
  }                                                \
  template <typename T>                            \
  Tensor& operator symbol(const T& other) const& { \
    return Tensor::operator symbol(other);         \
  }
  RUSH_COMPOUND_ASSIGNMENT(+=)
  RUSH_COMPOUND_ASSIGNMENT(-=)
  RUSH_COMPOUND_ASSIGNMENT(*=)
  RUSH_COMPOUND_ASSIGNMENT(/=)
  RUSH_COMPOUND_ASSIGNMENT(%=)
  RUSH_COMPOUND_ASSIGNMENT(&=)
  RUSH_COMPOUND_ASSIGNMENT(|=)
  RUSH_COMPOUND_ASSIGNMENT(^=)
#undef RUSH_COMPOUND_ASSIGNMENT

 private:
  void store(const Tensor& changed) const {
    if (changed.storage() != x_.storage()) rush::index_put_(x_, indices_, changed);
  }

  Tensor x_;
  Indices indices_;
};

}  // namespace rush
