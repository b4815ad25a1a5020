#pragma once

#include <string>

#include "rushlight/base/limits.h"
#include "rushlight/core/value.h"

namespace rush {

/// Reads what `torch.save` wrote, in either of its formats, or a safetensors file as a dict of tensors. Tensors that
/// shared memory still do. They are mapped, so leave the file as it is while they are in use.
Value load_weights(const std::string& path, const Limits& limits = {}, bool verify_checksums = true);

/// Writes a flat dict of tensors as safetensors if `path` ends in `.safetensors`. Otherwise it writes tensors, scalars
/// and containers of them as `torch.save` does. A failure leaves any earlier file whole.
void save_weights(const std::string& path, const Value& weights);

}  // namespace rush
