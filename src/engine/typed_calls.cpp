// What the generated functions and methods call: their typed arguments become values, and the result gets its type.

#include "rushlight/jit/devices.h"

namespace rush::detail {
namespace {

Value boxed(const Scalar& scalar) {
  return std::visit([](auto number) { return Value(number); }, scalar.number);
}
Value boxed(MemoryFormat format) { return static_cast<int64_t>(format); }
Value boxed(const auto& plain) { return Value(plain); }
template <typename T>
Value boxed(const ArrayRef<T>& items);

template <typename T>
Value boxed(const std::optional<T>& maybe) {
  return maybe ? boxed(*maybe) : Value();
}
Value boxed(const OptionalIntArrayRef& maybe) { return boxed<IntArrayRef>(maybe); }

template <typename T>
Value boxed(const ArrayRef<T>& items) {
  std::vector<Value> values;
  values.reserve(items.size());
  for (const T& item : items) values.push_back(boxed(item));
  return List(std::move(values));
}

void add_argument(const char* keyword, Value value, Arguments& call) {
  keyword == nullptr ? call.add(std::move(value)) : call.add(kw(keyword, std::move(value)));
}

Value run(std::string_view name, std::initializer_list<Argument> arguments) {
  Arguments call;
  for (const Argument& argument : arguments) argument.add_to(argument, call);
  return call_operator_on_devices(name, call);
}

template <typename T>
T unboxed(const Value& value) {
  if constexpr (std::is_same_v<T, Tensor>) {
    return value.is_none() ? Tensor() : value.tensor();
  } else if constexpr (std::is_same_v<T, std::vector<Tensor>>) {
    T tensors;
    for (const Value& item : value.items()) tensors.push_back(item.tensor());
    return tensors;
  } else if constexpr (std::is_same_v<T, Scalar>) {
    if (value.is_complex()) return value.to_complex();
    return value.is_float() ? Scalar(value.to_float()) : value.is_int() ? Scalar(value.to_int()) : value.to_bool();
  } else if constexpr (std::is_same_v<T, double>) {
    return value.to_float();
  } else if constexpr (std::is_scalar_v<T>) {
    return static_cast<T>(value.to_int());
  } else if constexpr (!std::is_void_v<T>) {
    return [&]<size_t... kAt>(std::index_sequence<kAt...>) {
      return T(unboxed<std::tuple_element_t<kAt, T>>(value[kAt])...);
    }(std::make_index_sequence<std::tuple_size_v<T>>());
  }
}

}  // namespace

template <typename T>
void Argument::add(const Argument& argument, Arguments& call) {
  const T& value = *static_cast<const T*>(argument.value);
  if constexpr (std::is_same_v<T, TensorOptions>) {
    if (value.dtype) add_argument("dtype", *value.dtype, call);
    if (value.device) add_argument("device", *value.device, call);
  } else {
    add_argument(argument.keyword, boxed(value), call);
  }
}

template <typename Result>
Result call(std::string_view name, std::initializer_list<Argument> arguments) {
  return unboxed<Result>(run(name, arguments));
}

Tensor& call_on(const Tensor& target, std::string_view name, std::initializer_list<Argument> arguments) {
  run(name, arguments);
  return const_cast<Tensor&>(target);
}

#define RUSH_ARGUMENT(...) template void Argument::add<__VA_ARGS__>(const Argument&, Arguments&);
#define RUSH_RESULT(...) template __VA_ARGS__ call<__VA_ARGS__>(std::string_view, std::initializer_list<Argument>);
#include "rushlight/core/operator_types.inc"
#undef RUSH_ARGUMENT
#undef RUSH_RESULT

}  // namespace rush::detail
