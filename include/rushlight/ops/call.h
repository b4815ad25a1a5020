#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "rushlight/core/signature.h"

namespace rush {

/// Calls an operator by PyTorch's name for it, such as "aten::add". The arguments choose the overload.
Value call_operator(std::string_view name, const Arguments& arguments);

/// The dtype of new floating-point tensors, on this thread. A loaded model has its own. It starts as float32.
DType get_default_dtype();
void set_default_dtype(DType dtype);

/// The schemas of the built-in operators, sorted. In-place, `out=` and `_copy` forms are derived and aren't listed.
std::vector<std::string> operator_schemas();

}  // namespace rush
