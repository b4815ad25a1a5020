#pragma once

#include "base/function_ref.h"
#include "core/binding.h"

namespace rush {

/// Visits arguments of every size from those of `smallest` to those of `largest`, the largest first. Their tensors are
/// copies of the leading parts of the largest's. Dimensions that span the same range vary together.
void for_each_size(const Values& smallest, const Values& largest, FunctionRef<void(const Values&)> visit);

}  // namespace rush
