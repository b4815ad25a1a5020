#pragma once

#include <optional>
#include <string>

#include "rushlight/libtorch/scalar.h"

// Devices, layouts, and the options of a new tensor. Tensors can be on the CPU or on a CUDA device, and are strided.
// The other names are here for programs that test for them, and using one throws.

namespace rush::libtorch {

enum class DeviceType : int8_t { CPU = 0, CUDA = 1, HIP = 6, XLA = 9, Vulkan, Metal, XPU, MPS, Meta, HPU };
inline constexpr DeviceType kCPU = DeviceType::CPU, kCUDA = DeviceType::CUDA, kHIP = DeviceType::HIP;
inline constexpr DeviceType kXLA = DeviceType::XLA, kVulkan = DeviceType::Vulkan, kMetal = DeviceType::Metal;
inline constexpr DeviceType kXPU = DeviceType::XPU, kMPS = DeviceType::MPS, kMeta = DeviceType::Meta;
inline constexpr DeviceType kHPU = DeviceType::HPU;
using DeviceIndex = int8_t;

std::string DeviceTypeName(DeviceType type, bool lower_case = false);
std::ostream& operator<<(std::ostream& out, DeviceType type);

class Device {
 public:
  using Type = DeviceType;

  Device(DeviceType type, DeviceIndex index = -1);
  /// Such as "cpu" or "cuda:1".
  Device(const std::string& name);

  DeviceType type() const { return type_; }
  DeviceIndex index() const { return index_; }
  void set_index(DeviceIndex index) { index_ = index; }
  bool has_index() const { return index_ != -1; }
  bool is_cpu() const { return type_ == kCPU; }
  bool is_cuda() const { return type_ == kCUDA; }
  bool is_hip() const { return type_ == kHIP; }
  bool is_mps() const { return type_ == kMPS; }
  bool is_xpu() const { return type_ == kXPU; }
  bool is_meta() const { return type_ == kMeta; }
  std::string str() const;

  bool operator==(const Device& other) const { return type_ == other.type_ && index_ == other.index_; }
  bool operator!=(const Device& other) const { return !(*this == other); }
  friend std::ostream& operator<<(std::ostream& out, const Device& device) { return out << device.str(); }

 private:
  DeviceType type_ = kCPU;
  DeviceIndex index_ = -1;
};

enum class Layout : int8_t { Strided, Sparse };
inline constexpr Layout kStrided = Layout::Strided, kSparse = Layout::Sparse;
std::ostream& operator<<(std::ostream& out, Layout layout);

enum class MemoryFormat : int8_t { Contiguous, Preserve, ChannelsLast, ChannelsLast3d };

/// The dtype of new floating-point tensors, for all threads. A model keeps the one that it was loaded under.
void set_default_dtype(TypeMeta dtype);
TypeMeta get_default_dtype();
inline ScalarType get_default_dtype_as_scalartype() { return get_default_dtype().toScalarType(); }

/// Each setter returns a changed copy.
class TensorOptions {
  template <typename... Args>
  using IfDevice = std::enable_if_t<std::is_constructible_v<Device, Args...>>;

 public:
  TensorOptions() = default;
  TensorOptions(ScalarType dtype) : dtype_(scalarTypeToTypeMeta(dtype)) {}
  TensorOptions(TypeMeta dtype) : dtype_(dtype) {}
  TensorOptions(Layout layout) : layout_(layout) {}
  TensorOptions(MemoryFormat memory_format) : memory_format_(memory_format) {}
  template <typename... Args, typename = IfDevice<const Args&...>>
  TensorOptions(const Args&... device) : device_(Device(device...)) {}

#define RUSH_TORCH_OPTION(T, name, otherwise)                      \
  [[nodiscard]] TensorOptions name(std::optional<T> value) const { \
    TensorOptions changed = *this;                                 \
    changed.name##_ = value;                                       \
    return changed;                                                \
  }                                                                \
  T name() const { return name##_ ? *name##_ : (otherwise); }      \
  bool has_##name() const { return name##_.has_value(); }          \
  std::optional<T> name##_opt() const { return name##_; }
  RUSH_TORCH_OPTION(TypeMeta, dtype, get_default_dtype())
  RUSH_TORCH_OPTION(Device, device, Device(kCPU))
  RUSH_TORCH_OPTION(Layout, layout, kStrided)
  RUSH_TORCH_OPTION(MemoryFormat, memory_format, MemoryFormat::Contiguous)
  RUSH_TORCH_OPTION(bool, requires_grad, false)
  RUSH_TORCH_OPTION(bool, pinned_memory, false)
#undef RUSH_TORCH_OPTION

  [[nodiscard]] TensorOptions dtype(ScalarType type) const { return dtype(scalarTypeToTypeMeta(type)); }
  template <typename T>
  [[nodiscard]] TensorOptions dtype() const {
    return dtype(TypeMeta::Make<T>());
  }
  template <typename... Args, typename = IfDevice<const Args&...>>
  [[nodiscard]] TensorOptions device(const Args&... place) const {
    return device(std::optional(Device(place...)));
  }
  DeviceIndex device_index() const { return device().index(); }

 private:
  std::optional<TypeMeta> dtype_;
  std::optional<Device> device_;
  std::optional<Layout> layout_;
  std::optional<MemoryFormat> memory_format_;
  std::optional<bool> requires_grad_;
  std::optional<bool> pinned_memory_;
};

std::ostream& operator<<(std::ostream& out, const TensorOptions& options);

inline TensorOptions dtype(ScalarType type) { return type; }
inline TensorOptions dtype(TypeMeta type) { return type; }
template <typename T>
TensorOptions dtype() {
  return TypeMeta::Make<T>();
}
inline TensorOptions device(Device place) { return place; }
inline TensorOptions layout(Layout kind) { return kind; }
inline TensorOptions memory_format(MemoryFormat format) { return format; }
inline TensorOptions requires_grad(bool required = true) { return TensorOptions().requires_grad(required); }

}  // namespace rush::libtorch

template <>
struct std::hash<rush::libtorch::Device> {
  size_t operator()(const rush::libtorch::Device& device) const { return hash<string>()(device.str()); }
};
