#pragma once

#include <functional>
#include <vector>

#include "rushlight/libtorch/indexing.h"

// Every operator as a function, and the tensors that are made from a program's own numbers.

namespace rush::libtorch {

#define RUSH_FUNCTION inline
#include "rushlight/libtorch/namespaces.inc"
#include "rushlight/ops/operators.inc"
#undef RUSH_FUNCTION

inline int64_t numel(const Tensor& x) { return x.numel(); }

/// The numbers by which the loss operators take their reduction.
namespace Reduction {
enum Reduction { None, Mean, Sum };
}

/// A tensor over the caller's memory, with no copy. `deleter` is called when no tensor uses the memory any more.
Tensor from_blob(void* data, IntArrayRef sizes, IntArrayRef strides, const std::function<void(void*)>& deleter,
                 const TensorOptions& options = {});
Tensor from_blob(void* data, IntArrayRef sizes, const std::function<void(void*)>& deleter,
                 const TensorOptions& options = {});
Tensor from_blob(void* data, IntArrayRef sizes, IntArrayRef strides, const TensorOptions& options = {});
Tensor from_blob(void* data, IntArrayRef sizes, const TensorOptions& options = {});

namespace detail {

/// A number, a container of numbers, or lists of these in nested braces.
class TensorDataContainer {
  template <typename T>
  using IfNumber = std::enable_if_t<std::is_convertible_v<T, Scalar>>;

 public:
  TensorDataContainer() = default;
  template <typename T, typename = IfNumber<T>>
  TensorDataContainer(const T& number) : sizes_(), numbers_{number} {}
  TensorDataContainer(std::initializer_list<TensorDataContainer> rows);
  template <typename T, typename = IfNumber<T>>
  TensorDataContainer(ArrayRef<T> numbers)
      : sizes_{static_cast<int64_t>(numbers.size())}, memory_(numbers.data()), type_(CppTypeToScalarType<T>::value) {}
  template <typename T, typename = IfNumber<T>>
  TensorDataContainer(const std::vector<T>& numbers) : TensorDataContainer(ArrayRef<T>(numbers)) {}

  /// Unless the options say otherwise, integers give int64 and reals the default dtype.
  Tensor convert_to_tensor(const TensorOptions& options) const;

 private:
  Tensor exactly() const;

  std::vector<int64_t> sizes_{0};
  std::vector<Scalar> numbers_;
  const void* memory_ = nullptr;  // In place of `numbers_`, if `type_` is defined.
  ScalarType type_ = ScalarType::Undefined;
};

}  // namespace detail

inline Tensor tensor(const detail::TensorDataContainer& data, const TensorOptions& options = {}) {
  return data.convert_to_tensor(options);
}

}  // namespace rush::libtorch
