// What a script can ask of a tensor.

#include "base/budget.h"
#include "core/copy.h"
#include "ops/aten/tensor/memory_format.h"
#include "ops/dispatch/define.h"

namespace rush::ops {
namespace {

/// As `Tensor::item`, but with no tensor in between, since traced code reads each of its sizes this way.
template <typename T>
T element_as(const Tensor& x) {
  if (is_quantized(x.dtype())) return x.item<T>();
  T element{};
  row_converter(dtype_of<T>(), x.dtype())(&element, 1, x.bytes(), 1, 1);
  return element;
}

Value only_element(const Tensor& x) {
  check(x.numel() == 1, "only a tensor of one element stands for a number or a bool, but this is {}", x.type());
  if (x.dtype() == DType::Bool) return element_as<bool>(x);
  if (is_integer(x.dtype())) return element_as<int64_t>(x);
  return is_floating(x.dtype()) ? Value(element_as<double>(x)) : Value(element_as<std::complex<double>>(x));
}

/// Takes the next elements of a row-major array, as nested lists with the sizes from `dim` on.
template <typename T>
Value nested_lists(const T*& next, const Dims& sizes, int64_t dim) {
  if (dim == sizes.size()) return *next++;
  std::vector<Value> items(sizes[dim]);
  for (Value& item : items) item = nested_lists(next, sizes, dim + 1);
  return List(std::move(items));
}

template <typename T>
Value to_lists_of(const Tensor& x) {
  const Tensor dense = x.dense_copy(dtype_of<T>());
  const T* next = dense.data<T>();
  return nested_lists(next, x.sizes(), 0);
}

Value to_lists(const Tensor& x) {
  // Even an empty tensor gives a list for each index of its outer dimensions.
  for (int64_t d = 1; d <= x.dim(); ++d) check_allocatable(x.sizes().slice(0, d).product(), sizeof(Value));
  if (x.dtype() == DType::Bool) return to_lists_of<bool>(x);
  if (is_integer(x.dtype())) return to_lists_of<int64_t>(x);
  return is_floating(x.dtype()) ? to_lists_of<double>(x) : to_lists_of<std::complex<double>>(x);
}

bool is_contiguous_in(const Tensor& x, int64_t format) {
  if (format == kContiguous || format == kPreserve) return x.is_contiguous();
  if (x.dim() != (format == kChannelsLast ? 4 : 5)) return false;
  // Unlike the plain form, this one looks at the strides of an empty tensor too.
  const Dims strides = strides_in(format, x.type());
  for (int64_t d = 0; d < x.dim(); ++d) {
    if (x.sizes()[d] != 1 && x.strides()[d] != strides[d]) return false;
  }
  return true;
}

void assert_metadata(const Tensor& x, const std::optional<Dims>& sizes, const std::optional<Dims>& strides,
                     std::optional<DType> dtype, Unused, Unused) {
  if (sizes) check(x.sizes() == *sizes, "expected the sizes {}, but got {}", *sizes, x.sizes());
  if (strides) check(x.strides() == *strides, "expected the strides {}, but got {}", *strides, x.strides());
  if (dtype) check(x.dtype() == *dtype, "expected a {} tensor, but got {}", *dtype, x.type());
}

void define_geometry(Definitions& ops) {
  ops.composite("aten::size(Tensor self) -> int[]", [](const Tensor& x) -> Value { return x.sizes(); });
  ops.composite("aten::size(Tensor self, int dim) -> int", [](const Tensor& x, int64_t dim) { return x.size(dim); });
  ops.composite("aten::stride(Tensor self) -> int[]", [](const Tensor& x) -> Value { return x.strides(); });
  ops.composite("aten::stride(Tensor self, int dim) -> int",
                [](const Tensor& x, int64_t dim) { return x.stride(dim); });
  ops.composite("aten::dim(Tensor self) -> int", [](const Tensor& x) -> Value { return x.dim(); });
  ops.composite("aten::numel(Tensor self) -> int", [](const Tensor& x) -> Value { return x.numel(); });
  ops.composite("aten::is_contiguous(Tensor self, MemoryFormat memory_format=0) -> bool", is_contiguous_in);
  // A plan serves inputs at any offset, so it can't know this.
  ops.effect("aten::storage_offset(Tensor self) -> int", [](const Tensor& x) -> Value { return x.offset(); });
  for (const std::string name : {"size", "stride", "numel", "is_contiguous", "storage_offset"}) {
    ops.alias("aten::sym_" + name, "aten::" + name);
  }
  ops.composite("prim::shape(Tensor a) -> int[]", [](const Tensor& x) -> Value { return x.sizes(); });
  ops.composite("aten::_shape_as_tensor(Tensor self) -> Tensor",
                [](const Tensor& x) -> Value { return Tensor::from(std::vector(x.sizes().begin(), x.sizes().end())); });
  ops.composite("aten::is_same_size(Tensor self, Tensor other) -> bool",
                [](const Tensor& a, const Tensor& b) { return a.sizes() == b.sizes(); });
  ops.composite("aten::_infer_size(int[] a, int[] b) -> int[]", broadcast_sizes);
  ops.alias("aten::broadcast_shapes", "aten::_infer_size");
  ops.composite(
      "aten::_assert_tensor_metadata(Tensor a, int[]? size=None, int[]? stride=None, ScalarType? dtype=None, *, "
      "Device? device=None, Layout? layout=None) -> ()",
      assert_metadata);
}

void define_element_type(Definitions& ops) {
  ops.composite("prim::dtype(Tensor a) -> int", [](const Tensor& x) -> Value { return x.dtype(); });
  ops.composite("aten::is_floating_point(Tensor self) -> bool",
                [](const Tensor& x) -> Value { return is_floating(x.dtype()); });
  ops.composite("aten::is_complex(Tensor self) -> bool",
                [](const Tensor& x) -> Value { return is_complex(x.dtype()); });
  ops.composite("prim::is_quantized(Tensor self) -> bool",
                [](const Tensor& x) -> Value { return is_quantized(x.dtype()); });
  ops.composite("aten::is_signed(Tensor self) -> bool",
                [](const Tensor& x) -> Value { return x.dtype() != DType::Bool && x.dtype() != DType::UInt8; });
  ops.composite("aten::element_size(Tensor self) -> int", [](const Tensor& x) -> Value { return size_of(x.dtype()); });
  ops.alias("prim::itemsize", "aten::element_size");
  ops.composite("prim::nbytes(Tensor a) -> int",
                [](const Tensor& x) -> Value { return checked_mul(x.numel(), size_of(x.dtype())); });
  ops.composite("aten::result_type(Tensor|Scalar tensor, Tensor|Scalar other) -> ScalarType",
                [](const Value& a, const Value& b) { return result_type({a, b}); });
  ops.composite("aten::promote_types(ScalarType type1, ScalarType type2) -> ScalarType", promote);
  ops.composite("aten::can_cast(ScalarType from_, ScalarType to) -> bool", can_cast);
}

/// Every tensor is a plain strided one on the CPU.
void define_constant_properties(Definitions& ops) {
  const auto constant = [&](std::string_view name, std::string_view type, const Value& value) {
    ops.untyped(Operator::Kind::Composite, fmt::format("{}(Tensor self) -> {}", name, type),
                [value](Args) { return value; });
  };
  constant("prim::device", "Device", Device());
  constant("aten::get_device", "int", -1);
  constant("prim::layout", "Layout", 0);
  constant("prim::is_cpu", "bool", true);
  for (const std::string_view name :
       {"prim::is_cuda", "prim::is_xpu", "prim::is_mps", "prim::is_xla", "prim::is_meta", "prim::is_vulkan",
        "prim::is_mkldnn", "prim::is_nested", "prim::is_sparse", "prim::is_sparse_csr", "prim::is_mtia", "prim::is_ipu",
        "prim::is_maia", "aten::cudnn_is_acceptable", "aten::is_conj", "aten::is_neg"}) {
    constant(name, "bool", false);
  }
}

}  // namespace

void define_properties(Definitions& ops) {
  define_geometry(ops);
  define_element_type(ops);
  define_constant_properties(ops);
  ops.reader("aten::item(Tensor self) -> Scalar", only_element);
  ops.alias("aten::_local_scalar_dense", "aten::item");
  ops.reader("aten::is_nonzero(Tensor self) -> bool",
             [](const Tensor& x) -> Value { return only_element(x).to_complex() != 0.0; });
  ops.reader("aten::tolist(Tensor self) -> t", to_lists);
}

}  // namespace rush::ops
