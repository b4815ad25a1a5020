#include "binding/tensor.h"

#include <nanobind/stl/optional.h>

#include "binding/arrays.h"
#include "binding/to_python.h"
#include "rushlight/base/error.h"
#include "rushlight/core/sharing.h"

namespace rush::python {
namespace {

using namespace nb::literals;

/// The buffer protocol, which is `np.asarray`'s quickest way in. If it fails, NumPy goes on to `__array__`.
int get_buffer(PyObject* self, Py_buffer* view, int flags) noexcept {
  try {
    const Tensor& tensor = *nb::inst_ptr<Tensor>(self);
    return PyObject_GetBuffer(export_array(tensor, expose_for_writing(tensor)).ptr(), view, flags);
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_BufferError, error.what());
    return -1;
  }
}

/// NumPy has no bfloat16, and float32 holds each of its values exactly.
nb::object to_numpy(const Tensor& tensor) {
  const Tensor shared = tensor.dtype() == DType::BFloat16 ? tensor.dense_copy(DType::Float32) : tensor;
  return imports().numpy.attr("asarray")(export_array(shared, expose_for_writing(shared)));
}

nb::object to_array(const Tensor& tensor, nb::handle dtype, std::optional<bool> copy) {
  if (copy == false && tensor.dtype() == DType::BFloat16) throw nb::value_error("NumPy needs a copy of a bfloat16");
  return imports().numpy.attr(copy == true ? "array" : "asarray")(to_numpy(tensor), dtype);
}

/// PyTorch ignores DLPack's read-only flag, so what may not be written leaves as a copy.
nb::object to_capsule(const Tensor& tensor, nb::handle stream, nb::handle max_version, nb::handle dl_device,
                      std::optional<bool> copy) {
  const bool shares = copy != true && expose_for_writing(tensor);
  if (!shares && copy == false) throw nb::buffer_error("a weight or a read-only tensor can only leave as a copy");
  return export_array(shares ? tensor : tensor.dense_copy(tensor.dtype()), /*writable=*/true)
      .attr("__dlpack__")("stream"_a = stream, "max_version"_a = max_version, "dl_device"_a = dl_device);
}

nb::object item(const Tensor& tensor) {
  if (tensor.dtype() == DType::Bool) return to_python(tensor.item<bool>());
  if (is_integer(tensor.dtype())) return to_python(tensor.item<int64_t>());
  return is_floating(tensor.dtype()) ? to_python(tensor.item<double>())
                                     : to_python(tensor.item<std::complex<double>>());
}

}  // namespace

void bind_tensor(nb::module_& extension) {
  static const PyType_Slot kSlots[] = {{Py_bf_getbuffer, reinterpret_cast<void*>(get_buffer)}, {0, nullptr}};
  nb::class_<Tensor>(extension, "Tensor", nb::type_slots(kSlots), nb::is_final(),
                     "A tensor that a model returned or holds. np.asarray and torch.from_dlpack share its memory.")
      .def_prop_ro("shape", [](const Tensor& self) { return nb::tuple(to_python(self.sizes())); })
      .def_prop_ro("ndim", &Tensor::dim)
      .def_prop_ro("dtype", [](const Tensor& self) { return to_str(name_of(self.dtype())); })
      .def("numel", &Tensor::numel)
      .def("numpy", to_numpy, "An array over the same memory, read-only for a weight. A bfloat16 becomes float32.")
      .def("item", item, "The only element, as a Python number.")
      .def("tolist", [](const Tensor& self) { return to_numpy(self).attr("tolist")(); })
      .def("__array__", to_array, "dtype"_a = nb::none(), "copy"_a = nb::none())
      .def("__dlpack__", to_capsule, nb::kw_only(), "stream"_a = nb::none(), "max_version"_a = nb::none(),
           "dl_device"_a = nb::none(), "copy"_a = nb::none())
      .def("__dlpack_device__", [](const Tensor&) { return nb::make_tuple(/*CPU*/ 1, 0); })
      .def("__len__",
           [](const Tensor& self) {
             if (self.dim() == 0) throw nb::type_error("a tensor with no dimensions has no length");
             return self.size(0);
           })
      .def("__bool__", [](const Tensor& self) { return nb::bool_(item(self)); })
      .def("__int__", [](const Tensor& self) { return nb::int_(item(self)); })
      .def("__float__", [](const Tensor& self) { return nb::float_(item(self)); })
      .def("__repr__", [](const Tensor& self) { return to_str(repr(Value(self))); });
}

}  // namespace rush::python
