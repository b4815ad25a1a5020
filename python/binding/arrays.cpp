#include "binding/arrays.h"

#include <algorithm>
#include <optional>
#include <tuple>
#include <vector>

#include "binding/exchange.h"
#include "rushlight/base/error.h"
#include "rushlight/jit/borrowing.h"
#include "rushlight/jit/devices.h"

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

bool is_on_gpu(nb::dlpack::device device) { return device.device_type == nb::device::cuda::value; }

Device gpu_of(nb::dlpack::device device) { return {"cuda:" + std::to_string(device.device_id)}; }

/// Nothing unless a tensor can describe the array's memory as it lies.
std::optional<TensorType> type_of(const nb::dlpack::dltensor& array) {
  const int device = array.device.device_type;
  const std::optional<DType> dtype = from_dlpack(array.dtype);
  const bool is_on_host = device == nb::device::cpu::value || device == nb::device::cuda_host::value;
  if (!dtype || (!is_on_host && !is_on_gpu(array.device))) return std::nullopt;
  const int64_t alignment = size_of(*dtype) / (is_complex(*dtype) ? 2 : 1);
  if ((reinterpret_cast<uintptr_t>(array.data) + array.byte_offset) % alignment != 0) return std::nullopt;

  const Dims sizes = std::span<const int64_t>(array.shape, array.ndim);
  if (array.strides == nullptr) return TensorType::contiguous(*dtype, sizes);
  const std::span<const int64_t> strides(array.strides, array.ndim);
  if (std::ranges::any_of(strides, [](int64_t stride) { return stride < 0; })) return std::nullopt;
  return TensorType{*dtype, sizes, strides};
}

/// `Access` is `nb::ro` or empty.
template <typename... Access>
std::optional<Tensor> try_wrap(nb::handle source) {
  nb::ndarray<Access...> array;
  if (!nb::try_cast(source, array, /*convert=*/false)) return std::nullopt;
  const auto data = array.data();
  const nb::dlpack::device device{array.device_type(), array.device_id()};
  std::optional<TensorType> type = type_of({.data = const_cast<void*>(data),
                                            .device = device,
                                            .ndim = static_cast<int32_t>(array.ndim()),
                                            .dtype = array.dtype(),
                                            .shape = const_cast<int64_t*>(array.shape_ptr()),
                                            .strides = const_cast<int64_t*>(array.stride_ptr())});
  if (!type) return std::nullopt;
  const std::shared_ptr<const void> owner(data, [source = std::move(array)](const void*) mutable {
    const WithGil gil;  // The tensor may die on any thread.
    source = {};
  });
  if (!is_on_gpu(device)) return Tensor::wrap(data, *std::move(type), owner);
  if constexpr (sizeof...(Access) > 0) throw UnsupportedError("a read-only array on a GPU can't be used as a tensor");
  // Asked for no stream, its library has made the default one wait.
  return wrap_on(gpu_of(device), const_cast<void*>(data), *std::move(type), owner);
}

std::optional<Tensor> try_exchange(nb::handle source) {
  auto [layout, writable, stream] = exchange(source);
  std::optional<TensorType> type = layout && writable ? type_of(*layout) : std::nullopt;
  if (!type) return std::nullopt;
  std::byte* data = static_cast<std::byte*>(layout->data) + layout->byte_offset;
  if (!is_on_gpu(layout->device)) return Tensor::wrap(data, *std::move(type), std::move(layout));
  const Device gpu = gpu_of(layout->device);
  if (stream == nullptr) return wrap_on(gpu, data, *std::move(type), std::move(layout));
  // The array's own stream must in turn wait before it reads what was written here, or uses the memory again.
  wait_for_stream(gpu, stream);
  const auto give_back = [gpu, stream = stream, array = std::move(layout)](const void*) {
    try {
      make_stream_wait(gpu, stream);
    } catch (const Error&) {
      return;  // The GPU has failed, which the stream's next use reports.
    }
  };
  return wrap_on(gpu, data, *std::move(type), {data, give_back});
}

