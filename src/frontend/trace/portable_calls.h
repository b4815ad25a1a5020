#pragma once

#include <string_view>
#include <utility>
#include <vector>

#include "core/binding.h"

namespace rush::tracing {

/// A call as TorchScript accepts it, which is stricter about types than eager code.
struct PortableCall {
  Arguments arguments;
  /// The lists that must be declared with a wider type than their items', such as `List[Optional[Tensor]]`.
  std::vector<std::pair<size_t, Type>> wider_lists;
};

/// Replaces each bool that stands for a number, as in `mask.fill_(True)`, in such a way that the call still gives
/// `result`. `plain` is `given` with numbers in place of any symbols.
PortableCall make_portable(std::string_view name, CallArguments given, CallArguments plain, const Value& result);

}  // namespace rush::tracing
