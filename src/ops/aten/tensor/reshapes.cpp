#include "ops/dispatch/define.h"

#include "core/view.h"

namespace rush::ops {
namespace {

/// `sizes` with its -1, if any, worked out so that it holds as many elements as `old`.
Dims resolve_sizes(const Dims& old, const Dims& sizes) {
  const int64_t numel = old.product();
  int64_t unknown = -1;
  for (int64_t d = 0; d < sizes.size(); ++d) {
    check(sizes[d] >= 0 || (sizes[d] == -1 && unknown < 0), "{} is not a valid shape", sizes);
    if (sizes[d] == -1) unknown = d;
  }
  const int64_t known = (unknown < 0 ? sizes : sizes.with(unknown, 1)).product();
  check(unknown < 0 ? known == numel : known > 0 && numel % known == 0,
        "the shape {} can't hold the {} elements of the input {}", sizes, numel, old);
  return unknown < 0 ? sizes : sizes.with(unknown, numel / known);
}

/// The strides that show the elements of `x` in the same order under new sizes, if there are any.
std::optional<Dims> strides_for(const Tensor& x, const Dims& sizes) {
  if (x.numel() == 0) return sizes == x.sizes() ? x.strides() : contiguous_strides(sizes);
  // From the inside out, each new dimension is cut from a run of old ones that lie evenly in memory.
  Dims strides = sizes;
  int64_t old = x.dim() - 1;
  int64_t left = 1;
  int64_t stride = 1;
  for (int64_t d = sizes.size() - 1; d >= 0; --d) {
    for (; left % sizes[d] != 0; --old) {
      if (x.sizes()[old] == 1) continue;
      if (left == 1) stride = x.strides()[old];
      if (x.strides()[old] != stride * left) return std::nullopt;
      left *= x.sizes()[old];
    }
    strides[d] = stride;
    stride *= sizes[d];
    left /= sizes[d];
  }
  return strides;
}

Tensor view_as(const Tensor& x, const Dims& requested) {
  const Dims sizes = resolve_sizes(x.sizes(), requested);
  const std::optional<Dims> strides = strides_for(x, sizes);
  check(strides.has_value(), "a tensor with the shape {} and the strides {} can't be viewed as {}. Use reshape",
        x.sizes(), x.strides(), sizes);
  return x.view_at(sizes, *strides, x.offset());
}

Tensor reshape_to(const Tensor& x, const Dims& requested) {
  const Dims sizes = resolve_sizes(x.sizes(), requested);
  if (const std::optional<Dims> strides = strides_for(x, sizes)) return x.view_at(sizes, *strides, x.offset());
  return contiguous(x).view_at(sizes, contiguous_strides(sizes), 0);
}

Tensor reinterpret(const Tensor& x, DType dtype) {
  const int64_t from = size_of(x.dtype());
  const int64_t to = size_of(dtype);
  TensorType type{dtype, x.sizes(), x.strides()};
  const auto rescale = [&](int64_t count) {
    check(count * from % to == 0, "a {} tensor with the strides {} can't be viewed as {}", x.type(), x.strides(),
          dtype);
    return count * from / to;
  };
  if (from != to) {
    check(x.dim() > 0 && x.stride(-1) == 1, "viewing {} as {} needs a last dimension with stride 1", x.dtype(), dtype);
    type.sizes.back() = rescale(type.sizes.back());
    for (int64_t d = 0; d + 1 < x.dim(); ++d) type.strides[d] = rescale(type.strides[d]);
  }
  return view_of(x, type, rescale(x.offset()));
}

Tensor squeeze_dims(const Tensor& x, const Dims& dims) {
  Dims chosen;
  for (const int64_t dim : dims) chosen.push_back(wrap_dim(dim, x.dim()));
  Dims sizes;
  Dims strides;
  for (int64_t d = 0; d < x.dim(); ++d) {
    if (x.size(d) == 1 && chosen.contains(d)) continue;
    sizes.push_back(x.size(d));
    strides.push_back(x.stride(d));
  }
  return x.view_at(sizes, strides, x.offset());
}

Tensor unsqueeze_at(const Tensor& x, int64_t dim) {
  dim = wrap_dim(dim, x.dim() + 1);
  TensorType type = x.type();
  type.strides.insert(dim, dim < x.dim() ? x.size(dim) * x.stride(dim) : 1);
  type.sizes.insert(dim, 1);
  return view_of(x, type, x.offset());
}

Tensor flatten_dims(const Tensor& x, int64_t first, int64_t last) {
  first = wrap_dim(first, x.dim());
  last = wrap_dim(last, x.dim());
  check(first <= last, "start_dim {} comes after end_dim {}", first, last);
  if (x.dim() == 0) return reshape_to(x, {1});
  if (first == last) return x;
  const Dims& sizes = x.sizes();
  return reshape_to(x, sizes.slice(0, first) + Dims{sizes.slice(first, last + 1).product()} + sizes.slice(last + 1));
}

Tensor unflatten_dim(const Tensor& x, int64_t dim, const Dims& sizes) {
  const Dims parts = resolve_sizes({x.size(dim)}, sizes);
  dim = wrap_dim(dim, x.dim());
  return view_as(x, x.sizes().slice(0, dim) + parts + x.sizes().slice(dim + 1));
}

}  // namespace

void define_reshapes(Definitions& ops) {
  ops.composite("aten::view(Tensor(a) self, SymInt[] size) -> Tensor(a)", view_as);
  ops.alias("aten::_unsafe_view", "aten::view");
  // Unlike the derived form, this takes any strides.
  ops.composite("aten::view_copy(Tensor self, SymInt[] size) -> Tensor", [](const Tensor& x, const Dims& sizes) {
    return view_as(call("aten::clone", x, kw("memory_format", 0)), sizes);
  });
  ops.composite("aten::view.dtype(Tensor(a) self, ScalarType dtype) -> Tensor(a)", reinterpret);
  ops.composite("aten::view_as(Tensor(a) self, Tensor other) -> Tensor(a)",
                [](const Tensor& x, const Tensor& other) { return view_as(x, other.sizes()); });
  ops.composite("aten::reshape(Tensor(a) self, SymInt[] shape) -> Tensor(a)", reshape_to);
  ops.composite("aten::reshape_as(Tensor(a) self, Tensor other) -> Tensor(a)",
                [](const Tensor& x, const Tensor& other) { return reshape_to(x, other.sizes()); });
  ops.composite("aten::flatten(Tensor(a) self, int start_dim=0, int end_dim=-1) -> Tensor(a)", flatten_dims);
  ops.composite("aten::unflatten(Tensor(a) self, int dim, SymInt[] sizes) -> Tensor(a)", unflatten_dim);
  ops.composite("aten::ravel(Tensor(a) self) -> Tensor(a)",
                [](const Tensor& x) { return view_as(contiguous(x), {x.numel()}); });

  ops.composite("aten::squeeze(Tensor(a) self) -> Tensor(a)",
                [](const Tensor& x) { return squeeze_dims(x, Dims::range(x.dim())); });
  ops.composite("aten::squeeze.dims(Tensor(a) self, int[1] dim) -> Tensor(a)", squeeze_dims);
  ops.composite("aten::unsqueeze(Tensor(a) self, int dim) -> Tensor(a)", unsqueeze_at);
}

}  // namespace rush::ops
