// Shows the compiler what `rushlight._torch.gather` finds in a live program.

#include <optional>
#include <unordered_map>

#include "binding/classes.h"
#include "binding/from_python.h"
#include "binding/module.h"
#include "binding/to_python.h"
#include "rushlight/jit/script.h"
#include "rushlight/script/host.h"

namespace rush::python {
namespace {

using scripting::Entity;

class PythonHost final : public scripting::Host {
 public:
  explicit PythonHost(nb::handle gatherer) : gatherer_(gatherer) {}

  const Entity* entity_for(nb::handle object) {
    const auto [entry, is_new] = known_.try_emplace(object.ptr(), Known{Held(object)});
    Entity& entity = entry->second.entity;
    if (!is_new) return &entity;
    const nb::object found = (*gatherer_).attr("describe")(object);
    entity.kind = static_cast<Entity::Kind>(nb::cast<int>(found.attr("kind").attr("value")));
    entity.name = from_str(nb::object(found.attr("name")));
    entity.value = from_python(nb::object(found.attr("value")));
    if (const nb::object stand_in = found.attr("stand_in"); !stand_in.is_none())
      entry->second.stand_in.emplace(stand_in);
    entity.handle = entry->second.stand_in ? (**entry->second.stand_in).ptr() : object.ptr();
    for (const nb::handle item : found.attr("items")) entity.items.push_back(entity_for(item));
    for (const nb::handle member : found.attr("members")) {
      const nb::object annotation = member.attr("annotation");
      entity.members.push_back({from_str(nb::object(member.attr("name"))), entity_for(nb::object(member.attr("value"))),
                                static_cast<Entity::Member::Role>(nb::cast<int>(member.attr("role").attr("value"))),
                                annotation.is_none() ? nullptr : entity_for(annotation)});
    }
    return &entity;
  }

  const Entity* member(const Entity& owner, std::string_view name) override { return ask("member", &owner, name); }
  const Entity* global(const Entity& definition, std::string_view name) override {
    return ask("resolve", &definition, name);
  }
  const Entity* annotation(const Entity& definition, std::string_view name) override {
    return ask("annotation", &definition, name);
  }
  const Entity* default_value(const Entity& definition, std::string_view name) override {
    return ask("default", &definition, name);
  }
  const Entity* class_named(std::string_view name) override { return ask("class_named", nullptr, name); }

  std::vector<std::string> schemas(std::string_view name) override {
    const WithGil gil;
    std::vector<std::string> found;
    for (const nb::handle schema : (*gatherer_).attr("schemas")(to_str(std::string(name))))
      found.push_back(from_str(schema));
    return found;
  }

  Source source(const Entity& definition) override {
    const WithGil gil;
    const nb::object found = (*gatherer_).attr("source")(object_of(&definition));
    // The gatherer keeps the text, and Python its UTF-8.
    Py_ssize_t size = 0;
    const char* text = PyUnicode_AsUTF8AndSize(nb::object(found[0]).ptr(), &size);
    if (text == nullptr) throw nb::python_error();
    return {{text, static_cast<size_t>(size)},
            from_str(nb::object(found[1])),
            nb::cast<int>(found[2]),
            from_str(nb::object(found[3]))};
  }

  Value call(const Entity& function, const Entity* self, std::span<const Value> arguments) override {
    const WithGil gil;
    return from_python((*gatherer_)
                           .attr("call")(object_of(&function), object_of(self),
                                         to_python(List(std::vector(arguments.begin(), arguments.end())))));
  }

 private:
  struct Known {
    Held object;  ///< So that no other takes its address.
    Entity entity;
    std::optional<Held> stand_in;  ///< What the gatherer is to be asked about in its place.
  };

  static nb::handle object_of(const Entity* entity) {
    return entity != nullptr ? static_cast<PyObject*>(const_cast<void*>(entity->handle)) : Py_None;
  }

  /// The gatherer answers with a list of one object, or of none.
  const Entity* ask(const char* question, const Entity* subject, std::string_view name) {
    const auto [answer, is_new] = answers_.try_emplace({question, subject, std::string(name)});
    if (!is_new) return answer->second;
    const WithGil gil;
    const nb::object found = (*gatherer_).attr(question)(object_of(subject), to_str(std::string(name)));
    return answer->second = nb::len(found) == 0 ? nullptr : entity_for(nb::object(found[0]));
  }

  Held gatherer_;
  std::unordered_map<PyObject*, Known> known_;
  std::map<std::tuple<std::string_view, const Entity*, std::string>, const Entity*> answers_;
};

}  // namespace

void bind_scripting(nb::module_& extension) {
  extension.def("script", [](nb::handle gatherer, nb::handle subject, int threads, bool compile) {
    const auto host = std::make_shared<PythonHost>(gatherer);
    return wrap_module(scripting::script(host, *host->entity_for(subject),
                                         {.threads = threads, .compile = compile, .check_interrupt = check_signals}));
  });
}

}  // namespace rush::python
