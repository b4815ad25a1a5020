// Element types, numbers and devices: their names, and their counterparts in the library.

#include <atomic>
#include <charconv>
#include <iostream>

#include "crossing.h"

namespace rush::libtorch {
namespace {

std::atomic<ScalarType> default_dtype = kFloat;

constexpr std::pair<DeviceType, std::string_view> kDeviceNames[] = {
    {kCPU, "cpu"},     {kCUDA, "cuda"}, {kHIP, "hip"}, {kXLA, "xla"},   {kVulkan, "vulkan"},
    {kMetal, "metal"}, {kXPU, "xpu"},   {kMPS, "mps"}, {kMeta, "meta"}, {kHPU, "hpu"}};

}  // namespace

Half::Half(float value) : x(Float16(value).bits) {}
Half::operator float() const { return static_cast<float>(std::bit_cast<Float16>(x)); }
BFloat16::BFloat16(float value) : x(rush::BFloat16(value).bits) {}
BFloat16::operator float() const { return static_cast<float>(std::bit_cast<rush::BFloat16>(x)); }

DType own(ScalarType type) {
  TORCH_CHECK(type != ScalarType::Undefined, "the dtype is undefined");
  return static_cast<DType>(type);
}

const char* toString(ScalarType type) {
  static constexpr const char* kNames[] = {"Byte",  "Char",   "Short",       "Int",          "Long",          "Half",
                                           "Float", "Double", "ComplexHalf", "ComplexFloat", "ComplexDouble", "Bool",
                                           "QInt8", "QUInt8", "QInt32",      "BFloat16"};
  return type == ScalarType::Undefined ? "Undefined" : kNames[static_cast<int>(type)];
}

std::ostream& operator<<(std::ostream& out, ScalarType type) { return out << toString(type); }
size_t elementSize(ScalarType type) { return size_of(own(type)); }

std::string_view TypeMeta::name() const {
  static constexpr std::string_view kNames[] = {"unsigned char",
                                                "signed char",
                                                "short int",
                                                "int",
                                                "long int",
                                                "c10::Half",
                                                "float",
                                                "double",
                                                "c10::complex<c10::Half>",
                                                "c10::complex<float>",
                                                "c10::complex<double>",
                                                "bool",
                                                "c10::qint8",
                                                "c10::quint8",
                                                "c10::qint32",
                                                "c10::BFloat16"};
  return type_ == ScalarType::Undefined ? "nullptr (uninitialized)" : kNames[static_cast<int>(type_)];
}

void set_default_dtype(TypeMeta dtype) {
  TORCH_CHECK(isFloatingType(dtype.toScalarType()), "the default dtype must be floating-point, but it is ", dtype);
  default_dtype = dtype.toScalarType();
}

TypeMeta get_default_dtype() { return scalarTypeToTypeMeta(default_dtype); }

Value own(const Scalar& scalar) {
  if (scalar.isComplex()) return scalar.toComplexDouble();
  if (scalar.isFloatingPoint()) return scalar.toDouble();
  return scalar.isBoolean() ? Value(scalar.toBool()) : Value(scalar.toLong());
}

Scalar scalar_of(const Value& number) {
  if (number.is_complex()) return number.to_complex();
  if (number.is_float()) return number.to_float();
  return number.is_bool() ? Scalar(number.to_bool()) : Scalar(number.to_int());
}

std::ostream& operator<<(std::ostream& out, const Scalar& scalar) {
  if (scalar.isComplex()) return out << scalar.number_;
  if (scalar.isFloatingPoint()) return out << scalar.number_.real();
  return scalar.isBoolean() ? out << (scalar.integer_ != 0 ? "true" : "false") : out << scalar.integer_;
}

std::string DeviceTypeName(DeviceType type, bool lower_case) {
  const auto* known = std::ranges::find(kDeviceNames, type, [](const auto& entry) { return entry.first; });
  TORCH_CHECK(known != std::end(kDeviceNames), "no type of device has the number ", static_cast<int>(type));
  std::string name(known->second);
  if (!lower_case) std::ranges::transform(name, name.begin(), [](char letter) { return letter - 'a' + 'A'; });
  return name;
}

std::ostream& operator<<(std::ostream& out, DeviceType type) { return out << DeviceTypeName(type, true); }

Device::Device(DeviceType type, DeviceIndex index) : type_(type), index_(index) {}

Device::Device(const std::string& name) {
  const size_t colon = name.find(':');
  const auto* known =
      std::ranges::find(kDeviceNames, name.substr(0, colon), [](const auto& entry) { return entry.second; });
  TORCH_CHECK(known != std::end(kDeviceNames), "a device is named as 'cpu' or 'cuda:0' are, but this is '", name, "'");
  type_ = known->first;
  if (colon == std::string::npos) return;
  const char* end = name.data() + name.size();
  const std::from_chars_result read = std::from_chars(name.data() + colon + 1, end, index_);
  TORCH_CHECK(read.ptr == end && index_ >= 0, "the device '", name, "' has no valid index");
}

std::string Device::str() const {
  return DeviceTypeName(type_, true) + (has_index() ? ":" + std::to_string(index_) : "");
}

std::ostream& operator<<(std::ostream& out, Layout layout) {
  return out << (layout == kStrided ? "Strided" : "Sparse");
}

std::ostream& operator<<(std::ostream& out, const TensorOptions& options) {
  const auto part = [](auto value, bool is_set) { return str(std::boolalpha, value, is_set ? "" : " (default)"); };
  constexpr const char* kFormats[] = {"Contiguous", "Preserve", "ChannelsLast", "ChannelsLast3d"};
  // libtorch leaves the stream spelling out its bools too.
  return out << std::boolalpha << "TensorOptions(dtype=" << part(options.dtype(), options.has_dtype())
             << ", device=" << part(options.device(), options.has_device())
             << ", layout=" << part(options.layout(), options.has_layout())
             << ", requires_grad=" << part(options.requires_grad(), options.has_requires_grad())
             << ", pinned_memory=" << part(options.pinned_memory(), options.has_pinned_memory()) << ", memory_format="
             << (options.has_memory_format() ? kFormats[static_cast<int>(options.memory_format())] : "(nullopt)")
             << ")";
}

void detail::warn(const std::string& message) { std::cerr << "Warning: " << message << '\n'; }

}  // namespace rush::libtorch
