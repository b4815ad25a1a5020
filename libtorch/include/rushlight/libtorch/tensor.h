#pragma once

#include <functional>
#include <initializer_list>
#include <optional>
#include <string_view>
#include <tuple>
#include <vector>

#include "rushlight/core/accessor.h"
#include "rushlight/libtorch/tensor_options.h"

namespace rush {
class Tensor;
}

namespace rush::libtorch {

using rush::ArrayRef;
using rush::IntArrayRef;
using rush::OptionalIntArrayRef;
using rush::TensorAccessor;

class Tensor;
using TensorList = ArrayRef<Tensor>;

namespace indexing {
class TensorIndex;
}

namespace detail {

struct Call;
class Gradient;

/// Refers to an argument, with its name if it is passed by name. The library knows how to add each type to a call.
struct Argument {
  template <typename T>
  Argument(const T& value) : Argument(nullptr, value) {}
  template <typename T>
  Argument(const char* keyword, const T& value) : keyword(keyword), value(&value), add_to(&add<T>) {}

  template <typename T>
  static void add(const Argument& argument, Call& call);

  const char* keyword;
  const void* value;
  void (*add_to)(const Argument& argument, Call& call);
};

template <typename Result>
Result call(std::string_view name, std::initializer_list<Argument> arguments);
/// For an operator that writes to `target`, which it returns.
Tensor& call_on(const Tensor& target, std::string_view name, std::initializer_list<Argument> arguments);

template <typename Tensor>
class TensorMethods {
 public:
#include "rushlight/core/tensor_methods.inc"

 private:
  const Tensor& self() const { return static_cast<const Tensor&>(*this); }
};

}  // namespace detail

/// A tensor's dtype and kind of device, as `Tensor::type` gives them.
class DeprecatedTypeProperties {
 public:
  DeprecatedTypeProperties(ScalarType dtype, DeviceType device) : dtype_(dtype), device_(device) {}

  ScalarType scalarType() const { return dtype_; }
  DeviceType device_type() const { return device_; }
  bool is_cuda() const { return device_ == kCUDA; }
  std::string toString() const { return str(DeviceTypeName(device_), dtype_, "Type"); }
  operator TensorOptions() const { return TensorOptions(dtype_).device(device_); }

  bool operator==(const DeprecatedTypeProperties& other) const {
    return dtype_ == other.dtype_ && device_ == other.device_;
  }
  bool operator!=(const DeprecatedTypeProperties& other) const { return !(*this == other); }
  friend std::ostream& operator<<(std::ostream& out, const DeprecatedTypeProperties& type) {
    return out << type.toString();
  }

 private:
  ScalarType dtype_;
  DeviceType device_;
};

/// libtorch's tensor. It holds a `rush::Tensor`, whose own header a C++17 program can't include.
class Tensor : public detail::TensorMethods<Tensor> {
 public:
  Tensor() noexcept;
  Tensor(const Tensor& other) noexcept;
  Tensor(Tensor&& other) noexcept;
  ~Tensor();

  /// The same tensor in Rushlight's own API.
  explicit Tensor(rush::Tensor tensor) noexcept;
  const rush::Tensor& rushlight() const noexcept;

  /// A variable then names the other tensor.
  Tensor& operator=(const Tensor& other) & noexcept;
  Tensor& operator=(Tensor&& other) & noexcept;
  /// A temporary, as in `x[0] = y`, has its elements overwritten.
  Tensor& operator=(const Tensor& other) && { return copy_(other); }  // NOLINT(bugprone-unhandled-self-assignment)
  // NOLINTNEXTLINE(performance-noexcept-move-constructor, bugprone-exception-escape)
  Tensor& operator=(Tensor&& other) && { return copy_(other); }
  Tensor& operator=(const Scalar& value) && { return fill_(value); }

  bool defined() const noexcept;
  void reset() { *this = Tensor(); }
  bool is_same(const Tensor& other) const noexcept;
  bool is_alias_of(const Tensor& other) const;

  IntArrayRef sizes() const;
  IntArrayRef strides() const;
  int64_t size(int64_t dim) const;
  int64_t stride(int64_t dim) const;
  int64_t dim() const { return static_cast<int64_t>(sizes().size()); }
  int64_t ndimension() const { return dim(); }
  int64_t numel() const;
  size_t itemsize() const { return elementSize(scalar_type()); }
  int64_t element_size() const { return static_cast<int64_t>(itemsize()); }
  size_t nbytes() const { return static_cast<size_t>(numel()) * itemsize(); }
  bool is_contiguous(MemoryFormat memory_format = MemoryFormat::Contiguous) const;

  ScalarType scalar_type() const;
  TypeMeta dtype() const { return scalarTypeToTypeMeta(scalar_type()); }
  Device device() const;
  DeviceIndex get_device() const { return device().index(); }
  DeprecatedTypeProperties type() const { return {scalar_type(), device().type()}; }
  Layout layout() const { return kStrided; }
  TensorOptions options() const { return TensorOptions(dtype()).device(device()).layout(layout()); }
  bool is_cpu() const { return device().is_cpu(); }
  bool is_cuda() const { return device().is_cuda(); }
  bool is_mps() const { return device().is_mps(); }
  bool is_xpu() const { return device().is_xpu(); }
  bool is_sparse() const { return layout() == kSparse; }
  bool is_quantized() const { return scalar_type() >= kQInt8 && scalar_type() <= kQInt32; }
  /// Such as "CPUFloatType".
  std::string toString() const;
  void print() const;

