#include "binding/classes.h"
#include "binding/from_python.h"
#include "binding/module.h"
#include "binding/tensor.h"
#include "binding/to_python.h"
#include "rushlight/base/error.h"
#include "rushlight/base/settings.h"
#include "rushlight/base/version.h"
#include "rushlight/io/weights.h"
#include "rushlight/jit/devices.h"
#include "rushlight/ops/call.h"
#include "rushlight/ops/python_operator.h"
#include "rushlight/ops/random.h"

namespace rush::python {
namespace {

Limits limits_from(nb::handle by_name) {
  Limits limits;
  for (const auto [name, value] : nb::cast<nb::dict>(by_name)) limits.set(from_str(name), nb::cast<int64_t>(value));
  return limits;
}

/// Calls `read` with a path, which comes as bytes, or with a file's contents, which come as a contiguous memoryview.
auto read_source(nb::handle source, const auto& read) {
  if (!PyMemoryView_Check(source.ptr())) {
    return without_gil([&, path = from_bytes(nb::cast<nb::bytes>(source))] { return read(path); });
  }
  const Py_buffer* view = PyMemoryView_GET_BUFFER(source.ptr());
  const std::span contents(static_cast<const std::byte*>(view->buf), view->len);
  return without_gil([&] { return read(contents); });
}

/// `rushlight.load` has checked the types.
nb::object load_module(nb::handle source, const nb::kwargs& given) {
  const std::string dtype_name = from_str(given["default_dtype"]);
  const std::optional<DType> dtype = dtype_named(dtype_name);
  if (!dtype || !is_floating(*dtype)) {
    throw Error("default_dtype must be float16, bfloat16, float32 or float64, not " + dtype_name);
  }
  const LoadOptions options{
      .threads = nb::cast<int>(given["threads"]),
      .compile = nb::cast<bool>(given["compile"]),
      .winograd = nb::cast<bool>(given["winograd"]),
      .default_dtype = *dtype,
      .operators = custom_operators(nb::cast<nb::dict>(given["operators"])),
      .timeout = nb::cast<double>(given["timeout"]),
      .check_interrupt = check_signals,
      .max_memory = nb::cast<int64_t>(given["max_memory"]),
      .limits = limits_from(given["limits"]),
      .verify_checksums = nb::cast<bool>(given["verify_checksums"]),
      .realtime = nb::cast<bool>(given["realtime"]),
      .device = from_str(given["device"]),
      .tf32 = given["tf32"].is_none() ? std::nullopt : std::optional(nb::cast<bool>(given["tf32"])),
      .skip_padding = nb::cast<bool>(given["skip_padding"])};
  return wrap_module(read_source(source, [&](const auto& file) { return load(file, options); }));
}

nb::object read_weights(nb::handle source, const nb::dict& limits, bool verify_checksums) {
  const Limits bounds = limits_from(limits);
  return to_python(read_source(source, [&](const auto& file) { return load_weights(file, bounds, verify_checksums); }));
}

nb::object read_metadata(nb::handle source, const nb::dict& limits) {
  const Limits bounds = limits_from(limits);
  return to_python(read_source(source, [&](const auto& file) { return load_metadata(file, bounds); }));
}

void write_weights(const nb::bytes& path, nb::handle object, const nb::dict& metadata) {
  std::map<std::string, std::string> notes;
  for (const auto [name, note] : metadata) notes.emplace(from_str(name), from_str(note));
  without_gil(
      [&, file = from_bytes(path), weights = stored_from_python(object)] { save_weights(file, weights, notes); });
}

nb::object call_eagerly(const nb::str& name, const nb::args& args, const nb::kwargs& kwargs) {
  const Signature untyped{.name = from_str(name)};
  const Arguments arguments = from_python(args, kwargs, untyped);
  return to_python(without_gil([&] { return call_operator(untyped.name, arguments); }));
}

void bind_python_operator(nb::module_& extension) {
  nb::class_<PythonOperator>(extension, "PythonOperator")
      .def("__init__",
           [](PythonOperator* self, const nb::str& name, nb::handle schemas) {
             new (self) PythonOperator(from_str(name), nn::Unbox<std::vector<std::string>>::from(from_python(schemas)));
           })
      .def("__call__", [](const PythonOperator& self, const nb::args& args, const nb::kwargs& kwargs) {
        const Arguments arguments = from_python(args, kwargs, {});
        return to_python(without_gil([&] { return self(arguments); }));
      });
}

void bind_random_state(nb::module_& extension) {
  extension.def("random_state", random_state);
  extension.def("set_random_state", set_random_state);
  extension.def("with_random_state", [](uint64_t state, nb::handle function) {
    const OwnRandomState own(state);
    const nb::object result = call_with_gil(function, nb::tuple());
    return nb::make_tuple(result, state);
  });
}

}  // namespace
}  // namespace rush::python

NB_MODULE(_core, extension) {
  using namespace rush::python;
  // A model that a custom operator refers back to is never collected, which is no reason to alarm its user at exit.
  nb::set_leak_warnings(false);
  imports();
  translate_errors();
  watch_for_exit();
  rush::set_wait_wrapper(wait_without_gil);
  bind_tensor(extension);
  bind_autograd(extension);
  bind_module(extension);
  bind_tensordict(extension);
  bind_training(extension);
  bind_distributed(extension);
  bind_tracing(extension);
  bind_scripting(extension);
  bind_drawing(extension);
  bind_quantization(extension);
  bind_graphs(extension);
  extension.attr("version") = to_str(rush::version());
  extension.def("load", load_module);
  extension.def("load_weights", read_weights);
  extension.def("load_metadata", read_metadata);
  extension.def("save_weights", write_weights);
  extension.def("set_num_threads", rush::set_num_threads);
  extension.def("get_num_threads", rush::get_num_threads);
  rush::set_warning_handler([](std::string_view message) {
    const WithGil gil;
    nb::module_::import_("warnings").attr("warn")(to_str(message));
  });
  bind_python_operator(extension);
  bind_random_state(extension);
  extension.def("synchronize", [](const nb::str& name) {
    without_gil([device = rush::Device{from_str(name)}] { rush::synchronize(device); });
  });
  extension.def("call_operator", call_eagerly);
  extension.def("operator_schemas", [] { return to_python(rush::operator_schemas()); });
}
