#pragma once

#include <unordered_map>

#include "binding/runtime.h"

namespace rush::python {

/// Keeps one Python object for all the C++ handles of one thing, so that `is` means the same on both sides. `Handle`
/// has an `identity()`. The GIL guards the table.
template <typename Handle>
class Identities {
 public:
  /// Must follow the definition of the class.
  static void watch(nb::handle type) {
    auto* raw = reinterpret_cast<PyTypeObject*>(type.ptr());
    deallocate_ = std::exchange(raw->tp_dealloc, forget);
  }

  /// A null object if there is none, or only one that is being destroyed.
  static nb::object find(const void* identity) {
    const auto found = objects().find(identity);
    return found == objects().end() || Py_REFCNT(found->second) == 0 ? nb::object() : nb::borrow(found->second);
  }

  static nb::object wrap(const Handle& handle) {
    if (nb::object known = find(handle.identity()); known.is_valid()) return known;
    nb::object object = make(handle);
    adopt(object);
    return object;
  }

  /// Makes a new object. One that picks among subclasses may take its place.
  static nb::object make_plain(const Handle& handle) { return nb::cast(handle, nb::rv_policy::copy); }
  static inline nb::object (*make)(const Handle&) = make_plain;

  /// Enters an object that Python's constructor made.
  static void adopt(nb::handle object) { objects()[nb::inst_ptr<Handle>(object)->identity()] = object.ptr(); }

 private:
  /// Never freed, since objects die during the interpreter's shutdown.
  static std::unordered_map<const void*, PyObject*>& objects() {
    static auto* const kObjects = new std::unordered_map<const void*, PyObject*>();
    return *kObjects;
  }

  static void forget(PyObject* object) {
    if (nb::inst_ready(object)) {
      const auto found = objects().find(nb::inst_ptr<Handle>(object)->identity());
      if (found != objects().end() && found->second == object) objects().erase(found);
    }
    deallocate_(object);
  }

  static inline destructor deallocate_ = nullptr;
};

}  // namespace rush::python
