#include "binding/classes.h"
#include "binding/from_python.h"
#include "binding/module.h"
#include "binding/subscripts.h"
#include "binding/to_python.h"
#include "rushlight/jit/trace.h"

namespace rush::python {
namespace {

using namespace nb::literals;

Value run_traced(nb::handle function, const Arguments& arguments) {
  const WithGil gil;
  try {
    return call_python(function, arguments);
  } catch (const nb::python_error& error) {
    if (!tracing::is_in_another_mode() || !error.matches(PyExc_Exception)) throw;
    throw Error(from_str(nb::str("{}: {}").format(error.type().attr("__name__"), error.value())));
  }
}

nb::object trace_function(const nb::callable& function, nb::handle module, nb::handle names, const nb::args& args,
                          const nb::kwargs& kwargs, int threads) {
  const Traceable traceable{
      [held = Held(function)](const Arguments& arguments) { return run_traced(*held, arguments); },
      module.is_none() ? nn::Ref<>() : nb::cast<const Module&>(module).ref,
      nn::Unbox<std::vector<std::string>>::from(from_python(names))};
  const Arguments example = from_python(args, kwargs, {});
  return wrap_module(without_gil([&] { return trace_call(traceable, example, {.threads = threads}); }));
}

/// The integers, the scale and the zero point, with no operator call. None for a tensor that isn't quantized.
nb::object quantized_parts(const Tensor& x) {
  if (!is_quantized(x.dtype())) return nb::none();
  const Quantization& grid = *x.type().quantization;
  if (grid.axis) throw UnsupportedError("a trace can't hand PyTorch a tensor that has a scale for each channel");
  const DType stored = x.dtype() == DType::QUInt8  ? DType::UInt8
                       : x.dtype() == DType::QInt8 ? DType::Int8
                                                   : DType::Int32;
  return to_python(
      Tuple{Tensor(x.storage(), {stored, x.sizes(), x.strides()}, x.offset()), grid.scales[0], grid.zero_points[0]});
}

}  // namespace

void bind_tracing(nb::module_& extension) {
  extension
      .def(
          "trace",
          [](const nb::callable& function, nb::handle module, nb::handle names, const nb::tuple& args,
             const nb::dict& kwargs, int threads) {
            return trace_function(function, module, names, nb::borrow<nb::args>(args), nb::borrow<nb::kwargs>(kwargs),
                                  threads);
          },
          "function"_a, "module"_a.none(), "names"_a, "args"_a, "kwargs"_a, "threads"_a)
      .def("is_tracing", tracing::is_active)
      .def("clone_as_recorded",
           [](const Module& module) {
             return wrap_module(without_gil([&] { return tracing::clone_as_recorded(module.ref); }));
           })
      .def("untraced_copy",
           [](nb::handle array) { return to_python(tracing::unheard_copy(from_python(array).tensor())); })
      .def("untraced_twin", [](const Tensor& x) { return to_python(tracing::unheard_twin(x)); })
      .def("quantized_parts", quantized_parts)
      .def("start_again", tracing::start_again)
      .def("set_member", [](const Module& module, const nb::str& name,
                            nb::handle value) { module.ref->set_attr(from_str(name), from_python(value)); })
      .def("symbol",
           [](const nb::str& name, const nb::args& args) {
             return to_python(tracing::symbol(from_str(name), from_python(args, nb::kwargs(), {})));
           })
      .def("value_of",
           [](nb::handle symbol, bool guard, const nb::str& why) {
             return to_python(tracing::value_of(from_python(symbol), guard, from_str(why)));
           })
      .def(
          "get_item",
          [](const Tensor& x, nb::handle subscript) {
            return to_python(tracing::get_item(x, to_symbolic_indices(subscript)));
          },
          "x"_a, "subscript"_a.none())
      .def(
          "set_item",
          [](const Tensor& x, nb::handle subscript, nb::handle value) {
            tracing::set_item(x, to_symbolic_indices(subscript), from_python(value));
          },
          "x"_a, "subscript"_a.none(), "value"_a)
      .def("enter_module",
           [](const Module& module, nb::handle arguments) { tracing::enter(module.ref, from_python(arguments)); })
      .def("leave_module", [](nb::handle result) { tracing::leave(from_python(result)); });
}

}  // namespace rush::python
