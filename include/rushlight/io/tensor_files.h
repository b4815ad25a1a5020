#pragma once

#include <string>
#include <utility>
#include <vector>

#include "rushlight/core/tensor.h"

namespace rush {

/// Tensors by name, in the order of their file.
using NamedTensors = std::vector<std::pair<std::string, Tensor>>;

/// Reads a `.npy`, `.npz` or `.safetensors` file, recognised by its content. A `.npy` gives one tensor, named "".
NamedTensors load_tensors(const std::string& path);

/// Writes the format that the extension names: `.npz`, `.safetensors`, or `.npy` for a single tensor. A failure
/// leaves any earlier file whole.
void save_tensors(const std::string& path, const NamedTensors& tensors);

}  // namespace rush
