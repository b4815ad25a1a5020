#pragma once

#include <cstddef>
#include <iosfwd>
#include <span>

#include "rushlight/jit/script_module.h"

// Loading without a path. The contents are copied, so the caller may free or reuse its memory at once. A stream is read
// from its position to its end, and needn't be able to seek.

namespace rush {

/// Opens a model that PyTorch saved.
ScriptModule load(std::span<const std::byte> contents, const LoadOptions& options = {});
ScriptModule load(std::istream& stream, const LoadOptions& options = {});

/// Reads what `torch.save` wrote, or a safetensors file as a dict of tensors.
Value load_weights(std::span<const std::byte> contents, const Limits& limits = {}, bool verify_checksums = true);
Value load_weights(std::istream& stream, const Limits& limits = {}, bool verify_checksums = true);

/// The strings in the header of a safetensors file, by name.
Dict load_metadata(std::span<const std::byte> contents, const Limits& limits = {});

}  // namespace rush
