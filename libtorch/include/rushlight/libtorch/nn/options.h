#pragma once

#include <array>
#include <ostream>
#include <variant>

#include "rushlight/libtorch/functions.h"

// What the options of layers, functions and optimizers are made of.

// NOLINTBEGIN(bugprone-macro-parentheses): it makes declarations.
/// Declares an option with its getters and its setter, as in `TORCH_ARG(double, eps) = 1e-5;`.
#define TORCH_ARG(T, name)                           \
 public:                                             \
  auto name(const T& value) -> decltype(*this) {     \
    name##_ = value;                                 \
    return *this;                                    \
  }                                                  \
  const T& name() const noexcept { return name##_; } \
  T& name() noexcept { return name##_; }             \
                                                     \
 private:                                            \
  T name##_
// NOLINTEND(bugprone-macro-parentheses)

// Each choice is a type of its own, so an option's type lists the choices that it takes. `spelling` is the operators'.
#define RUSH_TORCH_CHOICE(Name, text)              \
  namespace enumtype {                             \
  struct k##Name {                                 \
    static constexpr const char* name = "k" #Name; \
    static constexpr const char* spelling = text;  \
  };                                               \
  }                                                \
  inline constexpr enumtype::k##Name k##Name{};

namespace rush::libtorch {

RUSH_TORCH_CHOICE(None, "none")
RUSH_TORCH_CHOICE(Mean, "mean")
RUSH_TORCH_CHOICE(Sum, "sum")
RUSH_TORCH_CHOICE(BatchMean, "batchmean")
RUSH_TORCH_CHOICE(Zeros, "constant")
RUSH_TORCH_CHOICE(Constant, "constant")
RUSH_TORCH_CHOICE(Reflect, "reflect")
RUSH_TORCH_CHOICE(Replicate, "replicate")
RUSH_TORCH_CHOICE(Circular, "circular")
RUSH_TORCH_CHOICE(Border, "border")
RUSH_TORCH_CHOICE(Reflection, "reflection")
RUSH_TORCH_CHOICE(Same, "same")
RUSH_TORCH_CHOICE(Valid, "valid")
RUSH_TORCH_CHOICE(Nearest, "nearest")
RUSH_TORCH_CHOICE(NearestExact, "nearest-exact")
RUSH_TORCH_CHOICE(Linear, "linear")
RUSH_TORCH_CHOICE(Bilinear, "bilinear")
RUSH_TORCH_CHOICE(Bicubic, "bicubic")
RUSH_TORCH_CHOICE(Trilinear, "trilinear")
RUSH_TORCH_CHOICE(Area, "area")
RUSH_TORCH_CHOICE(FanIn, "fan_in")
RUSH_TORCH_CHOICE(FanOut, "fan_out")
RUSH_TORCH_CHOICE(Conv1D, "conv1d")
RUSH_TORCH_CHOICE(Conv2D, "conv2d")
RUSH_TORCH_CHOICE(Conv3D, "conv3d")
RUSH_TORCH_CHOICE(Sigmoid, "sigmoid")
RUSH_TORCH_CHOICE(Tanh, "tanh")
RUSH_TORCH_CHOICE(ReLU, "relu")
RUSH_TORCH_CHOICE(LeakyReLU, "leaky_relu")
#undef RUSH_TORCH_CHOICE

namespace enumtype {

template <typename... Choices>
std::string get_enum_name(const std::variant<Choices...>& choice) {
  return std::visit([](auto chosen) { return chosen.name; }, choice);
}
template <typename... Choices>
std::string_view spelling_of(const std::variant<Choices...>& choice) {
  return std::visit([](auto chosen) { return chosen.spelling; }, choice);
}

}  // namespace enumtype

/// A number for each of `kCount` dimensions, which may be given as one for all.
template <size_t kCount, typename T = int64_t>
class ExpandingArray {
 public:
  ExpandingArray(T each) { items_.fill(each); }
  ExpandingArray(const std::array<T, kCount>& items) : items_(items) {}
  ExpandingArray(ArrayRef<T> items) {
    TORCH_CHECK(items.size() == kCount, "Expected ", kCount, " values, but instead got ", items.size());
    std::copy(items.begin(), items.end(), items_.begin());
  }
  ExpandingArray(std::initializer_list<T> items) : ExpandingArray(ArrayRef<T>(items)) {}
  ExpandingArray(const std::vector<T>& items) : ExpandingArray(ArrayRef<T>(items)) {}

  std::array<T, kCount>& operator*() { return items_; }
  const std::array<T, kCount>& operator*() const { return items_; }
  std::array<T, kCount>* operator->() { return &items_; }
  const std::array<T, kCount>* operator->() const { return &items_; }
  const T* data() const { return items_.data(); }
  size_t size() const { return kCount; }

  friend std::ostream& operator<<(std::ostream& out, const ExpandingArray& array) {
    return kCount == 1 ? out << array.items_[0] : out << ArrayRef<T>(array.items_);
  }

 private:
  std::array<T, kCount> items_;
};

}  // namespace rush::libtorch
