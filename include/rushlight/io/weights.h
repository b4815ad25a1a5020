#pragma once

#include <cstddef>
#include <iosfwd>
#include <map>
#include <span>
#include <string>

#include "rushlight/base/limits.h"
#include "rushlight/core/value.h"

namespace rush {

/// Reads what `torch.save` wrote, in either of its formats, or a safetensors file as a dict of tensors. Tensors that
/// shared memory still do. They are mapped, so leave the file as it is while they are in use.
///
/// The index of a sharded checkpoint gives the tensors of all its shards. A folder stands for the checkpoint in it.
Value load_weights(const std::string& path, const Limits& limits = {}, bool verify_checksums = true);
/// The same from the contents of one file, which are copied, or from a stream's position to its end.
Value load_weights(std::span<const std::byte> contents, const Limits& limits = {}, bool verify_checksums = true);
Value load_weights(std::istream& stream, const Limits& limits = {}, bool verify_checksums = true);

/// The strings in the header of a safetensors file, by name. For a sharded checkpoint, the metadata of its index and of
/// its shards together. What `torch.save` wrote has none.
Dict load_metadata(const std::string& path, const Limits& limits = {});
Dict load_metadata(std::span<const std::byte> contents, const Limits& limits = {});

/// Writes a flat dict of tensors as safetensors if `path` ends in `.safetensors`. Otherwise it writes tensors, scalars
/// and containers of them as `torch.save` does. A failure leaves any earlier file whole.
void save_weights(const std::string& path, const Value& weights);
/// The same with metadata, which only safetensors can hold.
void save_weights(const std::string& path, const Value& weights, const std::map<std::string, std::string>& metadata);

}  // namespace rush
