#include "rushlight/io/weights.h"

#include "io/checkpoint.h"
#include "io/file_kind.h"
#include "io/safetensors.h"

namespace rush {
namespace {

constexpr std::string_view kWanted = "a checkpoint";

Value read_weights(const Bytes& file) {
  switch (io::kind_of(file.view())) {
    case io::FileKind::Zip: {
      const io::TorchArchive archive(file, kWanted);
      check<FileError>(archive.has("data.pkl") && !archive.has("constants.pkl"),
                       "it holds a model, not {}. Open it with load(), and ask that for its parameters", kWanted);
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

}  // namespace

Value load_weights(const std::string& path) {
  Value weights;
  io::reading_file(path, [&] { weights = read_weights(map_file(path)); });
  return weights;
}

}  // namespace rush
