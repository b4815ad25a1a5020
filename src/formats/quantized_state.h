#pragma once

#include <optional>
#include <string_view>

#include "core/quantization.h"
#include "rushlight/core/type.h"
#include "rushlight/core/value.h"

// How PyTorch pickles quantized tensors, and the packed parameters of `core/packed.h` and `op_contexts.h`.

namespace rush::io {

/// The number of a scheme with a name such as "torch.per_tensor_affine".
std::optional<int64_t> scheme_global(std::string_view name);
std::string_view scheme_name(QScheme scheme);

/// `parameters` are the scheme, the scale, the zero point and, if there are several of those, the axis.
Tensor restore_quantized(const Tensor& integers, const Value& parameters);

/// Whether it is one of the classes of PyTorch's C++ code that `restore_packed` knows.
bool is_native_class(std::string_view name);
/// Packed parameters from their state, in any version that PyTorch has written.
Value restore_packed(std::string_view class_name, const Value& state);
/// The state that today's PyTorch writes. That of a cell holds other packed parameters.
Value state_of_packed(const Value& packed);
/// The types that the lists in that state must be tagged with, or nothing where PyTorch's class declares them.
std::optional<Type> tags_of_packed_state(const Value& packed);

}  // namespace rush::io
