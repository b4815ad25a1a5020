#pragma once

#include <string_view>

namespace rush::nn {

/// The attribute of a module that lists the buffers which its state dict leaves out. PyTorch's has the same name. As an
/// ordinary attribute, it is cloned, saved and loaded with the rest. Any module may be given it with `set_attr`.
inline constexpr std::string_view kNonPersistentBuffers = "_non_persistent_buffers_set";

}  // namespace rush::nn
