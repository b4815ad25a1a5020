#include <algorithm>

#include "base/integers.h"
#include "core/view.h"
#include "ops/dispatch/define.h"

namespace rush::ops {
namespace {

using Bound = std::optional<int64_t>;

Tensor alias_of(const Tensor& x) { return view_of(x, x.type(), x.offset()); }

Tensor permute_dims(const Tensor& x, const Dims& dims) {
  Dims seen;
  Dims sizes;
  Dims strides;
  for (const int64_t dim : dims) {
    if (seen.contains(wrap_dim(dim, x.dim()))) break;
    seen.push_back(wrap_dim(dim, x.dim()));
    sizes.push_back(x.size(dim));
    strides.push_back(x.stride(dim));
  }
  check(dims.size() == x.dim() && seen.size() == x.dim(), "{} is not a permutation of the dimensions of {}", dims,
        x.sizes());
  return x.view_at(sizes, strides, x.offset());
}

Tensor swap_dims(const Tensor& x, int64_t a, int64_t b) {
  a = wrap_dim(a, x.dim());
  b = wrap_dim(b, x.dim());
  return a == b ? alias_of(x) : permute_dims(x, Dims::range(x.dim()).with(a, b).with(b, a));
}

Tensor move_dims(const Tensor& x, const Dims& sources, const Dims& destinations) {
  check(sources.size() == destinations.size(), "the source {} and the destination {} differ in length", sources,
        destinations);
  Dims order = Dims::filled(std::max<int64_t>(x.dim(), 1), -1);
  for (int64_t i = 0; i < sources.size(); ++i) {
    const int64_t source = wrap_dim(sources[i], x.dim());
    int64_t& place = order[wrap_dim(destinations[i], x.dim())];
    check(place < 0 && !order.contains(source), "{} or {} repeats a dimension", sources, destinations);
    place = source;
  }
  int64_t next = 0;
  for (int64_t& place : order) {
    while (order.contains(next)) ++next;
    if (place < 0) place = next;
  }
  return permute_dims(x, order.slice(0, x.dim()));
}

Tensor expand_to(const Tensor& x, Dims sizes) {
  const int64_t added = sizes.size() - x.dim();
  for (int64_t d = 0; added >= 0 && d < x.dim(); ++d) {
    if (sizes[added + d] == -1) sizes[added + d] = x.size(d);
  }
  return x.view_at(sizes, broadcast_strides(x.type(), sizes), x.offset());
}

Tensor slice_dim(const Tensor& x, int64_t dim, Bound start, Bound end, int64_t step) {
  check(step > 0, "the step must be positive, but it is {}", step);
  const int64_t size = x.size(dim);
  const auto position = [&](int64_t bound) { return std::clamp<int64_t>(bound < 0 ? bound + size : bound, 0, size); };
  const int64_t first = position(start.value_or(0));
  const int64_t count = ceil_div(std::max<int64_t>(position(end.value_or(size)) - first, 0), step);
  dim = wrap_dim(dim, x.dim());
  const int64_t stride = x.stride(dim) * std::min(step, std::max<int64_t>(size, 1));
  return x.view_at(x.sizes().with(dim, count), x.strides().with(dim, stride), x.offset() + first * x.stride(dim));
}

Tensor narrow_dim(const Tensor& x, int64_t dim, int64_t start, int64_t length) {
  const int64_t size = x.size(dim);
  const int64_t first = start < 0 ? start + size : start;
  check(first >= 0 && length >= 0 && length <= size - first, "{} elements from {} on don't fit dimension {} of {}",
        length, start, dim, x.sizes());
  return slice_dim(x, dim, first, first + length, 1);
}

Tensor select_index(const Tensor& x, int64_t dim, int64_t index) {
  const int64_t size = x.size(dim);
  check(index >= -size && index < size, "index {} is out of range for dimension {} of {}", index, dim, x.sizes());
  TensorType type = x.type();
  type.sizes.erase(wrap_dim(dim, x.dim()));
  type.strides.erase(wrap_dim(dim, x.dim()));
  return view_of(x, type, x.offset() + (index < 0 ? index + size : index) * x.stride(dim));
}

Tensor diagonal_of(const Tensor& x, int64_t offset, int64_t dim1, int64_t dim2) {
  check(wrap_dim(dim1, x.dim()) != wrap_dim(dim2, x.dim()), "dimensions {} and {} are the same one", dim1, dim2);
  const Tensor matrices = move_dims(x, {dim1, dim2}, {-2, -1});
  const Tensor shifted = offset >= 0 ? slice_dim(matrices, -1, offset, {}, 1)
                                     : slice_dim(matrices, -2, -std::max(offset, -x.size(dim1)), {}, 1);
  const int64_t batch = x.dim() - 2;
  return x.view_at(shifted.sizes().slice(0, batch) + Dims{std::min(shifted.size(-2), shifted.size(-1))},
                   shifted.strides().slice(0, batch) + Dims{shifted.stride(-2) + shifted.stride(-1)}, shifted.offset());
}

Tensor unfold_dim(const Tensor& x, int64_t dim, int64_t size, int64_t step) {
  dim = wrap_dim(dim, x.dim());
  const int64_t length = x.dim() == 0 ? 1 : x.size(dim);
  check(size >= 0 && size <= length && step > 0, "windows of {} in steps of {} don't fit dimension {} of {}", size,
        step, dim, x.sizes());
  if (x.dim() == 0) return x.view_at({size}, {1}, x.offset());
  return x.view_at(x.sizes().with(dim, (length - size) / step + 1) + Dims{size},
                   x.strides().with(dim, checked_mul(step, x.stride(dim))) + Dims{x.stride(dim)}, x.offset());
}

}  // namespace

void define_views(Definitions& ops) {
  ops.composite("aten::alias(Tensor(a) self) -> Tensor(a)", alias_of);
  // There is one device and one layout, and conjugation and negation are never deferred.
  for (const char* name :
       {"cpu", "cuda", "pin_memory", "to_dense", "lift", "lift_fresh", "resolve_conj", "resolve_neg"}) {
    ops.composite(fmt::format("aten::{}(Tensor(a) self) -> Tensor(a)", name), [](const Tensor& x) { return x; });
  }

  ops.composite("aten::permute(Tensor(a) self, int[] dims) -> Tensor(a)", permute_dims);
  ops.composite("aten::transpose(Tensor(a) self, int dim0, int dim1) -> Tensor(a)", swap_dims);
  ops.alias("aten::swapdims", "aten::transpose");
  ops.composite("aten::swapaxes(Tensor(a) self, int axis0, int axis1) -> Tensor(a)", swap_dims);
  ops.composite("aten::movedim(Tensor(a) self, int[1] source, int[1] destination) -> Tensor(a)", move_dims);
  ops.alias("aten::moveaxis", "aten::movedim");
  ops.composite("aten::t(Tensor(a) self) -> Tensor(a)", [](const Tensor& x) {
    check(x.dim() <= 2, "the input {} has more than 2 dimensions", x.sizes());
    return swap_dims(x, 0, -1);
  });
  ops.composite("aten::mT(Tensor(a) self) -> Tensor(a)", [](const Tensor& x) { return swap_dims(x, -2, -1); });
  ops.composite("aten::numpy_T(Tensor(a) self) -> Tensor(a)", [](const Tensor& x) {
    Dims order = Dims::range(x.dim());
    std::reverse(order.begin(), order.end());
    return permute_dims(x, order);
  });

  ops.composite("aten::expand(Tensor(a) self, SymInt[] size, *, bool implicit=False) -> Tensor(a)",
                [](const Tensor& x, const Dims& sizes, Unused) { return expand_to(x, sizes); });
  ops.composite("aten::broadcast_to(Tensor(a) self, SymInt[] size) -> Tensor(a)", expand_to);
  ops.composite("aten::expand_as(Tensor(a) self, Tensor other) -> Tensor(a)",
                [](const Tensor& x, const Tensor& other) { return expand_to(x, other.sizes()); });

  ops.composite(
      "aten::slice(Tensor(a) self, int dim=0, SymInt? start=None, SymInt? end=None, SymInt step=1) -> Tensor(a)",
      slice_dim);
  ops.composite("aten::narrow(Tensor(a) self, int dim, SymInt start, SymInt length) -> Tensor(a)", narrow_dim);
  ops.composite("aten::narrow.Tensor(Tensor(a) self, int dim, Tensor start, SymInt length) -> Tensor(a)",
                [](const Tensor& x, int64_t dim, const Tensor& start, int64_t length) {
                  return narrow_dim(x, dim, call<int64_t>("aten::item", start), length);
                });
  ops.composite("aten::select(Tensor(a) self, int dim, SymInt index) -> Tensor(a)", select_index);
  ops.composite("aten::diagonal(Tensor(a) self, int offset=0, int dim1=0, int dim2=1) -> Tensor(a)", diagonal_of);
  ops.composite("aten::unfold(Tensor(a) self, int dimension, int size, int step) -> Tensor(a)", unfold_dim);
  ops.composite("aten::linalg_diagonal(Tensor(a) A, *, int offset=0, int dim1=-2, int dim2=-1) -> Tensor(a)",
                diagonal_of);
}

}  // namespace rush::ops
