#pragma once

#include <functional>

#include "device.h"

namespace stand_in {

/// The work of a launch, with a copy of the kernel's parameter.
std::function<void()> bind_launch(CUfunction kernel, unsigned blocks, unsigned threads, void* const* parameters);

}  // namespace stand_in
