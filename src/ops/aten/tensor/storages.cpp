// Operators that see past a tensor's own elements, into its storage. A plan knows only the span of memory that a
// tensor covers, so whatever may reach outside that is an effect.

#include <algorithm>

#include "core/storage.h"
#include "ops/aten/tensor/memory_format.h"
#include "ops/dispatch/define.h"

namespace rush::ops {
namespace {

using OptionalInt = std::optional<int64_t>;

/// The storage of `x` as a vector.
Tensor all_elements(const Tensor& x) { return x.view_at({x.storage()->size() / size_of(x.dtype())}, {1}, 0); }

Tensor view_of_storage(const Tensor& x, const Dims& sizes, const Dims& strides, OptionalInt offset) {
  return x.view_at(sizes, strides, offset.value_or(x.offset()));
}

Tensor as_strided(const Tensor& x, const Dims& sizes, const Dims& strides, OptionalInt offset) {
  const bool inside = !offset && extent({x.dtype(), sizes, strides}) <= extent(x.type());
  return inside ? view_of_storage(x, sizes, strides, offset) : call("rush::as_strided", x, sizes, strides, offset);
}

Tensor as_strided_scatter(const Tensor& x, const Tensor& source, const Dims& sizes, const Dims& strides,
                          OptionalInt offset) {
  check(source.sizes() == sizes, "the source {} must have the shape {}", source.sizes(), sizes);
  Tensor result = is_expanded(x.type()) ? clone(x) : clone(all_elements(x)).view_at(x.sizes(), x.strides(), x.offset());
  copy_(view_of_storage(result, sizes, strides, offset), source);
  return result;
}

/// A storage can't grow, so a tensor that outgrows its own moves to a new one, and other views don't follow.
Tensor resize_in_place(const Tensor& x, const Dims& sizes, OptionalInt format) {
  if (sizes == x.sizes() && !format) return x;
  check(format != kPreserve, "the memory format can't be preserved in a new shape");
  const Dims strides = strides_in(format, TensorType::contiguous(x.dtype(), sizes));
  const int64_t needed = checked_add(x.offset(), extent({x.dtype(), sizes, strides}));
  Tensor elements = all_elements(x);
  if (needed > elements.numel()) elements = call("aten::constant_pad_nd", elements, Dims{0, needed - elements.numel()});
  x.rebind(elements.view_at(sizes, strides, x.offset()));
  return x;
}

Tensor resize_like(const Tensor& x, const Tensor& model, OptionalInt format) {
  if (format == kPreserve) {
    const bool plain = image_like(model.type(), model.sizes()).strides == contiguous_strides(model.sizes());
    format = plain ? kContiguous : model.dim() == 4 ? kChannelsLast : kChannelsLast3d;
  }
  return call("aten::resize_", x, model.sizes(), kw("memory_format", format));
}

}  // namespace

void define_storages(Definitions& ops) {
  ops.effect("rush::as_strided(Tensor(a) self, int[] size, int[] stride, int? storage_offset) -> Tensor(a)",
             view_of_storage);
  ops.composite(
      "aten::as_strided(Tensor(a) self, SymInt[] size, SymInt[] stride, SymInt? storage_offset=None) -> Tensor(a)",
      as_strided);
  ops.effect(
      "aten::as_strided_scatter(Tensor self, Tensor src, SymInt[] size, SymInt[] stride, SymInt? storage_offset=None) "
      "-> Tensor",
      as_strided_scatter);
  ops.effect("aten::resize_(Tensor(a!) self, SymInt[] size, *, MemoryFormat? memory_format=None) -> Tensor(a!)",
             resize_in_place);
  ops.composite(
      "aten::resize_as_(Tensor(a!) self, Tensor the_template, *, MemoryFormat? memory_format=None) -> Tensor(a!)",
      resize_like);
  ops.composite("aten::resize(Tensor self, SymInt[] size, *, MemoryFormat? memory_format=None) -> Tensor",
                [](const Tensor& x, const Dims& sizes, OptionalInt format) {
                  return call("aten::resize_", clone(x), sizes, kw("memory_format", format));
                });
  ops.composite("aten::set_(Tensor(a!) self, Tensor source) -> Tensor(a!)", [](const Tensor& x, const Tensor& source) {
    require_same_dtype(x, source, "source");
    call("rush::rebind", x, source);
    return x;
  });
}

}  // namespace rush::ops
