#pragma once

#include <map>

#include "base/mapped_file.h"
#include "base/output_file.h"
#include "rushlight/core/value.h"
#include "rushlight/io/tensor_files.h"

namespace rush::io {

/// The tensors of a `.safetensors` file, over its memory.
NamedTensors read_safetensors(const Bytes& file);
/// The strings that its header holds beside them, by name.
Dict read_safetensors_metadata(const Bytes& file);

void write_safetensors(OutputFile& file, const NamedTensors& tensors,
                       const std::map<std::string, std::string>& metadata = {});

}  // namespace rush::io
