#include "binding/runtime.h"

#include "rushlight/base/error.h"
#include "rushlight/ops/indexing.h"
#include "rushlight/tensordict/tensordict.h"

namespace rush::python {
namespace {

nb::str decode(std::string_view text, const char* on_error) {
  PyObject* decoded = PyUnicode_DecodeUTF8(text.data(), text.size(), on_error);
  if (decoded == nullptr) throw nb::python_error();
  return nb::steal<nb::str>(decoded);
}

/// A message may quote a damaged file, and has to stay printable.
void set_error(const char* kind, std::string_view message) {
  PyErr_SetObject(imports().errors.attr(kind).ptr(), decode(message, "backslashreplace").ptr());
}

}  // namespace

const Imports& imports() {
  static const Imports* const kImports = new Imports();
  return *kImports;
}

Held::Held(nb::handle object)
    : object_(object.inc_ref().ptr(), [](PyObject* dying) {
        const WithGil gil;
        Py_DECREF(dying);
      }) {}

nb::str to_str(std::string_view text) { return decode(text, "surrogateescape"); }

std::string from_str(nb::handle text) {
  Py_ssize_t size = 0;
  if (const char* data = PyUnicode_AsUTF8AndSize(text.ptr(), &size)) return {data, static_cast<size_t>(size)};
  PyErr_Clear();
  const auto encoded = nb::steal<nb::bytes>(PyUnicode_AsEncodedString(text.ptr(), "utf-8", "surrogateescape"));
  if (!encoded.is_valid()) throw Error(std::string(nb::str(nb::python_error().value()).c_str()));
  return {encoded.c_str(), encoded.size()};
}

void raise_error(const char* kind, std::string_view message) {
  set_error(kind, message);
  throw nb::python_error();
}

PyObject* raise_current_exception() {
  sleep_if_abandoned();
  // Only a bound function's exceptions pass through the translators.
  const nb::object rethrow = nb::cpp_function([thrown = std::current_exception()] { std::rethrow_exception(thrown); });
  return PyObject_CallNoArgs(rethrow.ptr());
}

void translate_errors() {
  nb::register_exception_translator([](const std::exception_ptr& thrown, void*) {
    sleep_if_abandoned();  // The end of a thread arrives here as an exception.
    try {
      std::rethrow_exception(thrown);
    } catch (const FileError& error) {
      set_error("FileError", error.what());
    } catch (const UnsupportedError& error) {
      set_error("UnsupportedError", error.what());
    } catch (const ModelError& error) {
      set_error("ModelError", error.what());
    } catch (const MissingKeyError& error) {
      set_error("MissingKeyError", error.what());
    } catch (const IndexingError& error) {
      set_error("IndexingError", error.what());
    } catch (const Error& error) {
      set_error("Error", error.what());
    }
  });
}

}  // namespace rush::python