  using TensorMethods::to;
  Tensor to(TypeMeta type, bool non_blocking = false, bool copy = false) const {
    return to(type.toScalarType(), non_blocking, copy);
  }
  Tensor to(const Device& place, TypeMeta type, bool non_blocking = false, bool copy = false) const {
    return to(place, type.toScalarType(), non_blocking, copy);
  }
  Tensor toType(ScalarType type) const { return to(type); }
  /// A copy in ordinary memory.
  Tensor pin_memory() const { return clone(); }
  Tensor cpu() const { return to(kCPU); }
  Tensor cuda() const { return to(kCUDA); }

  /// The caller may write through these at any time. So a model's weight is from then on read anew at each call, which
  /// is slower. Use `const_data_ptr` to read one.
  void* data_ptr() const { return address(ScalarType::Undefined, true); }
  void* mutable_data_ptr() const { return data_ptr(); }
  const void* const_data_ptr() const { return address(ScalarType::Undefined, false); }
  template <typename T>
  T* data_ptr() const {
    return static_cast<T*>(address(CppTypeToScalarType<std::remove_const_t<T>>::value, !std::is_const_v<T>));
  }
  template <typename T>
  T* mutable_data_ptr() const {
    return data_ptr<T>();
  }
  template <typename T>
  const T* const_data_ptr() const {
    return data_ptr<const T>();
  }
  template <typename T>
  T* data() const {
    return data_ptr<T>();
  }
  template <typename T, size_t kRank>
  TensorAccessor<T, kRank> accessor() const {
    TORCH_CHECK(sizes().size() == kRank, "the accessor takes ", kRank, " dimensions, but the tensor has ", dim());
    return {data_ptr<T>(), sizes().data(), strides().data()};
  }

  Scalar item() const;
  template <typename T>
  T item() const {
    return item().to<T>();
  }

  Tensor operator[](int64_t position) const;
  Tensor operator[](const Scalar& position) const;
  Tensor operator[](const Tensor& position) const;
  Tensor index(ArrayRef<indexing::TensorIndex> indices) const;
  Tensor& index_put_(ArrayRef<indexing::TensorIndex> indices, const Tensor& values) const;
  Tensor& index_put_(ArrayRef<indexing::TensorIndex> indices, const Scalar& value) const;
  Tensor& index_put_(ArrayRef<std::optional<Tensor>> indices, const Tensor& values, bool accumulate) const {
    return TensorMethods::index_put_(indices, values, accumulate);
  }
  Tensor operator-() const { return neg(); }
  Tensor operator~() const { return bitwise_not(); }

  bool requires_grad() const;
  const Tensor& requires_grad_(bool required = true) const;
  const Tensor& set_requires_grad(bool required) const { return requires_grad_(required); }
  Tensor grad() const;
  /// It can be assigned to, as in `x.mutable_grad() = g`.
  detail::Gradient mutable_grad() const;
  void backward(const Tensor& gradient = {}, std::optional<bool> retain_graph = std::nullopt, bool create_graph = false,
                std::optional<TensorList> inputs = std::nullopt) const;
  /// The hook sees this tensor's gradient, and may return another to take its place.
  template <typename Hook>
  void register_hook(Hook hook) const {
    add_hook([hook](const Tensor& gradient) mutable -> Tensor {
      if constexpr (std::is_void_v<decltype(hook(gradient))>) {
        hook(gradient);
        return {};
      } else {
        return hook(gradient);
      }
    });
  }
  /// The same elements. Gradients don't flow through them, and don't notice writes to them.
  Tensor data() const;
  Tensor variable_data() const { return data(); }
  Tensor tensor_data() const { return data(); }
  /// Has this tensor, through all its handles, view the other's elements.
  void set_data(const Tensor& other) const;

 private:
  /// Throws unless the tensor has that type. `Undefined` stands for any.
  void* address(ScalarType type, bool is_for_writing) const;
  void add_hook(const std::function<Tensor(const Tensor&)>& hook) const;

  alignas(void*) unsigned char held_[2 * sizeof(void*)];
};

std::ostream& operator<<(std::ostream& out, const Tensor& tensor);
std::ostream& print(std::ostream& out, const Tensor& tensor, int64_t line_size = 80);
void print(const Tensor& tensor, int64_t line_size = 80);

namespace detail {

class Gradient : public Tensor {
 public:
  explicit Gradient(const Tensor& owner) : Tensor(owner.grad()), owner_(owner) {}
  Gradient(const Gradient&) = default;

  void operator=(const Tensor& gradient) &&;
  void operator=(const Gradient& gradient) && { std::move(*this) = static_cast<const Tensor&>(gradient); }
  void reset() && { std::move(*this) = Tensor(); }

 private:
  Tensor owner_;
};

/// What `zero_grad` does to one parameter, which may be undefined.
void clear_gradient(const Tensor& parameter, bool set_to_none);

}  // namespace detail
}  // namespace rush::libtorch
