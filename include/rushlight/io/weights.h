#pragma once

#include <string>

#include "rushlight/core/value.h"

namespace rush {

/// Reads what `torch.save` wrote, in either of its formats, or a safetensors file as a dict of tensors. Tensors that
/// shared memory still do. They are mapped, so leave the file as it is while they are in use.
Value load_weights(const std::string& path);

}  // namespace rush
