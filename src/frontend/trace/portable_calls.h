#pragma once

#include <string_view>
#include <vector>

#include "core/binding.h"

namespace rush::tracing {

/// A call as TorchScript accepts it, which is stricter about types than eager code.
struct PortableCall {
  Arguments arguments;
  /// The arguments that are lists of tensors but must be declared as lists of optional ones.
  std::vector<size_t> index_lists;
};

/// Replaces each bool that stands for a number, as in `mask.fill_(True)`, in such a way that the call still gives
/// `result`. `plain` is `given` with numbers in place of any symbols.
PortableCall make_portable(std::string_view name, CallArguments given, CallArguments plain, const Value& result);

}  // namespace rush::tracing
