#include <algorithm>

#include "ops/aten/tensor/indices.h"
#include "ops/aten/tensor/memory_format.h"
#include "ops/dispatch/define.h"

namespace rush::ops {
namespace {

using Tensors = std::vector<Tensor>;
using Bound = std::optional<int64_t>;

/// If the only index is a mask that matches `x`, that mask in a shape that broadcasts to `x`.
Tensor lone_mask(const Tensor& x, const Tensors& indices) {
  const auto mask = std::find_if(indices.begin(), indices.end(), is_mask);
  if (mask == indices.end() || std::ranges::count_if(indices, &Tensor::defined) > 1) return {};
  const int64_t first = mask - indices.begin();
  const int64_t end = first + mask->dim();
  if (end > x.dim() || mask->sizes() != x.sizes().slice(first, end)) return {};
  return view(to(*mask, DType::Bool), mask->sizes() + Dims::filled(x.dim() - end, 1));
}

/// `x` after `x[indices] = values`, in any layout.
Tensor assigned(const Tensor& x, const Tensors& indices, const Tensor& values, bool accumulate) {
  // This needs no list of positions, whose length would end a plan.
  if (const Tensor mask = values.numel() == 1 && !accumulate ? lone_mask(x, indices) : Tensor(); mask.defined()) {
    return call("aten::masked_fill", x, mask, view(values, {}));
  }
  const FlatIndex index(x, indices);
  const Dims sizes = index.flat.sizes().with(index.dim, index.positions.numel());
  const Tensor slices = reshape(expand(values, index.result_sizes), sizes);
  return index.unflatten(
      call(accumulate ? "aten::index_add" : "aten::index_copy", index.flat, index.dim, index.positions, slices));
}

Tensor index_put(const Tensor& x, const Tensors& indices, const Tensor& values, bool accumulate) {
  const Tensor result = assigned(x, indices, values, accumulate);
  const Dims strides = strides_in(kPreserve, x.type());
  return lies_as(result.type(), strides) ? result : copy_as(result, {x.dtype(), x.sizes(), strides});
}

Tensor put(const Tensor& x, const Tensor& index, const Tensor& source, bool accumulate) {
  require_index_dtype(index);
  check(index.numel() == source.numel(), "the index {} and the source {} differ in their number of elements",
        index.sizes(), source.sizes());
  return view(assigned(flatten(x), {flatten(index)}, flatten(source), accumulate), x.sizes());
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
                index_put);
  ops.alias("aten::_unsafe_index_put", "aten::index_put");
  ops.composite(
      "aten::_index_put_impl(Tensor self, Tensor?[] indices, Tensor values, bool accumulate=False, bool unsafe=False) "
      "-> Tensor",
      [](const Tensor& x, const Tensors& indices, const Tensor& values, bool accumulate, Unused) {
        return index_put(x, indices, values, accumulate);
      });
  ops.composite("aten::put(Tensor self, Tensor index, Tensor source, bool accumulate=False) -> Tensor", put);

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
