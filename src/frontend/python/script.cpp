#include "rushlight/jit/script.h"

#include <algorithm>
#include <fstream>
#include <sstream>

#include "core/binding.h"
#include "core/format.h"
#include "core/value_types.h"
#include "engine/engine.h"
#include "frontend/python/compile.h"
#include "frontend/python/schemas.h"
#include "frontend/python/source_host.h"
#include "frontend/python/sources.h"
#include "frontend/python/type_rules.h"
#include "program/ir/weights.h"
#include "program/module/access.h"

namespace rush::scripting {
namespace {

/// A model that is compiled from source, and all that it takes to compile it again.
class Script final : public ir::Retyper {
 public:
  Script(std::shared_ptr<Host> host, const Entity& subject, std::span<const std::string> custom_schemas)
      : host_(std::move(host)), sources_(*host_), schemas_(*host_, custom_schemas), root_(as_module(subject)) {}

  std::shared_ptr<ir::Instance> compile(const staged::Examples& examples, const staged::Overrides& overrides) {
    // Compiling again may change the class of any module in the tree.
    const auto known = instances_.find(&root_);
    std::optional<nn::Edit> edit;
    if (const auto tree = known != instances_.end() ? known->second.lock() : nullptr)
      edit.emplace(*tree, nn::Reach::Tree);
    staged::Compiled compiled = staged::compile(sources_, schemas_, root_, examples, overrides);
    Library& library = libraries_.emplace_back([files = std::move(compiled.files)](const std::string& file) {
      const auto found = files.find(file);
      return found == files.end() ? std::nullopt : std::optional(found->second);
    });
    library.set_constants(compiled.constants);
    library.set_origins(std::move(compiled.origins));
    library.set_links(std::move(compiled.links));
    archive::hold_weights(List(compiled.constants));
    compiled_ = std::move(compiled);
    examples_ = examples;
    overrides_ = overrides;
    std::shared_ptr<ir::Instance> root = instantiate(root_, library);
    if (root) archive::hold_weights(std::shared_ptr<Object>(root));
    return root;
  }

  void before_assigning(ir::Instance& self, const std::string& name, const Value& value) override {
    const Entity* entity = entity_of(self);
    if (entity == nullptr) return;
    const std::vector<staged::Attribute>& attributes = compiled_.instances.at(entity).attributes;
    const auto attribute = std::ranges::find(attributes, name, &staged::Attribute::name);
    if (attribute == attributes.end()) return;
    const bool is_inferred = attribute->basis == staged::Attribute::Basis::Inferred &&
                             (value.is_none() || attribute->type.kind == Type::Kind::None);
    if (!is_inferred && !(attribute->declared && is_instance(value, *attribute->declared))) return;
    staged::Overrides overrides = overrides_;
    overrides[{entity, name}] = sources_.keep({.kind = Entity::Kind::Data, .value = value});
    compile(examples_, overrides);
  }

  void before_calling(ir::Instance& self, std::string_view method, const Arguments& arguments) override {
    if (compiled_.open_methods.empty()) return;
    const Entity* entity = entity_of(self);
    const staged::AttributeKey key{entity != nullptr ? entity->items[0] : nullptr, method};
    if (!compiled_.open_methods.contains(key)) return;
    const Signature& signature = method_named(self, method).signature();
    const Values values = bind_arguments(signature, arguments);
    const Dict named;
    bool fits = examples_.contains(key);
    for (size_t i = 0; i < values.size(); ++i) {
      named.set(signature.parameters[i].name, values[i]);
      fits = fits && (is_instance(values[i], signature.parameters[i].type) ||
                      same_type(type_of(values[i]), type_of(examples_.at(key).at(signature.parameters[i].name))));
    }
    if (fits) return;
    staged::Examples examples = examples_;
    examples.insert_or_assign(key, named);
    compile(examples, overrides_);
  }

  Value call_ignored(std::span<const Value> arguments) {
    const auto [function, is_method] = compiled_.ignored.at(arguments[0].to_int());
    const Entity* self = is_method ? entity_of(ir::Instance::of(arguments[1])) : nullptr;
    return host_->call(*function, self, arguments.subspan(self != nullptr ? 2 : 1));
  }

 private:
  /// A function becomes the `forward` of a module with no attributes.
  const Entity& as_module(const Entity& subject) {
    if (subject.kind == Entity::Kind::Instance) return subject;
    const Entity* forward = sources_.keep({.kind = Entity::Kind::StaticMethod, .items = {&subject}});
    function_class_ = {.kind = Entity::Kind::ModuleClass,
                       .name = "__torch__.Function",
                       .items = {&function_class_},
                       .members = {{"forward", forward}}};
    return *sources_.keep({.kind = Entity::Kind::Instance,
                           .items = {&function_class_},
                           .members = {{"training", sources_.keep({.kind = Entity::Kind::Data, .value = true})}}});
  }

  /// Null for a clone, which keeps the types that it was made with.
  const Entity* entity_of(const ir::Instance& instance) const {
    const auto found =
        std::ranges::find_if(instances_, [&](const auto& entry) { return entry.second.lock().get() == &instance; });
    return found == instances_.end() ? nullptr : found->first;
  }

