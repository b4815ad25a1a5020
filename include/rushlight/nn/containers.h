#pragma once

#include <initializer_list>

#include "rushlight/nn/layer.h"

// Modules that hold others. `container[0]` and `container["name"]` reach the children, as for any module.

namespace rush::nn {

namespace detail {

template <typename Derived>
class Container : public Layer<Derived> {
 public:
  Container() = default;
  /// The children are named "0", "1" and so on.
  Container(std::initializer_list<Ref<>> children) {
    for (const Ref<>& child : children) append(child);
  }
  explicit Container(const Named<Ref<>>& children) {
    for (const auto& [name, child] : children) this->register_module(name, child);
  }

  Ref<> append(const Ref<>& child) {
    int64_t number = size();
    while (this->has_attr(std::to_string(number))) ++number;
    return this->register_module(std::to_string(number), child);
  }
  int64_t size() const { return this->named_children().size(); }

  bool has_method(std::string_view /*name*/) const override { return false; }
  std::string code() const override { return "pass"; }
};

}  // namespace detail

struct ModuleList : detail::Container<ModuleList> {
  using Container::Container;
};

struct ModuleDict : detail::Container<ModuleDict> {
  using Container::Container;
};

/// Passes a tensor through its children in order.
struct Sequential : detail::Container<Sequential> {
  using Container::Container;

  // NOLINTNEXTLINE(bugprone-parent-virtual-call): unlike the other containers, it can be called.
  bool has_method(std::string_view name) const override { return Module::has_method(name); }
  std::string code() const override;
};

}  // namespace rush::nn
