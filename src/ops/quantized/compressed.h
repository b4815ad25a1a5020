// Weights that are stored in fewer bits than they are used in.
//
// To a model's code such a weight is an ordinary float32 tensor, which a primitive expands from integers or converts
// from 16 bits. So every operator takes it, and has its gradients. Products and lookups find out where their weight
// came from, and read the small form in its place. The float32 one is then never made.
#pragma once

#include <optional>

#include "base/function_ref.h"
#include "core/deferred_copy.h"
#include "ops/dispatch/arguments.h"
#include "ops/dispatch/operator.h"
#include "ops/dispatch/step.h"

namespace rush::ops {

/// The matrix `(values - zero_points) * scales`.
struct CompressedWeight {
  /// In float32.
  Tensor expand() const;

  /// A row of int8, or with `nibbles` of uint8, for each of the matrix. Such a byte holds two values, each plus 8, with
  /// the first in its low half. A row may be longer than `columns` need.
  Tensor values;
  Tensor scales;       ///< `[rows, groups]`.
  Tensor zero_points;  ///< Likewise, or undefined.
  int64_t columns;
  int64_t group;  ///< The columns that share a scale.
  bool nibbles = false;
  bool rounds_inputs = false;  ///< Whether a product may round its other factor to 8 bits too.
};

template <>
inline constexpr size_t kWidth<CompressedWeight> = 7;

template <>
struct Unbox<CompressedWeight> {
  static CompressedWeight from(const Value* v);
};

/// Whether the operator's result may be such a weight.
bool may_expand_weight(const Operator& op);
/// A step with the types of a call's results. They may never be made, so they needn't fit under the memory limit.
Step uncharged_types(const Operator& op, Args args);

/// The call that filled a weight's storage, if that is known.
struct Origin {
  const Operator* op;
  std::vector<Value> args;
};
using FindOrigin = FunctionRef<std::optional<Origin>(const Storage&)>;

/// The result of a product or a lookup, from calls that read its weight's small form. Undefined, with no call made, for
/// any other operator or weight.
Tensor call_on_compressed(const Operator& op, Args args, FindOrigin find_origin);

/// The same for an eager call. An expansion that lets products round their inputs gives a deferred copy, so that those
/// products round just as they do in a plan.
Tensor run_on_compressed(const Operator& op, Args args);

}  // namespace rush::ops
