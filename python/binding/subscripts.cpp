#include "binding/subscripts.h"

#include "binding/arrays.h"
#include "binding/from_python.h"
#include "binding/to_python.h"
#include "rushlight/ops/call.h"
#include "rushlight/ops/functions.h"

namespace rush::python {
namespace {

/// Like a slice's bounds in Python, it saturates.
int64_t to_position(nb::handle object) {
  const Py_ssize_t position = PyNumber_AsSsize_t(object.ptr(), nullptr);
  if (position == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  return position;
}

Slice to_slice(nb::handle object) {
  const auto* slice = reinterpret_cast<PySliceObject*>(object.ptr());
  const auto bound = [](PyObject* given) {
    return given == Py_None ? std::nullopt : std::optional(to_position(given));
  };
  return {bound(slice->start), bound(slice->stop), bound(slice->step).value_or(1)};
}

bool is_sequence(nb::handle object) {
  return PyList_Check(object.ptr()) || PyTuple_Check(object.ptr()) || PyRange_Check(object.ptr());
}

Index to_index(nb::handle object) {
  PyObject* const raw = object.ptr();
  if (PyLong_CheckExact(raw)) return to_position(object);
  if (PySlice_Check(raw)) return to_slice(object);
  if (raw == Py_Ellipsis) return Ellipsis{};
  if (raw == Py_None) return NewAxis{};
  if (PyBool_Check(raw) || is_array(object) || nb::isinstance(object, imports().numpy_scalar)) return to_tensor(object);
  if (is_sequence(object)) {
    if (nb::len(object) == 0) return call_operator("aten::arange", Arguments::of(0)).tensor();
    const Tensor positions = to_tensor(object);
    return is_floating(positions.dtype()) && positions.numel() == 0 ? to(positions, DType::Int64) : positions;
  }
  if (PyIndex_Check(raw) != 0) return to_position(object);
  throw IndexingError("an index must be an int, a slice, an ellipsis, None, a list or an array, not of type " +
                      from_str(nb::inst_name(object)));
}

/// PyTorch reads a short list as a tuple if it holds anything but numbers.
bool stands_for_tuple(nb::handle subscript) {
  constexpr size_t kLongest = 31;
  if (!PyList_Check(subscript.ptr()) || nb::len(subscript) > kLongest) return false;
  for (const nb::handle item : subscript) {
    PyObject* const raw = item.ptr();
    if (is_sequence(item) || is_array(item) || PySlice_Check(raw) || raw == Py_Ellipsis || raw == Py_None) return true;
  }
  return false;
}

tracing::SymbolicIndex to_symbolic_index(nb::handle object) {
  if (nb::isinstance<ObjectHandle>(object)) return from_python(object).object();
  if (!PySlice_Check(object.ptr())) return to_index(object);
  const auto* slice = reinterpret_cast<PySliceObject*>(object.ptr());
  const auto part = [](nb::handle given) -> Value {
    const bool is_plain = !given.is_none() && !nb::isinstance<ObjectHandle>(given) && !nb::isinstance<Tensor>(given);
    return is_plain ? to_position(given) : from_python(given);
  };
  return tracing::SymbolicSlice{part(slice->start), part(slice->stop), part(slice->step)};
}

template <typename Item>
std::vector<Item> read_subscript(nb::handle subscript, Item (*read)(nb::handle)) {
  if (!PyTuple_Check(subscript.ptr()) && !stands_for_tuple(subscript)) return {read(subscript)};
  std::vector<Item> indices;
  for (const nb::handle item : subscript) indices.push_back(read(item));
  return indices;
}

}  // namespace

Indices to_indices(nb::handle subscript) { return read_subscript(subscript, to_index); }

std::vector<tracing::SymbolicIndex> to_symbolic_indices(nb::handle subscript) {
  return read_subscript(subscript, to_symbolic_index);
}

Tensor to_tensor(nb::handle object) {
  if (nb::isinstance<Tensor>(object)) return *nb::inst_ptr<Tensor>(object);
  if (is_array(object)) return wrap_array(object).tensor;
  return nb::cast<Tensor>(nb::module_::import_("rushlight._creation").attr("tensor")(object));
}

}  // namespace rush::python
