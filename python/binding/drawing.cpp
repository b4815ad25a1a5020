#include "binding/classes.h"
#include "binding/from_python.h"
#include "binding/module.h"
#include "rushlight/draw/picture.h"

namespace rush::python {

void bind_drawing(nb::module_& extension) {
  using namespace nb::literals;
  using draw::Picture;
  const auto svg = [](const Picture& self) { return to_str(without_gil([&] { return self.svg(); })); };
  nb::class_<Picture>(extension, "Picture", nb::is_final(),
                      "How tensors flow through a model. A notebook shows it as SVG.")
      .def("dot", [](const Picture& self) { return to_str(self.dot()); })
      .def("svg", svg)
      .def("_repr_svg_", svg)
      .def(
          "save", [](const Picture& self, nb::handle path) { self.save(from_path(path)); }, "path"_a,
          "Writes a .dot or an .svg file.")
      .def(
          "save_for_tensorboard",
          [](const Picture& self, nb::handle folder) { self.save_for_tensorboard(from_path(folder)); }, "folder"_a);
  extension.def("draw", [](const Module& module, const nb::str& method, int stage, int depth, const nb::args& args,
                           const nb::kwargs& kwargs) {
    const std::optional<ScriptModule> model = ScriptModule::of(module.ref);
    if (!model) throw Error("a " + module.ref->type_name() + " runs as it is written. Trace it to draw it");
    draw::Options options{from_str(method), static_cast<draw::Stage>(stage), depth};
    if (args.size() + kwargs.size() > 0)
      options.example = from_python(args, kwargs, model->method(options.method).signature());
    return without_gil([&] { return Picture(*model, options); });
  });
}

}  // namespace rush::python
