#include "rushlight/io/weights.h"

#include "base/budget.h"
#include "formats/checkpoint.h"
#include "formats/file_kind.h"
#include "formats/safetensors.h"
#include "formats/torch_archive_writer.h"

namespace rush {
namespace {

constexpr std::string_view kWanted = "a checkpoint";

Value read_weights(const Bytes& file, bool verify_checksums) {
  switch (io::kind_of(file.view())) {
    case io::FileKind::Zip: {
      const io::TorchArchive archive(file, kWanted);
      check<FileError>(archive.has("data.pkl") && !archive.has("constants.pkl"),
                       "it holds a model, not {}. Open it with load(), and ask that for its parameters", kWanted);
      if (verify_checksums) archive.verify();
      return io::read_checkpoint(archive);
    }
    case io::FileKind::LegacyCheckpoint:
      return io::read_legacy_checkpoint(file);
    case io::FileKind::Safetensors: {
      const NamedTensors tensors = io::read_safetensors(file);
      return Dict(std::vector<Dict::Entry>(tensors.begin(), tensors.end()));
    }
    default:
      io::refuse_file(file.view(), kWanted);
  }
}

NamedTensors as_named_tensors(const Value& weights) {
  constexpr std::string_view kAdvice = "safetensors holds only tensors by name, so save a .pt file instead";
  check(weights.is_dict(), "the weights are {}, but {}", describe(weights), kAdvice);
  NamedTensors tensors;
  for (const auto& [name, tensor] : weights.dict().entries()) {
    if (!name.is_string() || !tensor.is_tensor()) fail("{} holds {}, but {}", repr(name), describe(tensor), kAdvice);
    tensors.emplace_back(name.string(), tensor.tensor());
  }
  return tensors;
}

}  // namespace

Value load_weights(const std::string& path, const Limits& limits, bool verify_checksums) {
  const LimitScope scope(limits);
  Value weights;
  io::reading_file(path, [&] { weights = read_weights(map_file(path), verify_checksums); });
  return weights;
}

void save_weights(const std::string& path, const Value& weights) {
  if (path.ends_with(".safetensors")) return save_tensors(path, as_named_tensors(weights));
  try {
    constexpr int64_t kVersion = 3;
    io::TorchArchiveWriter archive(path);
    archive.add("data", io::pickle(weights));
    archive.commit(kVersion);
  } catch (Error& error) {
    error.name_subject(path);
    throw;
  }
}

}  // namespace rush
