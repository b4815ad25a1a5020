// What the backend of `torch.compile` needs.

#include "binding/classes.h"
#include "binding/from_python.h"
#include "binding/module.h"
#include "binding/tensor.h"
#include "binding/to_python.h"
#include "rushlight/jit/borrowing.h"
#include "rushlight/jit/graph_engine.h"

namespace rush::python {
namespace {

using namespace nb::literals;

void start_graph_engine(GraphEngine* self, int threads, bool winograd, nb::handle default_dtype,
                        const nb::dict& operators, const nb::str& device, nb::handle tf32) {
  new (self) GraphEngine({.threads = threads,
                          .winograd = winograd,
                          .default_dtype = to_dtype(default_dtype),
                          .operators = custom_operators(operators),
                          .check_interrupt = check_signals,
                          .device = from_str(device),
                          .tf32 = tf32.is_none() ? std::nullopt : std::optional(nb::cast<bool>(tf32))});
}

nb::list checksums_of(const nb::list& given, int threads) {
  std::vector<Tensor> tensors;
  for (const nb::handle tensor : given) tensors.push_back(nb::cast<const Tensor&>(tensor));
  nb::list sums;
  for (const uint64_t sum : without_gil([&] { return checksums(tensors, threads); })) sums.append(sum);
  return sums;
}

}  // namespace

void bind_graphs(nb::module_& extension) {
  nb::class_<GraphEngine>(extension, "GraphEngine", nb::is_final())
      .def("__init__", start_graph_engine, "threads"_a, "winograd"_a, "default_dtype"_a, "operators"_a, "device"_a,
           "tf32"_a.none())
      .def("add", [](GraphEngine& self, nb::handle graph) { return wrap_module(self.add(from_python(graph))); });
  extension.def("borrow_as_weight", [](const Tensor& tensor) { return to_python(borrow_as_weight(tensor)); })
      .def("mark_written", [](const Tensor& weight) { weight.mutable_bytes(); })
      .def("checksums", checksums_of);
}

}  // namespace rush::python