  /// Makes the instance, or gives the one that there is its new class. Null if it has been replaced since.
  std::shared_ptr<ir::Instance> instantiate(const Entity& entity, Library& library) {
    const staged::Compiled::Instance& typed = compiled_.instances.at(&entity);
    const std::shared_ptr<const ir::Class> cls = library.class_named(typed.class_name);
    const auto [entry, is_new] = instances_.try_emplace(&entity);
    std::shared_ptr<ir::Instance> instance = is_new ? std::make_shared<ir::Instance>(cls) : entry->second.lock();
    if (!instance || (!is_new && instance->cls() == cls)) return instance;
    entry->second = instance;
    const std::shared_ptr<const ir::Class> before = instance->cls();
    instance->set_class(cls);
    for (const staged::Attribute& attribute : typed.attributes) {
      if (!attribute.is_field()) continue;
      const Entity& held = *attribute.entity;
      const Value value = held.kind == Entity::Kind::Data ? attribute.value : value_of(held, library);
      if (is_new || !before->find_field(attribute.name())) instance->set(instance->slot_of(attribute.name()), value);
    }
    return instance;
  }

  Value value_of(const Entity& held, Library& library) {
    if (held.kind == Entity::Kind::Instance) return std::shared_ptr<Object>(instantiate(held, library));
    if (held.kind == Entity::Kind::LoadedModule) return std::shared_ptr<Object>(adopt(ir::Instance::of(held.value)));
    if (held.kind != Entity::Kind::Collection) return held.value;
    std::vector<Value> items(held.items.size());
    std::ranges::transform(held.items, items.begin(), [&](const Entity* item) { return value_of(*item, library); });
    if (held.name != "dict") return held.name == "list" ? Value(List(std::move(items))) : Tuple(std::move(items));
    const Dict dict;
    for (size_t i = 0; i < items.size(); ++i) dict.set(held.value[static_cast<int64_t>(i)], items[i]);
    return dict;
  }

  /// A loaded module as part of this model, so that plans run through it. The host's own, which has the same tensors,
  /// keeps the code alive.
  std::shared_ptr<ir::Instance> adopt(const ir::Instance& loaded) {
    if (std::shared_ptr<ir::Instance> known = adopted_[&loaded].lock()) return known;
    const auto module = std::make_shared<ir::Instance>(loaded);
    module->executor = nullptr;
    for (size_t slot = 0; slot < loaded.slots().size(); ++slot) {
      const ir::Instance* child = ir::Instance::find(loaded.slots()[slot]);
      if (child != nullptr && child->is_module()) module->set(slot, std::shared_ptr<Object>(adopt(*child)));
    }
    adopted_[&loaded] = module;
    return module;
  }

  std::shared_ptr<Host> host_;
  staged::Sources sources_;
  staged::Schemas schemas_;
  Entity function_class_;
  const Entity& root_;
  staged::Examples examples_;
  staged::Overrides overrides_;
  staged::Compiled compiled_;
  std::deque<Library> libraries_;  // Clones and plans may still use the earlier ones.
  std::map<const Entity*, std::weak_ptr<ir::Instance>> instances_;
  std::map<const ir::Instance*, std::weak_ptr<ir::Instance>> adopted_;
};

ScriptModule script_text(std::string source, std::string file, const Dict& attributes, const LoadOptions& options) {
  const auto host = std::make_shared<SourceHost>(std::move(source), std::move(file), attributes);
  return script(host, host->module(), options);
}

}  // namespace

ScriptModule script(std::shared_ptr<Host> host, const Entity& subject, const LoadOptions& options) {
  std::vector<std::string> schemas(options.operators.size());
  std::ranges::transform(options.operators, schemas.begin(), &CustomOperator::schema);
  const auto source = std::make_shared<Script>(std::move(host), subject, schemas);
  LoadOptions extended = options;
  extended.operators.push_back({"python::call(int function, ...) -> Any", [source](std::span<const Value> arguments) {
                                  return source->call_ignored(arguments);
                                }});
  const ScriptModule module = Engine::make_module(
      [&](const archive::Invoke&) {
        return archive::ModelFile{.code = source,
                                  .root = source->compile({}, {}),
                                  .example_inputs = [](const std::string&) { return std::nullopt; }};
      },
      extended);
  module.as<ir::Instance>()->executor->retyper = source;
  return module;
}

}  // namespace rush::scripting

namespace rush {

ScriptModule script(const std::string& source, const Dict& attributes, const LoadOptions& options) {
  return scripting::script_text(source, "<source>", attributes, options);
}

ScriptModule script_file(const std::string& path, const Dict& attributes, const LoadOptions& options) {
  std::ifstream file(path, std::ios::binary);
  std::ostringstream text;
  check<FileError>(static_cast<bool>(text << file.rdbuf()), "{} is missing, empty or can't be read", path);
  return scripting::script_text(text.str(), path, attributes, options);
}

}  // namespace rush
