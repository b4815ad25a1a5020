#pragma once

#include <optional>
#include <string>

#include "formats/torch_archive.h"

namespace rush::archive::exported {

/// The parameters, buffers and constants of the program `model`, by dotted name.
Dict read_tensors(const io::TorchArchive& archive, const std::string& model);

/// The pair of positional and keyword arguments that the program was exported with, if they were kept.
std::optional<Value> read_sample_inputs(const io::TorchArchive& archive, const std::string& model);

}  // namespace rush::archive::exported
