#pragma once

#include <optional>
#include <string>
#include <vector>

#include "kernels/pointwise.h"
#include "rushlight/core/value.h"

namespace rush::ops {

/// The C++ type of a parameter that has no bearing on the result here, such as `non_blocking`.
struct Unused {};

/// The `dtype`, `layout`, `device` and `pin_memory` of a factory. Only the first can change the result.
struct TensorOptions {
  std::optional<DType> dtype;
};

/// What is fused onto a product: `activation(product * scale + bias + residual)`. It ends the parameter list.
struct Epilogue {
  Tensor bias;
  Tensor scale;
  Tensor residual;
  kernels::Activation activation;
};

/// `Unbox<T>::from(values)` reads a C++ argument from the next `kWidth<T>` values of a bound call.
template <typename T>
struct Unbox;

template <typename T>
constexpr size_t kWidth = 1;
template <>
inline constexpr size_t kWidth<TensorOptions> = 4;
template <>
inline constexpr size_t kWidth<Epilogue> = 6;

/// For a number that is known to be in range.
template <typename T>
  requires std::is_enum_v<T>
struct Unbox<T> {
  static T from(const Value* v) { return static_cast<T>(v->to_int()); }
};
/// Also for `Scalar`, and for unions such as `Tensor|Scalar`.
template <>
struct Unbox<Value> {
  static const Value& from(const Value* v) { return *v; }
};
template <>
struct Unbox<bool> {
  static bool from(const Value* v) { return v->to_bool(); }
};
template <>
struct Unbox<int64_t> {
  static int64_t from(const Value* v) { return v->to_int(); }
};
template <>
struct Unbox<double> {
  static double from(const Value* v) { return v->to_float(); }
};
template <>
struct Unbox<std::string> {
  static const std::string& from(const Value* v) { return v->string(); }
};
template <>
struct Unbox<DType> {
  static DType from(const Value* v) { return dtype_from_code(v->to_int()); }
};
template <>
struct Unbox<List> {
  static const List& from(const Value* v) { return v->list(); }
};
template <>
struct Unbox<Dict> {
  static const Dict& from(const Value* v) { return v->dict(); }
};
template <>
struct Unbox<Unused> {
  static Unused from(const Value*) { return {}; }
};
/// Also for `Tensor?`: None is an undefined tensor.
template <>
struct Unbox<Tensor> {
  static const Tensor& from(const Value* v);
};
template <>
struct Unbox<Dims> {
  static Dims from(const Value* v);
};
template <>
struct Unbox<TensorOptions> {
  static TensorOptions from(const Value* v);
};
template <>
struct Unbox<Epilogue> {
  static Epilogue from(const Value* v);
};

template <typename T>
struct Unbox<std::optional<T>> {
  static std::optional<T> from(const Value* v) {
    return v->is_none() ? std::nullopt : std::optional<T>(Unbox<T>::from(v));
  }
};

template <typename T>
struct Unbox<std::vector<T>> {
  static std::vector<T> from(const Value* v) {
    std::vector<T> items;
    items.reserve(v->items().size());
    for (const Value& item : v->items()) items.push_back(Unbox<T>::from(&item));
    return items;
  }
};

template <typename T>
T unbox(const Value& value) {
  return Unbox<T>::from(&value);
}

/// The inverse of `Unbox<Epilogue>`.
void box(const Epilogue& epilogue, Value* values);

}  // namespace rush::ops
