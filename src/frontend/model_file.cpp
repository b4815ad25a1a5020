#include "frontend/model_file.h"

#include <algorithm>

#include "base/input_stream.h"
#include "core/nested.h"
#include "engine/engine.h"
#include "formats/checkpoint.h"
#include "formats/file_kind.h"
#include "frontend/exported/program.h"
#include "frontend/torchscript/reader.h"

namespace rush::archive {
namespace {

constexpr std::string_view kWanted = "a model";

/// `read` gives what `torch.save` wrote. It explains a pickled nn.Module itself.
[[noreturn]] void refuse_checkpoint(FunctionRef<Value()> read) {
  std::string contents = "a checkpoint";
  try {
    const Value value = read();
    const auto holds_tensor = [](const Dict::Entry& entry) { return entry.second.is_tensor(); };
    const bool is_state_dict = value.is_dict() && std::ranges::all_of(value.dict().entries(), holds_tensor);
    int64_t count = 0;
    for_each_tensor(value, [&](const Tensor&) { ++count; });
    contents = fmt::format("{} ({} tensor{})", is_state_dict ? "a state dict" : contents, count, count == 1 ? "" : "s");
  } catch (const UnsupportedError&) {
    contents += " with Python objects in it";
  }
  fail<FileError>(
      "it holds {}, not a model. Read it with load_weights(), or make a model file of it and its Python class: "
      "rushlight export my_model.py:MyModel --weights FILE --random 1x3x224x224 -o model.pt",
      contents);
}

}  // namespace

ModelFile read_model(const Bytes& file, const Invoke& invoke, Reading how) {
  const io::FileKind kind = io::kind_of(file.view());
  if (kind == io::FileKind::LegacyCheckpoint) refuse_checkpoint([&] { return io::read_legacy_checkpoint(file); });
  if (kind != io::FileKind::Zip) io::refuse_file(file.view(), kWanted);

  const auto archive = std::make_shared<const io::TorchArchive>(file, kWanted);
  if (how.verify_checksums) archive->verify();
  if (how.touch_pages) touch_pages(file);
  if (archive->has("archive_format")) return exported::read_program(archive);
  check<UnsupportedError>(!archive->has("serialized_exported_program.json"),
                          "it has the layout that torch.export.save had before PyTorch 2.8. Export the model again "
                          "with 2.8 or later");
  check<UnsupportedError>(!archive->has("model.json"),
                          "it has the model.json layout that TorchScript had until 2019. Load it in PyTorch 1.4 to "
                          "1.13, and save it again with torch.jit.save");
  if (!archive->has("constants.pkl") && archive->list("code/").empty()) {
    refuse_checkpoint([&] { return io::read_checkpoint(*archive); });
  }
  return read_torchscript(archive, invoke);
}

ScriptModule load_model(const std::string& name, FunctionRef<Bytes()> open, const LoadOptions& options) {
  // It is opened first, as `max_memory` doesn't count the file.
  std::optional<Bytes> file;
  io::reading_file(name, [&] { file = open(); });
  const Reading how{.verify_checksums = options.verify_checksums, .touch_pages = options.realtime};
  const auto read = [&](const Invoke& invoke) {
    ModelFile model;
    io::reading_file(name, [&] { model = read_model(*file, invoke, how); });
    return model;
  };
  return Engine::make_module(read, options);
}

}  // namespace rush::archive

namespace rush {

ScriptModule load(const std::string& path, const LoadOptions& options) {
  return archive::load_model(path, [&] { return map_file(path); }, options);
}

ScriptModule load(std::span<const std::byte> contents, const LoadOptions& options) {
  return archive::load_model(kBytesName, [&] { return copy_bytes(contents); }, options);
}

ScriptModule load(std::istream& stream, const LoadOptions& options) {
  return archive::load_model(kStreamName, [&] { return read_to_end(stream); }, options);
}

}  // namespace rush
