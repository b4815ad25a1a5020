#include "compiler/resizing/pattern.h"

#include <bit>

#include "base/check.h"
#include "core/quantization.h"

namespace rush::compiler {

int64_t bits_of(const Value& number) {
  return number.is_int() ? number.to_int() : std::bit_cast<int64_t>(number.to_float());
}

int64_t element_bytes(const TensorType& type) { return checked_mul(type.sizes.product(), size_of(type.dtype)); }

std::string_view literal_bytes(const Storage& literal) {
  return {reinterpret_cast<const char*>(literal.data()), static_cast<size_t>(literal.size())};
}

bool are_alike_but_for_sizes(const TensorType& a, const TensorType& b) {
  return a.dtype == b.dtype && a.sizes.size() == b.sizes.size() &&
         (a.quantization == b.quantization || (a.quantization && b.quantization && *a.quantization == *b.quantization));
}

}  // namespace rush::compiler
