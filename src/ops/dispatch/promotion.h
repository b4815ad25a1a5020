#pragma once

#include <initializer_list>
#include <span>

#include "rushlight/core/value.h"

// PyTorch's rules for the dtype of a result.

namespace rush::ops {

/// The least dtype that holds both.
DType promote(DType a, DType b);

/// The common dtype of tensors and numbers. A number or a 0-d tensor counts only if it is of a higher kind (bool,
/// integer, floating, complex) than the others. None is skipped.
DType result_type(std::span<const Value> operands);
DType result_type(std::initializer_list<Value> operands);

/// The dtype that a Python number becomes by itself.
DType natural_dtype(const Value& number);
DType default_dtype();

/// `dtype` itself if it is floating or complex, else the default dtype.
DType inexact(DType dtype);
DType real_dtype(DType dtype);
DType complex_dtype(DType dtype);

/// Whether a result may be stored as `to`: not in a lower kind.
bool can_cast(DType from, DType to);

/// The one of float32, float64, int64 and complex128 in which kernels do the arithmetic of `dtype`.
DType compute_dtype(DType dtype);

/// Throws unless `x`, which the message calls `name`, is floating.
void require_floating(const Tensor& x, std::string_view name);
void require_inexact(const Tensor& input);
/// Throws unless a parameter such as a weight is absent or has the input's dtype. The message says what to convert.
void require_same_dtype(const Tensor& input, const Tensor& parameter, std::string_view name);

/// A 0-d tensor that holds `number`.
Tensor scalar_tensor(const Value& number, DType dtype);
/// A tensor as it is, and a number as a 0-d tensor of `dtype`.
Tensor as_tensor(const Value& operand, DType dtype);

}  // namespace rush::ops
