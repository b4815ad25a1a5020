#include "binding/arrays.h"

#include <nanobind/ndarray.h>

#include <algorithm>
#include <optional>
#include <tuple>
#include <vector>

#include "rushlight/base/error.h"

namespace rush::python {
namespace {

nb::dlpack::dtype to_dlpack(DType dtype) {
  using Code = nb::dlpack::dtype_code;
  const Code code = dtype == DType::Bool       ? Code::Bool
                    : dtype == DType::UInt8    ? Code::UInt
                    : dtype == DType::BFloat16 ? Code::Bfloat
                    : is_integer(dtype)        ? Code::Int
                    : is_floating(dtype)       ? Code::Float
                                               : Code::Complex;
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(8 * size_of(dtype)), 1};
}

std::optional<DType> from_dlpack(nb::dlpack::dtype wanted) {
  using enum DType;
  for (const DType dtype :
       {Float32, Int64, Float64, Bool, Int32, UInt8, Int8, Int16, Float16, BFloat16, Complex64, Complex128}) {
    if (to_dlpack(dtype) == wanted) return dtype;
  }
  return std::nullopt;
}

/// `Access` is `nb::ro` or empty. Gives nothing unless a tensor can describe the array's memory as it lies.
template <typename... Access>
std::optional<Tensor> try_wrap(nb::handle source) {
  nb::ndarray<Access...> array;
  if (!nb::try_cast(source, array, /*convert=*/false)) return std::nullopt;
  const int device = array.device_type();
  const std::optional<DType> dtype = from_dlpack(array.dtype());
  if (!dtype || (device != nb::device::cpu::value && device != nb::device::cuda_host::value)) return std::nullopt;

  TensorType type{*dtype, std::span(array.shape_ptr(), array.ndim()), std::span(array.stride_ptr(), array.ndim())};
  const auto data = array.data();
  const int64_t alignment = size_of(*dtype) / (is_complex(*dtype) ? 2 : 1);
  if (reinterpret_cast<uintptr_t>(data) % alignment != 0) return std::nullopt;
  if (std::ranges::any_of(type.strides, [](int64_t stride) { return stride < 0; })) return std::nullopt;
  // An ndarray takes the GIL to let go of its source, so the tensor may die on any thread.
  return Tensor::wrap(data, std::move(type), std::make_shared<nb::ndarray<Access...>>(std::move(array)));
}

[[noreturn]] void refuse(nb::handle array, std::string_view cause) {
  const nb::str message = nb::str("the {} of dtype {} can't be used as a tensor: {}")
                              .format(nb::inst_name(array), nb::getattr(array, "dtype", nb::none()), to_str(cause));
  throw Error(from_str(message));
}

/// A row-major copy in this machine's byte order.
nb::object plain_copy(nb::handle array) {
  const nb::object& numpy = imports().numpy;
  try {
    const nb::object view =
        nb::isinstance(array, imports().ndarray) ? nb::borrow(array) : numpy.attr("from_dlpack")(array);
    return numpy.attr("array")(view, view.attr("dtype").attr("newbyteorder")("="), nb::arg("order") = "C");
  } catch (const nb::python_error& error) {
    refuse(array, from_str(nb::str(error.value())));
  }
}

WrappedArray wrap_read_only(nb::handle array) {
  std::optional<Tensor> tensor = try_wrap<nb::ro>(array);
  if (!tensor) tensor = try_wrap<nb::ro>(plain_copy(array));
  if (!tensor) refuse(array, "the dtypes are bool, uint8, int8 to int64, bfloat16, float16 to float64 and complex");
  return {*std::move(tensor), false};
}

const std::byte* begin_of(const Tensor& tensor) { return static_cast<const std::byte*>(tensor.bytes()); }

const std::byte* end_of(const Tensor& tensor) {
  int64_t extent = 1;
  for (int64_t d = 0; d < tensor.dim(); ++d) extent += (tensor.sizes()[d] - 1) * tensor.strides()[d];
  return begin_of(tensor) + (tensor.numel() == 0 ? 0 : extent * size_of(tensor.dtype()));
}

/// Rebinds the arrays, which begin with the lowest, to one storage that reaches to `end`.
void join(std::span<const WrappedArray> arrays, const std::byte* end) {
  auto owners = std::make_shared<std::vector<std::shared_ptr<Storage>>>();
  for (const WrappedArray& array : arrays) owners->push_back(array.tensor.storage());
  const std::byte* begin = begin_of(arrays[0].tensor);
  const TensorType bytes = TensorType::contiguous(DType::UInt8, {end - begin});
  const Tensor whole = arrays[0].writable ? Tensor::wrap(const_cast<std::byte*>(begin), bytes, owners)
                                          : Tensor::wrap(begin, bytes, owners);
  for (const auto& [tensor, writable] : arrays) {
    const auto [offset, rest] = std::div(begin_of(tensor) - begin, size_of(tensor.dtype()));
    if (rest == 0) tensor.rebind(Tensor(whole.storage(), tensor.type(), offset));
  }
}

}  // namespace

WrappedArray wrap_array(nb::handle array) {
  nb::object source = nb::borrow(array);
  if (!array.type().is(imports().ndarray) && nb::hasattr(array, "is_neg")) {
    // DLPack has no place for PyTorch's gradients, nor for its lazy conjugation and negation.
    if (nb::cast<bool>(source.attr("requires_grad"))) source = source.attr("detach")();
    if (nb::cast<bool>(source.attr("is_conj")()) || nb::cast<bool>(source.attr("is_neg")())) {
      return wrap_read_only(source.attr("resolve_conj")().attr("resolve_neg")());
    }
  }
  if (std::optional<Tensor> tensor = try_wrap<>(source)) return {*std::move(tensor), true};
  return wrap_read_only(source);
}

void join_overlapping(std::span<WrappedArray> arrays) {
  if (arrays.size() < 2) return;
  std::ranges::sort(arrays, {}, [](const WrappedArray& a) { return std::tuple(a.writable, begin_of(a.tensor)); });
  for (auto first = arrays.begin(), next = first; first != arrays.end(); first = next) {
    const std::byte* end = end_of(first->tensor);
    for (++next; next != arrays.end() && next->writable == first->writable && begin_of(next->tensor) < end; ++next) {
      end = std::max(end, end_of(next->tensor));
    }
    if (next - first > 1) join({first, next}, end);
  }
}

nb::object export_array(const Tensor& tensor, bool writable) {
  // The storage is what has to live: the tensor itself may be rebound to another.
  using Owner = std::shared_ptr<Storage>;
  const nb::capsule owner(new Owner(tensor.storage()), [](void* held) noexcept { delete static_cast<Owner*>(held); });
  const std::vector<size_t> shape(tensor.sizes().begin(), tensor.sizes().end());
  const auto offer = [&]<typename... Access>(Access...) {
    return nb::cast(nb::ndarray<nb::array_api, nb::device::cpu, Access...>(
        const_cast<void*>(tensor.bytes()), shape.size(), shape.data(), owner, tensor.strides().data(),
        to_dlpack(tensor.dtype())));
  };
  return writable ? offer() : offer(nb::ro());
}

}  // namespace rush::python
