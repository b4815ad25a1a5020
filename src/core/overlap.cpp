#include "core/overlap.h"

#include "core/layout.h"
#include "core/storage.h"

namespace rush {

bool overlap(const Tensor& a, const Tensor& b) {
  const auto begin = [](const Tensor& x) { return x.storage()->address() + x.offset() * size_of(x.dtype()); };
  const auto end = [&](const Tensor& x) { return begin(x) + extent(x.type()) * size_of(x.dtype()); };
  return a.numel() > 0 && b.numel() > 0 && begin(a) < end(b) && begin(b) < end(a);
}

}  // namespace rush
