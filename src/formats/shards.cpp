#include "formats/shards.h"

#include <algorithm>
#include <set>

#include "base/check.h"
#include "core/format.h"
#include "formats/file_kind.h"
#include "formats/json.h"

namespace rush::io {
namespace {

/// An index is untrusted, and mustn't lead to other files. Links are followed, as Hugging Face's cache is made of them.
void check_shard_name(const Value& name) {
  const std::filesystem::path path = name.string();
  const bool stays_inside = path.is_relative() && std::ranges::count(path, "..") == 0;
  check<FileError>(stays_inside && name.string().find('\0') == std::string::npos,
                   "it names the shard {}, which lies outside its folder", repr(name));
}

}  // namespace

ShardIndex::ShardIndex(std::string_view json, std::filesystem::path folder)
    : index_(parse_json(json, "the index")), folder_(std::move(folder)) {}

Dict ShardIndex::read_shards(Reader read) const {
  const Dict shards;
  std::set<std::filesystem::path> paths;
  for (const auto& [tensor, name] : index_["weight_map"].dict().entries()) {
    if (shards.find(name) != nullptr) continue;
    check_shard_name(name);
    const std::filesystem::path path = std::filesystem::path(name.string()).lexically_normal();
    check<FileError>(paths.insert(path).second, "it spells the shard {} in two ways", repr(name));
    reading_file("the shard " + repr(name),
                 [&, &shard = name] { shards.set(shard, read(map_file(folder_ / path)).dict()); });
  }
  return shards;
}

Dict ShardIndex::weights(Reader read_weights) const {
  const Dict shards = read_shards(read_weights);
  const Dict& places = index_["weight_map"].dict();
  const Dict weights;
  for (const auto& [name, shard] : places.entries()) {
    const Value* tensor = shards.at(shard).dict().find(name);
    if (tensor == nullptr) fail<FileError>("it places {} in the shard {}, which lacks it", repr(name), repr(shard));
    weights.set(name, *tensor);
  }
  for (const auto& [shard, tensors] : shards.entries()) {
    for (const auto& [name, tensor] : tensors.dict().entries()) {
      if (places.find(name) != nullptr) continue;
      if (weights.find(name) != nullptr) fail<FileError>("two shards hold {}, and it names neither", repr(name));
      weights.set(name, tensor);
    }
  }
  return weights;
}

Dict ShardIndex::metadata(Reader read_metadata) const {
  const Value* own = index_.dict().find("metadata");
  const Dict metadata = own != nullptr && !own->is_none() ? Dict(own->dict().entries()) : Dict();
  const Dict shards = read_shards(read_metadata);
  for (const auto& [shard, notes] : shards.entries()) {
    for (const auto& [name, note] : notes.dict().entries()) {
      if (metadata.find(name) == nullptr) metadata.set(name, note);
    }
  }
  return metadata;
}

std::filesystem::path find_checkpoint(const std::filesystem::path& folder) {
  std::error_code problem;
  std::set<std::string> names;
  for (std::filesystem::directory_iterator entry(folder, problem), end; !problem && entry != end;
       entry.increment(problem))
    names.insert(entry->path().filename());
  check<FileError>(!problem, "it can't be listed: {}", problem.message());

  for (const std::string_view ending :
       {".safetensors.index.json", ".safetensors", ".bin.index.json", "pytorch_model.bin"}) {
    std::vector<std::string> found;
    for (const std::string& name : names) {
      if (name.ends_with(ending) && !name.starts_with('.')) found.push_back(name);
    }
    if (found.empty()) continue;
    check<FileError>(found.size() == 1, "it holds several checkpoints, or shards with no index: {}. Name one file",
                     join(found));
    // Shards are named as in model-00001-of-00003.safetensors.
    check<FileError>(found[0].find("-of-0") == std::string::npos, "it holds the shard {}, but no index", found[0]);
    return folder / found[0];
  }
  fail<FileError>("it is a folder with no .safetensors file, pytorch_model.bin or index of shards in it");
}

}  // namespace rush::io
