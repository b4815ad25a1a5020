#include "binding/parameters.h"

#include <unordered_set>

#include "binding/identities.h"
#include "rushlight/module/fields.h"

namespace rush::python {
namespace {

/// Never freed, since objects die during the interpreter's shutdown. The GIL guards it.
std::unordered_set<PyObject*>& marked_objects() {
  static auto* const kMarked = new std::unordered_set<PyObject*>();
  return *kMarked;
}

destructor deallocate_tensor = nullptr;

void unmark_and_deallocate(PyObject* object) {
  marked_objects().erase(object);
  deallocate_tensor(object);
}

}  // namespace

void watch_parameters(nb::handle type) {
  deallocate_tensor = std::exchange(reinterpret_cast<PyTypeObject*>(type.ptr())->tp_dealloc, unmark_and_deallocate);
}

nb::object wrap_parameter(const Tensor& parameter) {
  nb::object object = Identities<Tensor>::wrap(parameter);
  marked_objects().insert(object.ptr());
  return object;
}

bool is_parameter(nb::handle object) {
  if (!nb::isinstance<Tensor>(object)) return false;
  const Tensor& tensor = *nb::inst_ptr<Tensor>(object);
  const bool is_trained_weight = tensor.requires_grad() && nn::Parameter::backs(tensor);
  return tensor.is_leaf() && (is_trained_weight || marked_objects().contains(object.ptr()));
}

}  // namespace rush::python
