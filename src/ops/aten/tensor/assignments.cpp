#include <algorithm>

#include "ops/aten/tensor/indices.h"
#include "ops/aten/tensor/memory_format.h"
#include "ops/dispatch/define.h"
#include "ops/dispatch/taping.h"

namespace rush::ops {
namespace {

using Tensors = std::vector<Tensor>;
using Bound = std::optional<int64_t>;

/// If one value goes under a lone mask that matches `x`, that mask in a shape that broadcasts to `x`. Filling it needs
/// no list of positions, whose length would end a plan.
Tensor mask_to_fill(const Tensor& x, const Tensors& indices, const Tensor& values, bool accumulate) {
  const auto mask = std::find_if(indices.begin(), indices.end(), is_mask);
  if (values.numel() != 1 || accumulate) return {};
  if (mask == indices.end() || std::ranges::count_if(indices, &Tensor::defined) > 1) return {};
  const int64_t first = mask - indices.begin();
  const int64_t end = first + mask->dim();
  if (end > x.dim() || mask->sizes() != x.sizes().slice(first, end)) return {};
  return view(to(*mask, DType::Bool), mask->sizes() + Dims::filled(x.dim() - end, 1));
}

/// Calls `index_copy`, `index_add` or an in-place form of those on the flat tensor.
Tensor assign_slices(std::string_view name, const FlatIndex& index, const Tensor& values) {
  const Dims sizes = index.flat.sizes().with(index.dim, index.positions.numel());
  const bool fits = values.sizes() == sizes && sizes == index.result_sizes;
  return call(name, index.flat, index.dim, index.positions,
              fits ? values : reshape(expand(values, index.result_sizes), sizes));
}

/// `x` after `x[indices] = values`, in any layout.
Tensor assigned(const Tensor& x, const Tensors& indices, const Tensor& values, bool accumulate) {
  if (const Tensor mask = mask_to_fill(x, indices, values, accumulate); mask.defined()) {
    return call("aten::masked_fill", x, mask, view(values, {}));
  }
  const FlatIndex index(x, indices);
  return index.unflatten(assign_slices(accumulate ? "aten::index_add" : "aten::index_copy", index, values));
}

Tensor index_put_in_place(const Tensor& x, const Tensors& indices, const Tensor& values, bool accumulate) {
  if (const Tensor mask = mask_to_fill(x, indices, values, accumulate); mask.defined()) {
    return call("aten::masked_fill_", x, mask, view(values, {}));
  }
  require_distinct_elements(x);
  assign_slices(accumulate ? "aten::index_add_" : "aten::index_copy_", FlatIndex(x, indices, FlatIndex::Merge::Span),
                values);
  return x;
}

Tensor index_put(const Tensor& x, const Tensors& indices, const Tensor& values, bool accumulate) {
  const Tensor result = assigned(x, indices, values, accumulate);
  const Dims strides = strides_in(kPreserve, x.type());
  return lies_as(result.type(), strides) ? result : copy_as(result, {x.dtype(), x.sizes(), strides});
}

/// Where `mask` isn't set, nothing is added, and the indices may be out of range.
Tensor masked_accumulate(const Tensor& x, const Tensor& mask, Tensors indices, const Tensor& values) {
  if (x.numel() == 0) return autograd::tied_to(values, clone(x));
  for (int64_t d = 0; d < std::ssize(indices); ++d) {
    if (indices[d].defined()) indices[d] = clamp(indices[d], -x.size(d), x.size(d) - 1);
  }
  return index_put(x, indices, call("aten::masked_fill", values, ~mask, 0), true);
}

void check_put(const Tensor& index, const Tensor& source) {
  require_index_dtype(index);
  check(index.numel() == source.numel(), "the index {} and the source {} differ in their number of elements",
        index.sizes(), source.sizes());
}

Tensor put(const Tensor& x, const Tensor& index, const Tensor& source, bool accumulate) {
  check_put(index, source);
  return view(assigned(flatten(x), {flatten(index)}, flatten(source), accumulate), x.sizes());
}

Tensor put_in_place(const Tensor& x, const Tensor& index, const Tensor& source, bool accumulate) {
  if (x.dim() == 0 || x.numel() == 0) return call("aten::copy_", x, put(x, index, source, accumulate));
  check_put(index, source);
  Tensors coordinates(x.dim());
  Tensor rest = ravel_index({flatten(index)}, {x.numel()});
  for (int64_t d = x.dim() - 1; d > 0; --d) {
    coordinates[d] = call("aten::remainder", rest, x.size(d));
    rest = call("aten::floor_divide", rest, x.size(d));
  }
  coordinates[0] = rest;
  return index_put_in_place(x, coordinates, flatten(source), accumulate);
}

/// A copy of `x` with `source` written over the view that the operator `view_name` takes of it.
template <typename... Ts>
Tensor with_view_replaced(const Tensor& x, const Tensor& source, std::string_view view_name, const Ts&... args) {
  Tensor result = clone(x);
  const Tensor target = call(view_name, result, args...);
  check(source.sizes() == target.sizes(), "the source {} must have the shape of the part that it replaces, {}",
        source.sizes(), target.sizes());
  copy_(target, source);
  return result;
}

}  // namespace

void define_assignments(Definitions& ops) {
  ops.composite("aten::index_put(Tensor self, Tensor?[] indices, Tensor values, bool accumulate=False) -> Tensor",
                index_put, index_put_in_place);
  ops.alias("aten::_unsafe_index_put", "aten::index_put");
  ops.composite(
      "aten::_index_put_impl(Tensor self, Tensor?[] indices, Tensor values, bool accumulate=False, bool unsafe=False) "
      "-> Tensor",
      [](const Tensor& x, const Tensors& indices, const Tensor& values, bool accumulate, Unused) {
        return index_put(x, indices, values, accumulate);
      },
      [](const Tensor& x, const Tensors& indices, const Tensor& values, bool accumulate, Unused) {
        return index_put_in_place(x, indices, values, accumulate);
      });
  ops.composite(
      "aten::_unsafe_masked_index_put_accumulate(Tensor self, Tensor mask, Tensor?[] indices, Tensor values) -> Tensor",
      masked_accumulate);
  ops.composite("aten::put(Tensor self, Tensor index, Tensor source, bool accumulate=False) -> Tensor", put,
                put_in_place);

  ops.composite("aten::select_scatter(Tensor self, Tensor src, int dim, SymInt index) -> Tensor",
                [](const Tensor& x, const Tensor& source, int64_t dim, int64_t index) {
                  return with_view_replaced(x, source, "aten::select", dim, index);
                });
  ops.composite(
      "aten::slice_scatter(Tensor self, Tensor src, int dim=0, SymInt? start=None, SymInt? end=None, SymInt step=1) -> "
      "Tensor",
      [](const Tensor& x, const Tensor& source, int64_t dim, Bound start, Bound end, int64_t step) {
        return with_view_replaced(x, source, "aten::slice", dim, start, end, step);
      });
  ops.composite("aten::diagonal_scatter(Tensor self, Tensor src, int offset=0, int dim1=0, int dim2=1) -> Tensor",
                [](const Tensor& x, const Tensor& source, int64_t offset, int64_t dim1, int64_t dim2) {
                  return with_view_replaced(x, source, "aten::diagonal", offset, dim1, dim2);
                });
}

}  // namespace rush::ops
