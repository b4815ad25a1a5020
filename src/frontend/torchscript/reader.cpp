#include "frontend/torchscript/reader.h"

#include <algorithm>
#include <charconv>
#include <cstdlib>

#include "core/storage.h"
#include "program/ir/weights.h"
#include "program/source/constants.h"
#include "program/source/library.h"
#include "program/source/types.h"

namespace rush::archive {
namespace {

int64_t format_version(const io::TorchArchive& archive) {
  const Bytes record = archive.read(archive.has(".data/version") ? ".data/version" : "version");
  const std::string_view text = record.view();
  int64_t version = 0;
  std::from_chars(text.data(), text.data() + text.size(), version);
  check<FileError>(version > 0, "its version record is damaged");
  check<UnsupportedError>(version <= scripting::Library::kLatestVersion,
                          "it has version {} of TorchScript's format, and the latest known is {}", version,
                          scripting::Library::kLatestVersion);
  return version;
}

/// Builds a pickle's objects from the archive's classes.
class ObjectMaker final : public io::PickleClasses {
 public:
  /// With no `invoke`, objects that have a `__setstate__` are refused.
  ObjectMaker(scripting::Library& library, const Invoke* invoke) : library_(library), invoke_(invoke) {}

  Value make_object(const std::string& class_name) override {
    return std::shared_ptr<Object>(std::make_shared<ir::Instance>(library_.class_named(class_name)));
  }

  void set_state(const Value& object, const Value& state) override {
    ir::Instance& instance = ir::Instance::of(object);
    const ir::Class& cls = *instance.cls();
    if (const ir::Function* restore = cls.find_method("__setstate__")) {
      const std::vector<Parameter>& parameters = restore->signature().parameters;
      check<FileError>(parameters.size() == 1, "{} must take one argument", restore->qualified_name());
      check<UnsupportedError>(invoke_ != nullptr, "an example input needs {} run", restore->qualified_name());
      (*invoke_)(*restore, {object, scripting::as_declared(state, parameters[0].type)});
      return;
    }
    for (size_t slot = 0; slot < cls.fields().size(); ++slot) {
      const ir::Field& field = cls.fields()[slot];
      const Value* value = state.dict().find(field.name);
      check<FileError>(value != nullptr, "the attribute '{}' of {} was not saved", field.name, cls.name);
      instance.set(slot, scripting::as_declared(*value, field.type));
    }
  }

  Value enum_member(const std::string& enum_name, const Value& value) override {
    for (const Value& member : scripting::enum_members(library_, library_.definition(enum_name))) {
      if (equal(member[1], value)) return member;
    }
    fail<FileError>("no member of {} has {} for its value", enum_name, describe(value));
  }

 private:
  scripting::Library& library_;
  const Invoke* invoke_;
};

/// PyTorch keeps the shapes of traced inputs but not their elements.
class ZeroStorages final : public io::PickleStorages {
 public:
  Tensor storage(const std::string& /*key*/, DType dtype, int64_t count) override {
    // calloc touches no page of a large block, so a size that a file makes up costs nothing.
    const int64_t size = checked_mul(count, size_of(dtype));
    void* zeros = size < 0 ? nullptr : std::calloc(std::max<int64_t>(size, 1), 1);
    check<FileError>(zeros != nullptr, "an example input of {} bytes can't be allocated", size);
    auto* data = static_cast<std::byte*>(zeros);
    return {std::make_shared<Storage>(data, size, std::shared_ptr<void>(zeros, std::free)),
            TensorType::contiguous(dtype, {count})};
  }
};

}  // namespace

ModelFile read_torchscript(const std::shared_ptr<const io::TorchArchive>& archive, const Invoke& invoke) {
  const auto read_source = [archive](const std::string& file) -> std::optional<std::string> {
    if (!archive->has("code/" + file)) return std::nullopt;
    return std::string(archive->read("code/" + file).view());
  };
  const auto library = std::make_shared<scripting::Library>(read_source, format_version(*archive));
  ObjectMaker objects(*library, &invoke);

  const Value constants = archive->unpickle("constants", &objects);
  library->set_constants(constants.items());
  hold_weights(constants);
  const Value root = archive->unpickle("data", &objects);
  check<FileError>(root.is_object(), "it holds {} in place of a module", describe(root));
  hold_weights(root);

  ModelFile model = {.code = library,
                     .root = ir::Instance::of(root).handle(),
                     .constants = constants.items(),
                     .extra_files = archive->read_all("extra/")};
  model.example_inputs = [archive, library](const std::string& method) -> std::optional<std::vector<Value>> {
    if (!archive->has("traced_inputs.pkl")) return std::nullopt;
    ObjectMaker plain_objects(*library, nullptr);
    ZeroStorages storages;
    const Bytes pickle = archive->read("traced_inputs.pkl");
    io::Cursor cursor(pickle.view(), "traced_inputs.pkl");
    const Value by_method = io::unpickle(cursor, &storages, &plain_objects);
    const Value* inputs = by_method.dict().find(method);
    return inputs == nullptr ? std::nullopt : std::optional(inputs->items());
  };
  return model;
}

}  // namespace rush::archive
