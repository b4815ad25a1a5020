#pragma once

#include <string>
#include <utility>
#include <vector>

#include "rushlight/base/limits.h"
#include "rushlight/core/tensor.h"

namespace rush {

/// Tensors by name, in the order of their file.
using NamedTensors = std::vector<std::pair<std::string, Tensor>>;

/// Reads a `.npy`, `.npz` or `.safetensors` file, recognised by its content. A `.npy` gives one tensor, named "".
NamedTensors load_tensors(const std::string& path, const Limits& limits = {});

/// Reads a table of numbers, as spreadsheets save it, into a matrix with a row for each of its rows. A warning
/// names the lines that it takes as a title or a header. The error for anything that could be read in two ways names
/// its line and column.
Tensor load_csv(const std::string& path, DType dtype = DType::Float32);

/// Writes the format that the extension names: `.npz`, `.safetensors`, or `.npy` for a single tensor. A failure
/// leaves any earlier file whole.
void save_tensors(const std::string& path, const NamedTensors& tensors);

}  // namespace rush
