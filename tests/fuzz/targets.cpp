#include "targets.h"

#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>

#include "base/budget.h"
#include "base/input_stream.h"
#include "engine/engine.h"
#include "formats/checkpoint.h"
#include "formats/csv.h"
#include "formats/file_kind.h"
#include "formats/npy.h"
#include "formats/safetensors.h"
#include "formats/zip_format.h"
#include "frontend/model_file.h"
#include "rushlight/rushlight.h"
#include "rushlight/vision/images.h"

namespace rush::fuzz {
namespace {

using io::pack;
using Records = std::map<std::string, std::string_view>;

constexpr int64_t kMemory = 16 << 20;

void attempt(FunctionRef<void()> work) {
  try {
    work();
  } catch (const Error&) {
    return;
  }
}

/// Several files in one input, each after a line "@@name". Mutating a zip would mostly break its directory.
Records split_records(std::string_view input) {
  Records records;
  for (size_t at = input.find("\n@@"); at != input.npos;) {
    const size_t body = input.find('\n', at + 1);
    if (body == input.npos) break;
    const size_t next = input.find("\n@@", body + 1);
    records.emplace(input.substr(at + 3, body - at - 3), input.substr(body + 1, next - body - 1));
    at = next;
  }
  return records;
}

/// With no checksums.
Bytes zipped(const Records& records) {
  std::string file;
  std::string directory;
  for (const auto& [record, contents] : records) {
    const std::string name = "model/" + record;
    const auto size = static_cast<uint32_t>(contents.size());
    const std::string fields =
        std::string(14, '\0') + pack(size, size, static_cast<uint16_t>(name.size()), uint16_t{0});
    directory.append(io::zip::kDirectoryEntry).append(2, '\0').append(fields).append(10, '\0');
    directory.append(pack(static_cast<uint32_t>(file.size()))).append(name);
    file.append(io::zip::kLocalHeader).append(fields).append(name).append(contents);
  }
  const auto count = static_cast<uint16_t>(records.size());
  const std::string end = pack(uint32_t{0}, count, count, static_cast<uint32_t>(directory.size()),
                               static_cast<uint32_t>(file.size()), uint16_t{0});
  return Bytes::copy_of(file.append(directory).append(io::zip::kDirectoryEnd).append(end));
}

/// Reads all that a value leads to, so that a tensor that reaches outside its memory is found.
void read_through(const Value& value) { std::ignore = repr(value); }

Value example_of(const Type& type) {
  if (type.kind == Type::Kind::Int || type.kind == Type::Kind::Float) return 2;
  if (type.kind == Type::Kind::Bool) return true;
  return Tensor::from<float>({0, 1, -2, 3.5, 4, 5}, {2, 3});
}

void call_methods(const ScriptModule& model) {
  std::ignore = model.missing_operators();
  for (const std::string& name : model.method_names()) {
    attempt([&] {
      const Method method = model.method(name);
      Arguments arguments(method.example_inputs().value_or(std::vector<Value>()));
      for (size_t i = arguments.values().size(); i < method.signature().parameters.size(); ++i) {
        arguments.add(example_of(method.signature().parameters[i].type));
      }
      read_through(method.call(arguments));
      read_through(method.call(arguments));
    });
  }
}

LoadOptions options_for(std::string_view input) {
  return {.threads = 1, .compile = input.size() % 4 != 0, .timeout = 0.2, .max_memory = kMemory};
}

void load_and_run(std::string_view input) {
  const Bytes file = zipped(split_records(input));
  const auto read = [&](const archive::Invoke& invoke) { return archive::read_model(file, invoke); };
  call_methods(Engine::make_module(read, options_for(input)));
}

void read_zip(std::string_view input) {
  const io::ZipReader zip(Bytes::copy_of(input));
  for (const io::ZipReader::Entry& entry : zip.entries()) attempt([&] { zip.read(entry); });
  attempt([&] { zip.verify(); });
  read_through(io::read_checkpoint(io::TorchArchive(Bytes::copy_of(input), "a checkpoint")));
}

void read_pickle(std::string_view input) {
  const bool is_legacy = io::kind_of(input) == io::FileKind::LegacyCheckpoint;
  read_through(is_legacy ? io::read_legacy_checkpoint(Bytes::copy_of(input))
                         : io::read_checkpoint(io::TorchArchive(zipped(split_records(input)), "a checkpoint")));
}

/// Unpacks the input into a folder for the time of `read`. An input that isn't records is the one file "block".
void in_folder(std::string_view input, FunctionRef<void(const std::filesystem::path& folder)> read) {
  namespace fs = std::filesystem;
  const fs::path folder = fs::temp_directory_path() / fmt::format("rushlight-fuzz-{}", getpid());
  const Records records = input.starts_with("\n@@") ? split_records(input) : Records{{"block", input}};
  for (const auto& [name, contents] : records) {
    if (name.starts_with('/') || name.find("..") != name.npos) continue;
    std::error_code unwritable;
    fs::create_directories((folder / name).parent_path(), unwritable);
    std::ofstream(folder / name, std::ios::binary) << contents;
  }
  attempt([&] { read(folder); });
  fs::remove_all(folder);
}

void read_tensordict(std::string_view input) {
  in_folder(input, [](const std::filesystem::path& folder) {
    const TensorDict dict =
        exists(folder / "block") ? TensorDict::from_consolidated(folder / "block") : TensorDict::load_memmap(folder);
    std::ignore = to_string(dict.clone());
  });
}

void read_shards(std::string_view input) {
  in_folder(input, [](const std::filesystem::path& folder) {
    attempt([&] { read_through(load_metadata(folder, limits())); });
    read_through(load_weights(folder, limits()));
  });
}

void read_safetensors(std::string_view input) {
  attempt([&] { read_through(io::read_safetensors_metadata(Bytes::copy_of(input))); });
  std::istringstream stream{std::string(input)};
  for (const auto& [name, tensor] : io::read_safetensors(read_to_end(stream))) read_through(tensor);
}

void read_image(std::string_view input) {
  in_folder(input, [](const std::filesystem::path& folder) { read_through(vision::read_image(folder / "block")); });
}

constexpr std::pair<std::string_view, void (*)(std::string_view)> kTargets[] = {
    {"zip", read_zip},
    {"pickle", read_pickle},
    {"script", [](std::string_view input) { call_methods(script(std::string(input), {}, options_for(input))); }},
    {"pt2", load_and_run},
    {"archive", load_and_run},
    {"mobile", load_and_run},
    {"safetensors", read_safetensors},
    {"shards", read_shards},
    {"image", read_image},
    {"npy", [](std::string_view input) { read_through(io::read_npy(Bytes::copy_of(input))); }},
    {"csv", [](std::string_view input) { io::read_csv(input, input.size() % 2 == 0 ? DType::Float32 : DType::Int16); }},
    {"tensordict", read_tensordict},
};

}  // namespace

void feed(std::string_view target, std::string_view input) {
  const auto budget = std::make_shared<Budget>(Limits{.inflated_bytes = kMemory, .values = 1 << 18}, kMemory);
  const ContextScope scope;
  context().budget = budget.get();
  const auto* found = std::ranges::find(kTargets, target, [](const auto& entry) { return entry.first; });
  check(found != std::end(kTargets), "there is no target {}", target);
  attempt([&] { found->second(input); });
}

}  // namespace rush::fuzz
