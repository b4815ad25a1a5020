#include "program/module/properties.h"

#include <fmt/format.h>

namespace rush::nn {
namespace {

constexpr std::string_view kGetterPrefix = "__";
constexpr std::string_view kGetterSuffix = "_getter";

}  // namespace

std::string getter_of(std::string_view attribute) {
  return fmt::format("{}{}{}", kGetterPrefix, attribute, kGetterSuffix);
}

std::string_view attribute_of_getter(std::string_view method) {
  if (!method.ends_with(kGetterSuffix)) return {};
  method.remove_suffix(kGetterSuffix.size());
  return method.starts_with(kGetterPrefix) ? method.substr(kGetterPrefix.size()) : std::string_view();
}

bool has_property(const Module& module, std::string_view name) {
  return module.has_method(getter_of(name)) && !module.has_attr(name);
}

std::optional<Value> Module::property(std::string_view name) {
  return has_property(*this, name) ? std::optional(call({}, getter_of(name))) : std::nullopt;
}

}  // namespace rush::nn
