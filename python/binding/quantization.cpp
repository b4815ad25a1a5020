#include "binding/classes.h"
#include "binding/from_python.h"
#include "binding/module.h"
#include "rushlight/quantize/quantize.h"

namespace rush::python {
namespace {

/// Each call is a pair of a tuple and a dict.
std::vector<Arguments> calls_from(const nb::list& calls, const Module& module, const std::string& method) {
  const std::optional<ScriptModule> model = ScriptModule::of(module.ref);
  std::vector<Arguments> converted;
  for (const nb::handle call : calls) {
    const auto args = nb::borrow<nb::args>(call[0]);
    const auto kwargs = nb::borrow<nb::kwargs>(call[1]);
    converted.push_back(model ? from_python(args, kwargs, model->method(method).signature())
                              : any_from_python(args, kwargs));
  }
  return converted;
}

nb::tuple fields_of(const QuantizationReport& report) {
  const auto optional = [](std::optional<double> x) -> nb::object { return x ? nb::cast(*x) : nb::none(); };
  nb::list outputs, layers;
  for (const auto& [name, error, largest] : report.outputs)
    outputs.append(nb::make_tuple(to_str(name), error, largest));
  for (const auto& [name, format, bytes, error] : report.layers)
    layers.append(nb::make_tuple(to_str(name), to_str(format), bytes, optional(error)));
  return nb::make_tuple(report.bytes_before, report.bytes_after, optional(report.seconds_before),
                        optional(report.seconds_after), outputs, layers);
}

}  // namespace

void bind_quantization(nb::module_& extension) {
  extension.def("quantize",
                [](const Module& module, const nb::str& scheme, const nb::list& calibration, const nb::list& samples,
                   const nb::list& skip, const nb::tuple& budget, const nb::str& method, bool reports) -> nb::object {
                  QuantizeOptions options{.method = from_str(method)};
                  options.calibration = calls_from(calibration, module, options.method);
                  options.samples = calls_from(samples, module, options.method);
                  for (const nb::handle pattern : skip) options.skip.push_back(from_str(nb::cast<nb::str>(pattern)));
                  if (!budget.empty()) options.max_error = nb::cast<double>(budget[0]);
                  const std::string name = from_str(scheme);
                  if (!reports) return wrap_module(without_gil([&] { return quantize(module.ref, name, options); }));
                  const Quantized result = without_gil([&] { return quantize_with_report(module.ref, name, options); });
                  return nb::make_tuple(wrap_module(result.model), fields_of(result.report));
                });
}

}  // namespace rush::python