[[noreturn]] void refuse(nb::handle array, std::string_view cause) {
  const nb::str message = nb::str("the {} of dtype {} can't be used as a tensor: {}")
                              .format(nb::inst_name(array), nb::getattr(array, "dtype", nb::none()), to_str(cause));
  throw UnsupportedError(from_str(message));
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

bool is_torch_tensor(nb::handle array) {
  static PyObject* const kIsNeg = PyUnicode_InternFromString("is_neg");
  return !array.type().is(imports().ndarray) && nb::hasattr(array.type(), kIsNeg);
}

/// The host and the GPUs share one space of addresses.
const std::byte* begin_of(const Tensor& tensor) {
  return static_cast<const std::byte*>(is_on_cpu(tensor) ? tensor.bytes() : device_pointer(tensor));
}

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
  const Tensor whole = !is_on_cpu(arrays[0].tensor)
                           ? wrap_on(device_of(arrays[0].tensor), const_cast<std::byte*>(begin), bytes, owners)
                       : arrays[0].writable ? Tensor::wrap(const_cast<std::byte*>(begin), bytes, owners)
                                            : Tensor::wrap(begin, bytes, owners);
  for (const auto& [tensor, writable] : arrays) {
    const auto [offset, rest] = std::div(begin_of(tensor) - begin, size_of(tensor.dtype()));
    if (rest == 0) tensor.rebind(Tensor(whole.storage(), tensor.type(), offset));
  }
}

}  // namespace

bool is_array(nb::handle object) {
  static PyObject* const kDlpack = PyUnicode_InternFromString("__dlpack__");
  return nb::isinstance<Tensor>(object) || nb::hasattr(object.type(), kDlpack);
}

WrappedArray wrap_array(nb::handle array) {
  static PyObject* const kIsNeg = PyUnicode_InternFromString("is_neg");
  static PyObject* const kIsConj = PyUnicode_InternFromString("is_conj");
  nb::object source = nb::borrow(array);
  if (is_torch_tensor(array)) {
    // DLPack has no place for PyTorch's lazy conjugation and negation, nor for its gradients.
    if (nb::cast<bool>(array.attr(kIsConj)()) || nb::cast<bool>(array.attr(kIsNeg)())) {
      return wrap_read_only(array.attr("detach")().attr("resolve_conj")().attr("resolve_neg")());
    }
    if (std::optional<Tensor> tensor = try_exchange(array)) return {*std::move(tensor), true};
    source = array.attr("detach")();
  }
  if (std::optional<Tensor> tensor = try_wrap<>(source)) return {*std::move(tensor), true};
  return wrap_read_only(source);
}

void copy_requires_grad(nb::handle array, const Tensor& tensor) {
  static PyObject* const kRequiresGrad = PyUnicode_InternFromString("requires_grad");
  if (!is_torch_tensor(array) || !nb::cast<bool>(array.attr(kRequiresGrad))) return;
  if (!nb::cast<bool>(nb::module_::import_("torch").attr("is_grad_enabled")())) return;
  nb::cast<bool>(array.attr("is_leaf")) ? void(tensor.requires_grad_()) : require_grad_as_result(tensor);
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

nb::dlpack::device dlpack_device(const Tensor& tensor) {
  if (is_on_cpu(tensor)) return {nb::device::cpu::value, 0};
  return {nb::device::cuda::value, std::stoi(device_of(tensor).name.substr(std::size("cuda")))};
}

nb::object export_array(const Tensor& tensor, std::shared_ptr<const void> loan) {
  const bool writable = loan != nullptr;
  // The storage is what has to live: the tensor itself may be rebound to another.
  using Owner = std::shared_ptr<const void>;
  const nb::capsule owner(new Owner(writable ? std::move(loan) : tensor.storage()),
                          [](void* held) noexcept { delete static_cast<Owner*>(held); });
  const std::vector<size_t> shape(tensor.sizes().begin(), tensor.sizes().end());
  const auto offer = [&]<typename... Access>(Access...) {
    const auto [device_type, device_index] = dlpack_device(tensor);
    return nb::cast(nb::ndarray<nb::array_api, Access...>(const_cast<std::byte*>(begin_of(tensor)), shape.size(),
                                                          shape.data(), owner, tensor.strides().data(),
                                                          to_dlpack(tensor.dtype()), device_type, device_index));
  };
  return writable ? offer() : offer(nb::ro());
}

}  // namespace rush::python
