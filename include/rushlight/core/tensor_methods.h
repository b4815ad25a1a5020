#pragma once

#include <complex>
#include <concepts>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <variant>
#include <vector>

#include "rushlight/core/array_ref.h"
#include "rushlight/core/dtype.h"

// The tensor methods that are generated from the operator table, and the types in their signatures.

namespace rush {

class Arguments;

/// A device by its name. Those in a model's code choose nothing: the caller says where the model runs.
struct Device {
  std::string name = "cpu";

  friend bool operator==(const Device&, const Device&) = default;
};

/// PyTorch's name for a dtype.
using ScalarType = DType;

/// The order of a tensor's dimensions in memory. The numbers are PyTorch's.
enum class MemoryFormat : uint8_t { Contiguous, Preserve, ChannelsLast, ChannelsLast3d };

/// A number of any kind. Its kind takes part in choosing the dtype of a result, as in Python.
struct Scalar {
  template <std::integral T>
  Scalar(T integer) : number(static_cast<std::conditional_t<std::same_as<T, bool>, bool, int64_t>>(integer)) {}
  Scalar(double real) : number(real) {}
  template <typename T>
  Scalar(std::complex<T> complex) : number(std::complex<double>(complex)) {}

  std::variant<bool, int64_t, double, std::complex<double>> number;
};

/// The dtype and the device of a new tensor, as in `randn({2, 3}, DType::Float64)`. Unset ones are PyTorch's defaults.
struct TensorOptions {
  TensorOptions() = default;
  TensorOptions(DType dtype) : dtype(dtype) {}
  TensorOptions(Device device) : device(std::move(device)) {}
  TensorOptions(DType dtype, Device device) : dtype(dtype), device(std::move(device)) {}

  std::optional<DType> dtype;
  std::optional<Device> device;
};

class Tensor;

namespace detail {

/// Refers to an argument, with its name if it is passed by name. The library knows how to add each type to a call.
struct Argument {
  template <typename T>
  Argument(const T& value) : Argument(nullptr, value) {}
  template <typename T>
  Argument(const char* keyword, const T& value) : keyword(keyword), value(&value), add_to(&add<T>) {}

  template <typename T>
  static void add(const Argument& argument, Arguments& call);

  const char* keyword;
  const void* value;
  void (*add_to)(const Argument& argument, Arguments& call);
};

template <typename Result>
Result call(std::string_view name, std::initializer_list<Argument> arguments);
/// For an operator that writes to `target`, which it returns.
Tensor& call_on(const Tensor& target, std::string_view name, std::initializer_list<Argument> arguments);

/// It is a template so that a program compiles only the methods that it calls.
template <typename Tensor>
class TensorMethods {
 public:
#include "rushlight/core/tensor_methods.inc"

 private:
  const Tensor& self() const { return static_cast<const Tensor&>(*this); }
};

}  // namespace detail
}  // namespace rush
