#pragma once

#include "base/mapped_file.h"
#include "base/output_file.h"
#include "rushlight/io/tensor_files.h"

namespace rush::io {

/// The tensors of a `.safetensors` file, over its memory.
NamedTensors read_safetensors(const Bytes& file);

void write_safetensors(OutputFile& file, const NamedTensors& tensors);

}  // namespace rush::io
