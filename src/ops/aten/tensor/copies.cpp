#include "core/copy.h"
#include "ops/aten/tensor/indices.h"
#include "ops/aten/tensor/memory_format.h"
#include "ops/dispatch/define.h"
#include "ops/dispatch/taping.h"

namespace rush::ops {
namespace {

void prepare_copy(Step& step, const Tensor& x, DType dtype, const Dims& sizes, const Dims& strides) {
  const TensorType type{dtype, sizes, strides};
  const Operand to = step.output(type, type);
  // Transposing floats and narrowing consecutive ones both have vector kernels, and doing the two at once has none.
  const bool transposes_first = x.dtype() == DType::Float32 && is_half(dtype) && x.sizes() == sizes &&
                                is_dense(x.type()) && is_dense(type) && !lies_as(x.type(), strides);
  const TensorType source = transposes_first ? TensorType{x.dtype(), sizes, strides} : x.type();
  const Operand from = step.input(x, source);
  step.run([=, copy = StridedCopy(type, source)](const Memory& m) { copy(m.get<void>(to), m.get<void>(from)); });
}

void prepare_write(Step& step, const Tensor& target, const Tensor& source) {
  const Operand to = step.update(target);
  if (!step.needs_kernel()) return;
  const Operand from = step.input(source, source.type());
  step.run([=, copy = StridedCopy(target.type(), source.type())](const Memory& m) {
    copy.overwrite(m.get<void>(to), m.get<void>(from));
  });
}

Tensor copy_into(const Tensor& self, const Value& source) {
  require_distinct_elements(self);
  const Tensor from = expand(as_tensor(source, self.dtype()), self.sizes());
  const bool same = from.storage() == self.storage() && from.offset() == self.offset() && from.type() == self.type();
  if (!same && (self.numel() > 0 || autograd::must_tape({from}))) call("rush::write", self, from);
  return self;
}

Tensor fill_in_place(const Tensor& self, const Value& value) {
  check(!value.is_tensor() || value.tensor().dim() == 0, "the value to fill with must have no dimensions");
  copy_into(self.view_at(distinct_sizes(self.type()), self.strides(), self.offset()), value);
  return self;
}

Tensor convert(const Tensor& x, std::optional<DType> dtype, bool copy, std::optional<int64_t> format) {
  const TensorType type{dtype.value_or(x.dtype()), x.sizes(), strides_in(format, x.type())};
  // A conversion asks only that the tensor be of the format in spirit, where `contiguous` asks for it exactly.
  const bool fits = format.value_or(kPreserve) == kPreserve || lies_as(x.type(), type.strides) ||
                    lies_as(image_like(x.type(), x.sizes()), type.strides);
  return !copy && type.dtype == x.dtype() && fits ? x : copy_as(x, type);
}

/// For the guards of a plan, which in real time mustn't reach the system's allocator as `scalar_tensor` would.
Tensor wrap_number(const Value& value, DType dtype) {
  const Tensor x = Tensor::empty({}, dtype);
  if (dtype == DType::Int64) {
    *x.mutable_data<int64_t>() = value.to_int();
  } else if (dtype == DType::Float32) {
    *x.mutable_data<float>() =
        value.is_int() ? static_cast<float>(value.to_int()) : static_cast<float>(value.to_float());
  } else {
    *x.mutable_data<double>() = value.to_float();
  }
  return x;
}

void define_conversions(Definitions& ops) {
  using Format = std::optional<int64_t>;
  ops.composite(
      "aten::to.dtype(Tensor(a) self, ScalarType dtype, bool non_blocking=False, bool copy=False, "
      "MemoryFormat? memory_format=None) -> Tensor(a)",
      [](const Tensor& x, DType dtype, Unused, bool copy, Format format) { return convert(x, dtype, copy, format); });
  ops.composite(
      "aten::to.device(Tensor(a) self, Device? device, ScalarType? dtype=None, bool non_blocking=False, "
      "bool copy=False, MemoryFormat? memory_format=None) -> Tensor(a)",
      [](const Tensor& x, Unused, std::optional<DType> dtype, Unused, bool copy, Format format) {
        return convert(x, dtype, copy, format);
      });
  ops.composite(
      "aten::to.other(Tensor(a) self, Tensor other, bool non_blocking=False, bool copy=False, "
      "MemoryFormat? memory_format=None) -> Tensor(a)",
      [](const Tensor& x, const Tensor& other, Unused, bool copy, Format format) {
        return convert(x, other.dtype(), copy, format);
      });
  ops.composite(
      "aten::to.dtype_layout(Tensor(a) self, *, TensorOptions, bool non_blocking=False, bool copy=False, "
      "MemoryFormat? memory_format=None) -> Tensor(a)",
      [](const Tensor& x, TensorOptions options, Unused, bool copy, Format format) {
        return convert(x, options.dtype, copy, format);
      });
  ops.composite(
      "aten::to.prim_dtype(Tensor(a) self, int? dtype=None, bool non_blocking=False, bool copy=False) -> Tensor(a)",
      [](const Tensor& x, std::optional<DType> dtype, Unused, bool copy) { return convert(x, dtype, copy, {}); });
  ops.composite("aten::to.prim_other(Tensor(a) self, bool non_blocking=False, bool copy=False) -> Tensor(a)",
                [](const Tensor& x, Unused, bool copy) { return convert(x, {}, copy, {}); });
  ops.composite(
      "aten::_to_copy(Tensor self, *, TensorOptions, bool non_blocking=False, MemoryFormat? memory_format=None) -> "
      "Tensor",
      [](const Tensor& x, TensorOptions options, Unused, Format format) {
        return convert(x, options.dtype, true, format);
      });
  // PyTorch's decompositions of 16-bit operators leave this in a graph.
  ops.composite("prims::convert_element_type(Tensor a, ScalarType dtype) -> Tensor",
                [](const Tensor& x, DType dtype) { return convert(x, dtype, true, {}); });
  ops.composite("aten::type_as(Tensor self, Tensor other) -> Tensor",
                [](const Tensor& x, const Tensor& other) { return to(x, other.dtype()); });

  constexpr std::pair<std::string_view, DType> kCasts[] = {
      {"Byte", DType::UInt8}, {"Char", DType::Int8},    {"Short", DType::Int16},   {"Int", DType::Int32},
      {"Long", DType::Int64}, {"Half", DType::Float16}, {"Float", DType::Float32}, {"Double", DType::Float64}};
  for (const auto& [name, dtype] : kCasts) {
    ops.composite(fmt::format("aten::_cast_{}(Tensor self, bool non_blocking=False) -> Tensor", name),
                  [dtype = dtype](const Tensor& x, Unused) { return to(x, dtype); });
  }
}

}  // namespace

void define_copies(Definitions& ops) {
  ops.primitive("rush::copy(Tensor self, ScalarType dtype, int[] size, int[] stride) -> Tensor", prepare_copy);
  ops.write("rush::write(Tensor(a!) self, Tensor source) -> ()", prepare_write);
  ops.composite("rush::wrap_number(Scalar value, ScalarType dtype) -> Tensor", wrap_number);
  ops.effect("rush::rebind(Tensor(a!) self, Tensor other) -> ()",
             [](const Tensor& x, const Tensor& to) { x.rebind(to); });

  ops.composite("aten::copy_(Tensor(a!) self, Tensor|Scalar src, bool non_blocking=False) -> Tensor(a!)",
                [](const Tensor& x, const Value& source, Unused) { return copy_into(x, source); });
  ops.composite("aten::copy(Tensor self, Tensor src, bool non_blocking=False) -> Tensor",
                [](const Tensor& x, const Tensor& source, Unused) {
                  return copy_as(source, {x.dtype(), x.sizes(), strides_in(kPreserve, x.type())});
                });
  ops.composite("aten::fill_(Tensor(a!) self, Tensor|Scalar value) -> Tensor(a!)", fill_in_place);
  ops.composite("aten::fill(Tensor self, Tensor|Scalar value) -> Tensor",
                [](const Tensor& x, const Value& value) { return call("aten::copy", x, as_tensor(value, x.dtype())); });
  ops.composite("aten::zero_(Tensor(a!) self) -> Tensor(a!)", [](const Tensor& x) { return fill_in_place(x, 0); });
  ops.composite("aten::zero(Tensor self) -> Tensor", [](const Tensor& x) { return call("aten::fill", x, 0); });

  ops.composite("aten::clone(Tensor self, *, MemoryFormat? memory_format=None) -> Tensor",
                [](const Tensor& x, std::optional<int64_t> format) { return convert(x, {}, true, format); });
  ops.composite("aten::contiguous(Tensor(a) self, *, MemoryFormat memory_format=0) -> Tensor(a)",
                [](const Tensor& x, int64_t format) {
                  return lies_as(x.type(), strides_in(format, x.type())) ? x : convert(x, {}, true, format);
                });
  define_conversions(ops);
}

}  // namespace rush::ops
