#include "core/format.h"

#include <fmt/format.h>

fmt::appender fmt::formatter<rush::Dims>::format(const rush::Dims& dims, fmt::format_context& out) const {
  return fmt::format_to(out.out(), "{}", rush::to_string(dims));
}

fmt::appender fmt::formatter<rush::DType>::format(rush::DType dtype, fmt::format_context& out) const {
  return fmt::format_to(out.out(), "{}", rush::name_of(dtype));
}

fmt::appender fmt::formatter<rush::TensorType>::format(const rush::TensorType& type, fmt::format_context& out) const {
  return fmt::format_to(out.out(), "{}", rush::describe(type));
}
