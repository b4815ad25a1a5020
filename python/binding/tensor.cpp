#include "binding/tensor.h"

#include <nanobind/stl/optional.h>

#include "binding/arrays.h"
#include "binding/from_python.h"
#include "binding/gil.h"
#include "binding/identities.h"
#include "binding/parameters.h"
#include "binding/tensor_operators.h"
#include "binding/to_python.h"
#include "rushlight/base/error.h"
#include "rushlight/core/sharing.h"
#include "rushlight/jit/devices.h"
#include "rushlight/jit/trace.h"
#include "rushlight/ops/call.h"

namespace rush::python {
namespace {

using namespace nb::literals;

/// The tensor's memory if it is on the CPU. Otherwise a copy, which is read-only so that no write is lost unseen.
nb::object export_from_cpu(const Tensor& tensor) {
  if (!is_on_cpu(tensor)) return export_array(tensor.dense_copy(tensor.dtype()), nullptr);
  return export_array(tensor, lend_for_writing(tensor));
}

/// The buffer protocol, which is `np.asarray`'s quickest way in. If it fails, NumPy goes on to `__array__`.
int get_buffer(PyObject* self, Py_buffer* view, int flags) noexcept {
  try {
    const Tensor& tensor = *nb::inst_ptr<Tensor>(self);
    return PyObject_GetBuffer(export_from_cpu(tensor).ptr(), view, flags);
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_BufferError, error.what());
    return -1;
  }
}

/// NumPy has no bfloat16, and float32 holds each of its values exactly.
nb::object to_numpy(const Tensor& tensor) {
  const Tensor shared = tensor.dtype() == DType::BFloat16 ? tensor.dense_copy(DType::Float32) : tensor;
  return imports().numpy.attr("asarray")(export_from_cpu(shared));
}

nb::object to_array(const Tensor& tensor, nb::handle dtype, std::optional<bool> copy) {
  if (copy == false && tensor.dtype() == DType::BFloat16) throw nb::value_error("NumPy needs a copy of a bfloat16");
  if (copy == false && !is_on_cpu(tensor)) throw nb::value_error("NumPy needs a copy of a tensor on a GPU");
  return imports().numpy.attr(copy == true ? "array" : "asarray")(to_numpy(tensor), dtype);
}

/// A copy that the caller may write to.
Tensor copy_for_export(const Tensor& tensor, bool stays_on_device) {
  if (is_on_cpu(tensor) || !stays_on_device) return tensor.dense_copy(tensor.dtype());
  return call_operator("aten::clone", Arguments::of(tensor.detach())).tensor();
}

/// PyTorch ignores DLPack's read-only flag, so what may not be written leaves as a copy.
nb::object to_capsule(const Tensor& tensor, nb::handle stream, nb::handle max_version, nb::handle dl_device,
                      std::optional<bool> copy) {
  const bool stays = is_on_cpu(tensor) || dl_device.is_none() || nb::cast<int>(dl_device[0]) != nb::device::cpu::value;
  const std::shared_ptr<const void> loan = copy != true && stays ? lend_for_writing(tensor) : nullptr;
  if (!loan && copy == false) {
    throw nb::buffer_error(stays ? "a weight or a read-only tensor can only leave as a copy"
                                 : "a tensor on a GPU can only reach the CPU as a copy");
  }
  const Tensor shared = loan ? tensor : copy_for_export(tensor, stays);
  const nb::object array = export_array(shared, loan ? loan : lend_for_writing(shared));
  // DLPack's 1 is the default stream, and -1 asks for no ordering.
  if (!is_on_cpu(shared) && !stream.is_none() && nb::cast<intptr_t>(stream) > 1) {
    make_stream_wait(device_of(shared), std::bit_cast<void*>(nb::cast<intptr_t>(stream)));
  }
  return array.attr("__dlpack__")("stream"_a = is_on_cpu(tensor) ? stream : nb::none(), "max_version"_a = max_version,
                                  "dl_device"_a = dl_device);
}

/// Reads go through the operator table, where a trace hears of them.
template <typename... Args>
nb::object ask(std::string_view name, const Tensor& tensor, Args... args) {
  return to_python(call_operator(name, Arguments::of(tensor, args...)));
}

nb::object item(const Tensor& tensor) { return ask("aten::item", tensor); }

nb::object item_as_index(const Tensor& tensor) {
  if (tensor.numel() != 1 || !(is_integer(tensor.dtype()) || tensor.dtype() == DType::Bool)) {
    throw nb::type_error("only a tensor of one integer can serve as an int");
  }
  return nb::steal(PyNumber_Long(item(tensor).ptr()));
}

nb::handle dtypes() {
  static const nb::handle kModule = nb::module_::import_("rushlight._dtypes").release();
  return kModule;
}

/// `rushlight.Size` and `rushlight.device`.
nb::handle properties() {
  static const nb::handle kModule = nb::module_::import_("rushlight._properties").release();
  return kModule;
}

nb::object shape_of(const Tensor& tensor) {
  static const nb::handle kSize = nb::getattr(properties(), "Size").release();
  return kSize(ask("aten::size", tensor));
}

/// Sizes that no trace hears of.
nb::tuple unheard_sizes(const Tensor& tensor) {
  return nb::tuple(to_python((tracing::is_active() ? tracing::unheard_copy(tensor) : tensor).sizes()));
}

void construct_tensor(nb::pointer_and_handle<Tensor> self, const nb::args& args, const nb::kwargs& kwargs) {
  const nb::object make = nb::module_::import_("rushlight._creation").attr("FloatTensor");
  // The handle is new and has no other object, once the one that Python made for it has gone.
  new (self.p) Tensor(nb::cast<Tensor>(call_with_gil(make, args, kwargs)));
  Identities<Tensor>::adopt(self.h);
}

}  // namespace

