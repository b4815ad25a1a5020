#pragma once

#include <string>
#include <string_view>

#include "ops/dispatch/operator.h"

// The in-place, `out=` and `_copy` forms of an operator: its plain form, followed by one of these functions.

namespace rush::ops {

struct Derivation {
  enum class Form : uint8_t { None, InPlace, Copy };

  std::string base;
  Form form = Form::None;
};

/// What a name's spelling says that it derives from.
Derivation derivation_of(std::string_view name);

Value store_in_place(const Operator& op, const Tensor& self, const Tensor& result);
Value store_out(std::span<const Value> destinations, const Value& results);
Value copy_of_views(const Value& views);

}  // namespace rush::ops
