#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>

#include "rushlight/core/tensor.h"

// Lets messages take sizes, dtypes and tensor types as arguments.

template <>
struct fmt::formatter<rush::Dims> : fmt::formatter<fmt::string_view> {
  fmt::appender format(const rush::Dims& dims, fmt::format_context& out) const;
};

template <>
struct fmt::formatter<rush::DType> : fmt::formatter<fmt::string_view> {
  fmt::appender format(rush::DType dtype, fmt::format_context& out) const;
};

template <>
struct fmt::formatter<rush::TensorType> : fmt::formatter<fmt::string_view> {
  fmt::appender format(const rush::TensorType& type, fmt::format_context& out) const;
};

namespace rush {

/// `show(item)` for each item, with `separator` between.
template <typename Items, typename Show>
std::string join(const Items& items, const Show& show, std::string_view separator = ", ") {
  std::string text;
  std::string_view gap;
  for (const auto& item : items) {
    text.append(gap).append(show(item));
    gap = separator;
  }
  return text;
}

template <typename Items>
std::string join(const Items& items) {
  return join(items, [](std::string_view item) { return item; });
}

/// "ResNet" for "__torch__.torchvision.models.resnet.ResNet".
inline std::string_view unqualified(std::string_view name) { return name.substr(name.rfind('.') + 1); }

/// "layer1.0" for "layer1.0.conv", and nothing for a name without a dot.
inline std::string_view qualifier(std::string_view name) {
  return name.substr(0, name.find('.') == name.npos ? 0 : name.rfind('.'));
}

/// "add" for "aten::add".
inline std::string_view without_namespace(std::string_view name) { return name.substr(name.rfind(':') + 1); }

}  // namespace rush
