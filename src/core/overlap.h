#pragma once

#include "rushlight/core/tensor.h"

namespace rush {

/// The addresses from a tensor's first element to just past its last.
struct Footprint {
  explicit Footprint(const Tensor& x);

  bool meets(const Footprint& other) const { return begin < other.end && other.begin < end; }

  uintptr_t begin = 0;
  uintptr_t end = 0;
};

/// Whether the stretches of memory that two real tensors span have a byte in common, whatever their storages.
inline bool overlap(const Tensor& a, const Tensor& b) { return Footprint(a).meets(Footprint(b)); }

}  // namespace rush
