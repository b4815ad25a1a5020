#include "ops/autograd/region.h"

#include <algorithm>

#include "core/layout.h"
#include "ops/dispatch/promotion.h"
#include "rushlight/ops/functions.h"

namespace rush::autograd {
namespace {

/// The size and the stride of each longest run of evenly spaced elements, outermost first.
Dims runs_of(const TensorType& type) {
  Dims runs;
  for (const int64_t d : memory_order(type)) {
    if (type.sizes[d] == 1) continue;
    if (!runs.empty() && runs.back() == type.sizes[d] * type.strides[d]) {
      runs[runs.size() - 2] *= type.sizes[d];
      runs.back() = type.strides[d];
    } else {
      runs = std::move(runs) + Dims{type.sizes[d], type.strides[d]};
    }
  }
  return runs;
}

}  // namespace

Region Region::as_real() const {
  if (!is_complex(type.dtype)) return *this;
  Dims strides = type.strides;
  for (int64_t& stride : strides) stride *= 2;
  return {{ops::real_dtype(type.dtype), type.sizes + Dims{2}, strides + Dims{1}}, 2 * offset};
}

bool Region::may_overlap() const {
  const Dims runs = runs_of(type);
  int64_t last = 0;
  for (int64_t i = runs.size() - 2; i >= 0; i -= 2) {
    if (runs[i + 1] <= last) return true;
    last += (runs[i] - 1) * runs[i + 1];
  }
  return false;
}

bool Region::rearranges(const Region& other) const {
  return type.dtype == other.type.dtype && offset == other.offset && runs_of(type) == runs_of(other.type);
}

std::optional<Slice> Region::slice_like(const Region& part) const {
  const int64_t count = part.type.sizes.product();
  if (count == 0 || part.offset < offset || may_overlap()) return std::nullopt;
  for (int64_t d = 0; d < type.sizes.size(); ++d) {
    const int64_t each = type.sizes.with(d, 1).product();
    if (type.sizes[d] <= 1 || each == 0 || count % each != 0 || (part.offset - offset) % type.strides[d] != 0) continue;
    const int64_t start = (part.offset - offset) / type.strides[d];
    const Region slice{{type.dtype, type.sizes.with(d, count / each), type.strides}, part.offset};
    if (start + count / each <= type.sizes[d] && part.rearranges(slice)) return Slice{slice, d, start};
  }
  return std::nullopt;
}

Tensor Region::within(const Tensor& memory, int64_t origin) const {
  return memory.view_at(type.sizes, type.strides, memory.offset() + offset - origin);
}

Tensor rearranged(const Tensor& x, const Region& from, const Region& to) {
  if (from == to) return x;
  const Dims order = memory_order(to.type);
  Dims sizes = order;
  Dims inverse = order;
  for (int64_t i = 0; i < order.size(); ++i) {
    sizes[i] = to.type.sizes[order[i]];
    inverse[order[i]] = i;
  }
  return permute(reshape(permute(x, memory_order(from.type)), sizes), inverse);
}

}  // namespace rush::autograd
