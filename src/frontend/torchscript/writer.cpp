#include "frontend/torchscript/writer.h"

#include <unordered_map>

#include "base/budget.h"
#include "base/check.h"
#include "formats/torch_archive_writer.h"
#include "program/module/tree.h"
#include "program/source/source_writer.h"

namespace rush::archive {
namespace {

/// Declares the class of each object that the pickler meets, and gives it the object's state.
class ClassWriter final : public io::PickledClasses {
 public:
  explicit ClassWriter(const SavedModel& model) : model_(model) {}

  scripting::SourceWriter& source() { return source_; }

  Description describe(const Value& object) override {
    const auto [saved, class_name] = declare(object, "");
    const ir::Instance& instance = ir::Instance::of(saved);
    const ir::Class& cls = *instance.cls();
    if (const ir::Function* get_state = cls.find_method("__getstate__")) {
      return {class_name, model_.invoke(*get_state, {saved}), resolved(get_state->signature().result, cls)};
    }
    const Dict attributes;
    Type types = {Type::Kind::Tuple};
    for (size_t slot = 0; slot < instance.slots().size(); ++slot) {
      attributes.set(cls.fields()[slot].name, instance.slots()[slot]);
      types.arguments.push_back(resolved(cls.fields()[slot].type, cls));
    }
    if (scripting::lacks_training_flag(cls)) attributes.set("training", false);
    return {class_name, attributes, std::move(types)};
  }

  std::string annotation(const Type& type) override { return source_.annotation(type, library_of(type)); }

 private:
  struct Declared {
    Value instance;
    std::string class_name;
  };

  Declared declare(const Value& object, const std::string& path) {
    if (const auto known = declared_.find(object.identity()); known != declared_.end()) return known->second;
    check<UnsupportedError>(++depth_ < limits().nesting, "a module contains itself");
    const Value saved = model_.instance_for(object, path);
    const ir::Instance& instance = ir::Instance::of(saved);
    const ir::Class& cls = *instance.cls();
    std::vector<std::string> field_types(cls.fields().size());
    for (size_t slot = 0; slot < field_types.size(); ++slot) {
      const ir::Field& field = cls.fields()[slot];
      const Value& held = instance.slots()[slot];
      if (!cls.is_module || !held.is_object() || is_native(held)) continue;
      const std::string name = declare(held, nn::join_path(path, field.name)).class_name;
      if (field.type.kind == Type::Kind::Class || field.type.kind == Type::Kind::Any) field_types[slot] = name;
    }
    --depth_;
    kept_.push_back(object);
    return declared_[object.identity()] = {saved, source_.class_name(cls, std::move(field_types))};
  }

  static bool is_native(const Value& object) {
    return object.object()->class_name().starts_with("__torch__.torch.classes.");
  }

  /// Remembers which library the names in a type belong to, for when the pickler asks how to spell it.
  const Type& resolved(const Type& type, const ir::Class& cls) {
    if (type.names) libraries_.emplace(type.names.get(), cls.library);
    for (const Type& part : type.arguments) resolved(part, cls);
    return type;
  }

  scripting::Library* library_of(const Type& type) const {
    if (const auto known = libraries_.find(type.names.get()); known != libraries_.end()) return known->second;
    for (const Type& part : type.arguments) {
      if (scripting::Library* library = library_of(part)) return library;
    }
    return nullptr;
  }

  const SavedModel& model_;
  scripting::SourceWriter source_;
  std::unordered_map<const void*, Declared> declared_;
  std::unordered_map<const TupleNames*, scripting::Library*> libraries_;
  std::vector<Value> kept_;  // So that nothing else takes the address of an object in `declared_`.
  int depth_ = 0;
};

}  // namespace

void write_torchscript(const std::string& path, const SavedModel& model) {
  ClassWriter classes(model);
  const io::Pickle data = io::pickle(model.root, &classes);

  // The code adds constants, and an object among the constants adds code.
  std::map<std::string, std::string> code;
  io::Pickle constants;
  for (bool more = true; more;) {
    more = false;
    for (const auto& [file, text] : classes.source().finish()) {
      code[file] += text;
      more = true;
    }
    if (more) constants = io::pickle(Tuple(classes.source().constants()), &classes);
  }

  io::TorchArchiveWriter archive(path);
  archive.add("data", data);
  archive.add("constants", constants);
  for (const auto& [file, text] : code) archive.add("code/" + file, text);
  for (const auto& [name, contents] : model.extra_files) {
    check(!name.empty() && !name.ends_with('/'), "an extra file can't be called '{}'", name);
    archive.add("extra/" + name, contents);
  }
  if (model.example_inputs) {
    archive.add("traced_inputs.pkl", io::pickle(Dict{{"forward", List(*model.example_inputs)}}).bytes);
  }
  archive.commit(classes.source().version());
}

}  // namespace rush::archive
