#include "rushlight/io/weights.h"

#include "base/budget.h"
#include "base/input_stream.h"
#include "formats/checkpoint.h"
#include "formats/file_kind.h"
#include "formats/safetensors.h"
#include "formats/shards.h"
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

Value read_metadata(const Bytes& file) {
  switch (io::kind_of(file.view())) {
    case io::FileKind::Zip:
    case io::FileKind::LegacyCheckpoint:
      return Dict();
    case io::FileKind::Safetensors:
      return io::read_safetensors_metadata(file);
    default:
      io::refuse_file(file.view(), kWanted);
  }
}

/// Runs a reader under the limits, with `name` before the message of any error.
Value read_named(const std::string& name, const Limits& limits, FunctionRef<Value()> read) {
  const LimitScope scope(limits);
  Value result;
  io::reading_file(name, [&] { result = read(); });
  return result;
}

/// Applies `read` to the checkpoint at `path`, or has `gather` apply it to each shard.
Value read_at(const std::string& path, const Limits& limits, io::ShardIndex::Reader read,
              Dict (io::ShardIndex::*gather)(io::ShardIndex::Reader) const) {
  std::filesystem::path name = path;
  if (std::error_code unreadable; is_directory(name, unreadable))
    io::reading_file(path, [&] { name = io::find_checkpoint(name); });
  return read_named(name, limits, [&]() -> Value {
    const Bytes file = map_file(name);
    if (io::kind_of(file.view()) != io::FileKind::ShardIndex) return read(file);
    return (io::ShardIndex(file.view(), name.parent_path()).*gather)(read);
  });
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
  const auto read = [&](const Bytes& file) { return read_weights(file, verify_checksums); };
  return read_at(path, limits, read, &io::ShardIndex::weights);
}

Value load_weights(std::span<const std::byte> contents, const Limits& limits, bool verify_checksums) {
  return read_named(kBytesName, limits, [&] { return read_weights(copy_bytes(contents), verify_checksums); });
}

Value load_weights(std::istream& stream, const Limits& limits, bool verify_checksums) {
  return read_named(kStreamName, limits, [&] { return read_weights(read_to_end(stream), verify_checksums); });
}

Dict load_metadata(const std::string& path, const Limits& limits) {
  return read_at(path, limits, read_metadata, &io::ShardIndex::metadata).dict();
}

Dict load_metadata(std::span<const std::byte> contents, const Limits& limits) {
  return read_named(kBytesName, limits, [&] { return read_metadata(copy_bytes(contents)); }).dict();
}

void save_weights(const std::string& path, const Value& weights) { save_weights(path, weights, {}); }

void save_weights(const std::string& path, const Value& weights,
                  const std::map<std::string, std::string>& metadata) try {
  if (path.ends_with(".safetensors")) {
    const NamedTensors tensors = as_named_tensors(weights);
    OutputFile file(path);
    io::write_safetensors(file, tensors, metadata);
    return file.commit();
  }
  check(metadata.empty(), "only a .safetensors file holds metadata. Put it in the dict that you save instead");
  constexpr int64_t kVersion = 3;
  const io::Pickle data = io::pickle(weights);
  io::TorchArchiveWriter archive(path);
  archive.add("data", data);
  archive.commit(kVersion);
} catch (Error& error) {
  error.name_subject(path);
  throw;
}

}  // namespace rush
