#pragma once

#include <filesystem>

#include "base/function_ref.h"
#include "base/mapped_file.h"
#include "rushlight/core/value.h"

namespace rush::io {

/// A checkpoint in several files, as Hugging Face's libraries save a large one. A JSON index names the file of each
/// tensor.
class ShardIndex {
 public:
  /// Turns the contents of one shard into a dict.
  using Reader = FunctionRef<Value(const Bytes& shard)>;

  /// The shards lie in `folder` or below it.
  ShardIndex(std::string_view json, std::filesystem::path folder);

  /// The tensors in the order of the index, followed by any that only a shard has.
  Dict weights(Reader read_weights) const;
  /// The index's own, followed by the shards'. The first to have a name gives its value.
  Dict metadata(Reader read_metadata) const;

 private:
  /// What `read` makes of each shard, by its name in the index.
  Dict read_shards(Reader read) const;

  Value index_;
  std::filesystem::path folder_;
};

/// The one index or checkpoint in a folder. Where a model is there in both formats, safetensors is chosen.
std::filesystem::path find_checkpoint(const std::filesystem::path& folder);

}  // namespace rush::io
