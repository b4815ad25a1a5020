#include "ops/dispatch/promotion.h"

#include <optional>

#include "base/check.h"
#include "base/context.h"
#include "core/copy.h"
#include "core/format.h"

namespace rush::ops {
namespace {

int kind_rank(DType dtype) { return is_complex(dtype) ? 3 : is_floating(dtype) ? 2 : is_integer(dtype) ? 1 : 0; }

using MaybeDType = std::optional<DType>;

MaybeDType combine(MaybeDType strong, MaybeDType weak) {
  if (!strong || !weak) return strong ? strong : weak;
  if (kind_rank(*weak) <= kind_rank(*strong)) return strong;
  return is_floating(*strong) ? complex_dtype(*strong) : *weak;
}

}  // namespace

DType promote(DType a, DType b) {
  if (a == b) return a;
  if (is_complex(a) || is_complex(b)) return complex_dtype(promote(real_dtype(a), real_dtype(b)));
  if (kind_rank(a) != kind_rank(b)) return kind_rank(a) > kind_rank(b) ? a : b;
  if (size_of(a) != size_of(b)) return size_of(a) > size_of(b) ? a : b;
  return is_integer(a) ? DType::Int16 : DType::Float32;  // uint8 with int8, or float16 with bfloat16.
}

DType result_type(std::span<const Value> operands) {
  MaybeDType dimensioned;
  MaybeDType zero_dim;
  MaybeDType number;
  for (const Value& operand : operands) {
    if (operand.is_none()) continue;
    const DType dtype = operand.is_tensor() ? operand.tensor().dtype() : natural_dtype(operand);
    MaybeDType& group = !operand.is_tensor() ? number : operand.tensor().dim() == 0 ? zero_dim : dimensioned;
    group = promote(group.value_or(dtype), dtype);
  }
  return combine(dimensioned, combine(zero_dim, number)).value_or(default_dtype());
}

DType result_type(std::initializer_list<Value> operands) {
  return result_type(std::span(operands.begin(), operands.end()));
}

DType natural_dtype(const Value& number) {
  if (number.is_bool()) return DType::Bool;
  if (number.is_int()) return DType::Int64;
  if (number.is_float()) return default_dtype();
  if (!number.is_complex()) fail("expected a number, but got {}", describe(number));
  return complex_dtype(default_dtype());
}

DType default_dtype() { return context().default_dtype; }

DType inexact(DType dtype) { return kind_rank(dtype) >= 2 ? dtype : default_dtype(); }

DType real_dtype(DType dtype) {
  return dtype == DType::Complex64 ? DType::Float32 : dtype == DType::Complex128 ? DType::Float64 : dtype;
}

DType complex_dtype(DType dtype) { return real_dtype(dtype) == DType::Float64 ? DType::Complex128 : DType::Complex64; }

bool can_cast(DType from, DType to) { return kind_rank(from) <= kind_rank(to); }

DType compute_dtype(DType dtype) {
  if (is_complex(dtype)) return DType::Complex128;
  if (!is_floating(dtype)) return DType::Int64;
  return dtype == DType::Float64 ? dtype : DType::Float32;
}

void require_floating(const Tensor& x, std::string_view name) {
  check<UnsupportedError>(!is_complex(x.dtype()), "a complex {} is unsupported", name);
  check(is_floating(x.dtype()), "the {} must be floating-point, but it is {}", name, x.type());
}

void require_inexact(const Tensor& input) {
  check(kind_rank(input.dtype()) >= 2, "the input must be floating-point or complex, but it is {}", input.type());
}

void require_same_dtype(const Tensor& input, const Tensor& parameter, std::string_view name) {
  if (!parameter.defined() || parameter.dtype() == input.dtype()) return;
  fail("the input is {0}, but the {1} is {2}. Convert the input to {2}", input.type(), name, parameter.dtype());
}

Tensor scalar_tensor(const Value& number, DType dtype) {
  Tensor result = Tensor::empty({}, dtype);
  const auto store = [&]<typename T>(T value) {
    row_converter(dtype, dtype_of<T>())(const_cast<void*>(result.bytes()), 1, &value, 1, 1);
  };
  if (number.is_bool() || number.is_int()) {
    store(number.to_int());
  } else {
    store(number.to_complex());
  }
  return result;
}

Tensor as_tensor(const Value& operand, DType dtype) {
  return operand.is_tensor() ? operand.tensor() : scalar_tensor(operand, dtype);
}

}  // namespace rush::ops
