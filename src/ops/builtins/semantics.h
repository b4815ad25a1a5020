#pragma once

#include <optional>
#include <string>

#include "rushlight/core/value.h"

// What TorchScript's numbers, strings and containers have in common.

namespace rush::ops {

/// `bool(value)`. A tensor is read through an operator, here and below, so a composite may use these.
bool is_true(const Value& value);
/// `a == b`. Tensors are compared by value, and so must have one element.
bool is_same(const Value& a, const Value& b);
/// `a < b`, for numbers, strings, tensors of one element and sequences of those.
bool is_less(const Value& a, const Value& b);

/// `str(value)`. Unlike Python, TorchScript writes 1.0 as "1." and quotes no strings.
std::string script_text(const Value& value);

/// `index` as a position below `size`, counted from the end if it is negative.
int64_t position_in(int64_t size, int64_t index);

/// The length of `range(start, stop, step)`.
int64_t range_length(int64_t start, int64_t stop, int64_t step);

/// The positions that `[start:end:step]` takes from a sequence.
struct Slice {
  Slice(int64_t size, std::optional<int64_t> start, std::optional<int64_t> end, int64_t step);

  template <typename Sequence>
  Sequence of(const Sequence& whole) const {
    Sequence part;
    part.reserve(count);
    for (int64_t i = 0; i < count; ++i) part.push_back(whole[first + i * stride]);
    return part;
  }

  int64_t first;
  int64_t count;
  int64_t stride;
};

}  // namespace rush::ops
