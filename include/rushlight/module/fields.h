#pragma once

#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "rushlight/module/ref.h"

namespace rush::nn {

/// A tensor that is trained. Making one turns on `requires_grad`; copying one ties the two.
class Parameter : public Tensor {
 public:
  /// An absent one, such as the bias of a layer without.
  Parameter() = default;
  Parameter(const Tensor& tensor, bool requires_grad = true);

  /// Whether the tensor's memory is that of a parameter.
  static bool backs(const Tensor& tensor);
};

/// One named part of a module, and where the module keeps it. It is valid until the module gains another.
struct Member {
  enum class Role : uint8_t { Attribute, Parameter, Buffer, Child };

  std::string name;
  Role role;
  std::variant<Value*, Tensor*, Ref<>*, bool*, int*, int64_t*, double*, std::string*, Dims*> place;

  /// None for an absent tensor or child.
  Value get() const;
  /// Whether `get` would still give this.
  bool holds(const Value& value) const;
  /// Throws if `place` can't hold the value.
  void set(const Value& value) const;
};

/// What a module lists its members into.
class Fields {
 public:
  /// A child, a parameter, or a setting: a `bool`, `int`, `int64_t`, `double`, `std::string`, `Dims` or `Value`.
  template <typename T>
  void operator()(std::string_view name, T& member) {
    static_assert(!std::is_same_v<T, Tensor>, "declare it as an nn::Parameter, or list it with buffer()");
    if constexpr (std::is_base_of_v<Ref<>, T>) {
      add({std::string(name), Member::Role::Child, static_cast<Ref<>*>(&member)});
    } else if constexpr (std::is_same_v<T, Parameter>) {
      add({std::string(name), Member::Role::Parameter, static_cast<Tensor*>(&member)});
    } else {
      add({std::string(name), Member::Role::Attribute, &member});
    }
  }
  /// A tensor that is saved with the module but isn't trained.
  void buffer(std::string_view name, Tensor& member) { add({std::string(name), Member::Role::Buffer, &member}); }
  void add(Member member) { members_.push_back(std::move(member)); }

 private:
  friend class Module;
  std::vector<Member> members_;
};

}  // namespace rush::nn
