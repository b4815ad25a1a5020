#include "core/overlap.h"

#include "core/layout.h"
#include "core/storage.h"

namespace rush {

Footprint::Footprint(const Tensor& x) {
  if (x.numel() == 0) return;
  begin = x.storage()->address() + x.offset() * size_of(x.dtype());
  end = begin + extent(x.type()) * size_of(x.dtype());
}

}  // namespace rush
