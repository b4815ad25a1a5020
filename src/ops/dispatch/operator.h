#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "rushlight/core/signature.h"

namespace rush::ops {

class Step;

/// One value for each parameter of a schema, in order.
using Args = std::span<const Value>;

/// One overload of an operator.
struct Operator {
  /// How it treats tensor data, which is all that a conversion needs to know about it.
  enum class Kind : uint8_t {
    Composite,  ///< It touches none: it calls other operators, makes views, or works on plain values.
    Primitive,  ///< It computes new tensors, whose types follow from the arguments' types.
    Random,     ///< A primitive that gives new values each time.
    Reader,     ///< Its result, or its result's shape, depends on the values in a tensor.
    Write,      ///< A primitive that changes its first argument and has no result. In-place forms end in one.
    Edit,       ///< It changes the list or the dict that is its first argument.
    Effect,     ///< It acts on something that a plan can't replay.
  };

  std::string schema;
  Signature signature;
  Kind kind = Kind::Composite;
  bool is_view = false;     ///< The schema says that the result may share the memory of `self`.
  bool is_builtin = false;  ///< Rushlight defines it, and not the user.

  std::function<Value(Args)> body;           ///< For all but primitives.
  std::function<void(Step&, Args)> prepare;  ///< For primitives.
  /// Stores the result in the first argument. Set where that costs less than computing the result and copying it.
  std::function<Value(Args)> body_in_place;

  const std::string& name() const { return signature.name; }
  bool is_primitive() const { return kind == Kind::Primitive || kind == Kind::Random || kind == Kind::Write; }
};

/// Reads PyTorch's schema language into an operator with no implementation yet. Two additions keep the table short:
/// `A|B` is a union, and `TensorOptions` and `Epilogue` stand for the runs of parameters in `ops/arguments.h`.
Operator parse_schema(std::string_view schema);

}  // namespace rush::ops
