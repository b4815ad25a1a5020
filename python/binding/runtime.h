#pragma once

#include <nanobind/nanobind.h>

#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "binding/gil.h"

namespace nb = nanobind;

namespace rush::python {

/// What the extension uses from Python modules. It is looked up once and never freed, since it may be needed during
/// the interpreter's shutdown.
struct Imports {
  nb::object numpy = nb::module_::import_("numpy");
  nb::object ndarray = numpy.attr("ndarray");
  nb::object numpy_scalar = numpy.attr("generic");
  nb::object enumeration = nb::module_::import_("enum").attr("Enum");
  nb::object mapping = nb::module_::import_("collections.abc").attr("Mapping");
  nb::object errors = nb::module_::import_("rushlight._errors");
  nb::object records = nb::module_::import_("rushlight._records");
};

const Imports& imports();

/// Model code holds strings as bytes. Those that aren't UTF-8 cross as lone surrogates, and so come back unchanged.
nb::str to_str(std::string_view text);
std::string from_str(nb::handle text);

/// Raises the class of that name in `rushlight._errors`.
[[noreturn]] void raise_error(const char* kind, std::string_view message);
/// Makes each C++ error of the library arrive as the Python error of the same name.
void translate_errors();
/// For a `catch` in a slot of a type: sets Python's error as a bound function would have, and returns null.
PyObject* raise_current_exception();

/// A reference to a Python object that any thread may copy and drop.
class Held {
 public:
  explicit Held(nb::handle object);
  nb::handle operator*() const { return object_.get(); }

 private:
  std::shared_ptr<PyObject> object_;
};

/// The bytes of a path, or of a file's contents.
inline std::string from_bytes(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

/// A string, bytes or an `os.PathLike`.
inline std::string from_path(nb::handle path) {
  return from_bytes(nb::cast<nb::bytes>(nb::module_::import_("os").attr("fsencode")(path)));
}

}  // namespace rush::python