bool is_dtype(nb::handle object) {
  return PyUnicode_Check(object.ptr()) && !PyUnicode_CheckExact(object.ptr()) &&
         nb::isinstance(object, nb::getattr(dtypes(), "dtype"));
}

DType to_dtype(nb::handle object) {
  return dtype_from_code(
      nb::cast<int64_t>((is_dtype(object) ? nb::borrow(object) : dtypes().attr("as_dtype")(object)).attr("code")));
}

void bind_tensor(nb::module_& extension) {
  static const PyType_Slot kSlots[] = {{Py_bf_getbuffer, reinterpret_cast<void*>(get_buffer)}, {0, nullptr}};
  nb::class_<Tensor> tensor(
      extension, "Tensor", nb::type_slots(kSlots), nb::is_final(),
      "A tensor, with PyTorch's operators and methods. np.asarray and torch.from_dlpack share its memory.");
  Identities<Tensor>::watch(tensor);
  watch_parameters(tensor);
  dtypes();
  properties();
  tensor.def("__init__", construct_tensor)
      .def_prop_ro("shape", shape_of)
      .def_prop_ro("_unheard_sizes", unheard_sizes)
      .def_prop_ro("ndim", [](const Tensor& self) { return ask("aten::dim", self); })
      .def_prop_ro("dtype",
                   [](const Tensor& self) -> nb::object { return dtypes().attr("BY_CODE")[ask("prim::dtype", self)]; })
      .def("numel", [](const Tensor& self) { return ask("aten::numel", self); })
      .def(
          "numpy", [](const Tensor& self, bool /*force*/) { return to_numpy(self); }, nb::kw_only(), "force"_a = false,
          "An array over the same memory, read-only for a weight. A bfloat16 becomes float32, and a tensor on a GPU "
          "gives a read-only copy.")
      .def("item", item, "The only element, as a Python number.")
      .def("tolist", [](const Tensor& self) { return ask("aten::tolist", self); })
      .def("__array__", to_array, "dtype"_a = nb::none(), "copy"_a = nb::none())
      .def("__dlpack__", to_capsule, nb::kw_only(), "stream"_a = nb::none(), "max_version"_a = nb::none(),
           "dl_device"_a = nb::none(), "copy"_a = nb::none())
      .def("__dlpack_device__",
           [](const Tensor& self) {
             const auto [type, index] = dlpack_device(self);
             return nb::make_tuple(type, index);
           })
      .def_prop_ro("device",
                   [](const Tensor& self) { return properties().attr("device_named")(to_str(device_of(self).name)); })
      .def("_on_device",
           [](const Tensor& self, const nb::str& name) {
             return to_python(without_gil([&, device = Device{from_str(name)}] { return to(self, device); }));
           })
      .def("__len__",
           [](const Tensor& self) {
             if (self.dim() == 0) throw nb::type_error("a tensor with no dimensions has no length");
             return ask("aten::size", self, 0);
           })
      .def("__bool__", [](const Tensor& self) { return ask("aten::is_nonzero", self); })
      .def("__int__", [](const Tensor& self) { return nb::int_(item(self)); })
      .def("__index__", item_as_index)
      .def("__float__", [](const Tensor& self) { return nb::float_(item(self)); })
      .def("__complex__", [](const Tensor& self) { return to_python(from_python(item(self)).to_complex()); })
      .def("__repr__", [](const Tensor& self) { return to_str(repr(Value(self))); });
  tensor
      .def_prop_rw("requires_grad", &Tensor::requires_grad,
                   [](const Tensor& self, bool on) { self.requires_grad_(on); })
      .def_prop_rw(
          "grad", [](const Tensor& self) { return to_python(self.grad()); },
          [](const Tensor& self, nb::handle given) { self.set_grad(nn::Unbox<Tensor>::from(from_python(given))); },
          nb::for_setter("value"_a.none()))
      .def_prop_ro("is_leaf", &Tensor::is_leaf)
      .def_prop_ro("is_quantized", [](const Tensor& self) { return is_quantized(self.dtype()); })
      .def_prop_ro("_is_parameter", is_parameter)
      .def_prop_ro("_shares_a_parameter", nn::Parameter::backs)
      .def("_freeze_as_loaded", freeze_as_loaded)
      .def("_as_parameter",
           [](const Tensor& self, bool trained) { return wrap_parameter(nn::Parameter(self, trained)); });
  bind_tensor_operators(tensor);
}

}  // namespace rush::python
