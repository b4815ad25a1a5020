// What the generated functions and methods call: their typed arguments become values, and the result gets its type.

#include "crossing.h"
#include "rushlight/jit/devices.h"

namespace rush::libtorch::detail {

struct Call {
  std::string_view name;
  Arguments arguments;
  bool requires_grad = false;
};

namespace {

Value boxed(const Tensor& tensor) { return tensor.rushlight(); }
Value boxed(const Scalar& scalar) { return own(scalar); }
Value boxed(const Device& device) { return own(device); }
Value boxed(ScalarType type) { return own(type); }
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
  return rush::List(std::move(values));
}

void add_argument(const char* keyword, Value value, Call& call) {
  if (keyword == nullptr) return call.arguments.add(std::move(value));
  // The options may have given it.
  if (value.is_none() && std::string_view(keyword) == "memory_format") return;
  call.arguments.add(kw(keyword, std::move(value)));
}

void add_options(const TensorOptions& options, Call& call) {
  RUSH_TORCH_CHECK(NotImplementedError, options.layout() == kStrided, "sparse tensors are unsupported");
  // libtorch's default options for these say int64, but options that name no dtype give the default one.
  const bool defaults_to_integers = call.name == "aten::randint" || call.name == "aten::randperm";
  if (options.has_dtype() || defaults_to_integers) add_argument("dtype", own(options.dtype().toScalarType()), call);
  if (options.has_device()) add_argument("device", own(options.device()), call);
  if (options.has_memory_format()) add_argument("memory_format", boxed(options.memory_format()), call);
  call.requires_grad = options.requires_grad();
}

Value run(std::string_view name, std::initializer_list<Argument> arguments) {
  return guarded([&] {
    Call call{name};
    for (const Argument& argument : arguments) argument.add_to(argument, call);
    TORCH_CHECK(!call.requires_grad || name != "aten::to", "to() can't set requires_grad. Use requires_grad_()");
    Value result = call_operator_on_devices(name, call.arguments);
    if (call.requires_grad) result.tensor().requires_grad_();
    return result;
  });
}

template <typename T>
T unboxed(const Value& value) {
  if constexpr (std::is_same_v<T, Tensor>) {
    return value.is_none() ? Tensor() : Tensor(value.tensor());
  } else if constexpr (std::is_same_v<T, std::vector<Tensor>>) {
    T tensors;
    for (const Value& item : value.items()) tensors.emplace_back(item.tensor());
    return tensors;
  } else if constexpr (std::is_same_v<T, Scalar>) {
    return scalar_of(value);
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
void Argument::add(const Argument& argument, Call& call) {
  const T& value = *static_cast<const T*>(argument.value);
  if constexpr (std::is_same_v<T, TensorOptions>) {
    add_options(value, call);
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

#define RUSH_ARGUMENT(...) template void Argument::add<__VA_ARGS__>(const Argument&, Call&);
#define RUSH_RESULT(...) template __VA_ARGS__ call<__VA_ARGS__>(std::string_view, std::initializer_list<Argument>);
#include "rushlight/core/operator_types.inc"
#undef RUSH_ARGUMENT
#undef RUSH_RESULT

}  // namespace rush::libtorch::detail
