// Python's statements and built-in functions that take values of any kind, and what a script can ask about its host.

#include <cstdio>
#include <unordered_set>

#include "base/context.h"
#include "base/mutex.h"
#include "ops/builtins/semantics.h"
#include "ops/dispatch/define.h"
#include "rushlight/autograd/autograd.h"

namespace rush::ops {
namespace {

using Bound = std::optional<int64_t>;

int64_t length_of(const Value& value) {
  if (value.is_string()) return value.string().size();
  if (value.is_dict()) return value.dict().entries().size();
  if (!value.is_tensor()) return value.items().size();
  check(value.tensor().dim() > 0, "a 0-d tensor has no length");
  return value.tensor().size(0);
}

Value get_item(const Value& container, const Value& key) {
  if (container.is_dict()) return container.dict().at(key);
  if (!container.is_string()) return container[key.to_int()];
  return container.string().substr(position_in(container.string().size(), key.to_int()), 1);
}

Value set_item(const Value& container, const Value& key, const Value& item) {
  if (container.is_dict()) {
    container.dict().set(key, item);
  } else {
    const int64_t position = position_in(container.items().size(), key.to_int());
    container.list().edit()[position] = item;
  }
  return container;
}

bool is_identical(const Value& a, const Value& b) {
  return a.kind() == b.kind() && (a.identity() != nullptr ? a.identity() == b.identity() : equal(a, b));
}

void raise_exception(const Value& message, const std::optional<std::string>& class_name) {
  fail<ModelError>("{}: {}", unqualified(class_name.value_or("Exception")), script_text(message));
}

void require(const Value& condition, const std::string& message) {
  check<ModelError>(is_true(condition), "AssertionError: {}", message);
}

void require_in_range(int64_t value, Bound min, Bound max) {
  check<ModelError>(value >= min.value_or(value), "AssertionError: {} is below the least allowed value, {}", value,
                    min.value_or(0));
  check<ModelError>(value <= max.value_or(value), "AssertionError: {} is above the greatest allowed value, {}", value,
                    max.value_or(0));
}

void write_line(std::FILE* stream, std::string line) {
  line += '\n';
  std::fwrite(line.data(), 1, line.size(), stream);
  std::fflush(stream);
}

Value print(Args values) {
  write_line(stdout, join(values, script_text, " "));
  return {};
}

/// Shows each message once. It remembers only so many, since a model may put a counter in its messages.
void warn(const std::string& message, Unused) {
  constexpr size_t kMostRemembered = 1024;
  static constinit Mutex mutex;
  auto& shown = made_once([] { return std::unordered_set<size_t>(); });
  const std::scoped_lock lock(mutex);
  if (shown.size() == kMostRemembered) shown.clear();
  if (shown.insert(std::hash<std::string>()(message)).second) write_line(stderr, "Warning: " + message);
}

void define_devices(Definitions& ops) {
  ops.composite("aten::device(str a) -> Device", [](const std::string& name) { return Device{name}; });
  ops.composite("aten::device(str type, int index) -> Device",
                [](const std::string& type, int64_t index) { return Device{fmt::format("{}:{}", type, index)}; });
  ops.composite("prim::type(Device self) -> str", [](const Value& device) -> Value {
    const std::string& name = device.device().name;
    return name.substr(0, name.find(':'));
  });
  ops.composite("prim::index(Device self) -> int?", [](const Value& device) {
    const std::string& name = device.device().name;
    const size_t colon = name.find(':');
    return colon == std::string::npos ? Value() : call<Value>("aten::Int", name.substr(colon + 1));
  });
  ops.composite("aten::eq(Device a, Device b) -> bool", equal);
  ops.composite("aten::ne(Device a, Device b) -> bool", [](const Value& a, const Value& b) { return !equal(a, b); });
}

/// The interpreter follows `with torch.autocast`, and calls the last two. A frozen model has them written out.
void define_autocast(Definitions& ops) {
  for (const std::string_view name : {"is_autocast_enabled", "is_autocast_cpu_enabled"}) {
    ops.composite(fmt::format("aten::{}() -> bool", name), [] { return false; });
  }
  ops.composite("aten::get_autocast_dtype(str device_type) -> ScalarType",
                [](const std::string& device) { return device == "cpu" ? DType::BFloat16 : DType::Float16; });
  ops.composite(
      "aten::_autocast_to_reduced_precision(Tensor self, bool cuda_enabled, bool cpu_enabled, ScalarType cuda_dtype, "
      "ScalarType cpu_dtype) -> Tensor",
      [](const Tensor& x, Unused, bool enabled, Unused, const Value& dtype) {
        return enabled && x.dtype() == DType::Float32 ? call("aten::to", x, dtype) : x;
      });
  ops.composite("aten::_autocast_to_full_precision(Tensor self, bool cuda_enabled, bool cpu_enabled) -> Tensor",
                [](const Tensor& x, Unused, bool enabled) {
                  const bool is_reduced = x.dtype() == DType::Float16 || x.dtype() == DType::BFloat16;
                  return enabled && is_reduced ? call("aten::to", x, DType::Float32) : x;
                });
}

/// What `torch.nn.init` comes down to.
void define_initializers(Definitions& ops) {
  const auto without_grad = [](std::string_view name, const auto&... arguments) {
    const NoGrad no_grad;
    return call(name, arguments...);
  };
  ops.composite("aten::_no_grad_zero_(Tensor(a!) tensor) -> Tensor(a!)",
                [=](const Tensor& x) { return without_grad("aten::zero_", x); });
  ops.composite("aten::_no_grad_fill_(Tensor(a!) tensor, float val) -> Tensor(a!)",
                [=](const Tensor& x, double value) { return without_grad("aten::fill_", x, value); });
  ops.composite("aten::_no_grad_uniform_(Tensor(a!) tensor, float a, float b, Generator? generator=None) -> Tensor(a!)",
                [=](const Tensor& x, double a, double b, Unused) { return without_grad("aten::uniform_", x, a, b); });
  ops.composite(
      "aten::_no_grad_normal_(Tensor(a!) tensor, float mean, float std, Generator? generator=None) -> Tensor(a!)",
      [=](const Tensor& x, double mean, double std, Unused) { return without_grad("aten::normal_", x, mean, std); });
}

void define_modes(Definitions& ops) {
  ops.composite("aten::is_grad_enabled() -> bool", [] { return context().grad_enabled; });
  ops.composite("aten::set_grad_enabled(bool val) -> ()", [](bool enabled) { context().grad_enabled = enabled; });
  ops.composite("aten::is_scripting() -> bool", [] { return true; });
  ops.composite("aten::_get_tracing_state() -> bool", [] { return false; });
  // PyTorch's profiler isn't listening, so the ranges that a model names for it come to nothing. The model only checks
  // that it has been given a handle.
  for (const std::string_view name : {"enter", "enter_new"}) {
    ops.composite(fmt::format("profiler::_record_function_{}(str name, str? args=None) -> Any", name),
                  [](const Value& range, Unused) { return range; });
  }
  ops.composite("profiler::_record_function_exit(Any handle) -> ()", [](Unused) {});
  ops.untyped(Operator::Kind::Composite, "aten::has_torch_function(...) -> bool", [](Args) { return false; });
}

}  // namespace

void define_builtins(Definitions& ops) {
  ops.composite("aten::len(Any a) -> int", length_of);
  ops.composite("aten::__getitem__(Any self, t key) -> t", get_item);
  ops.edit("aten::_set_item(Any self, t key, t value) -> Any", set_item);
  ops.composite("aten::__is__(t self, t obj) -> bool", is_identical);
  ops.composite("aten::__isnot__(t self, t obj) -> bool",
                [](const Value& a, const Value& b) { return !is_identical(a, b); });
  ops.composite("aten::_unwrap_optional(t? optional) -> t", [](const Value& value) {
    check(!value.is_none(), "the value is None");
    return value;
  });
  // That of any other value depends on the C++ library that PyTorch was built with.
  ops.composite("aten::hash(int|bool value) -> int", [](int64_t value) { return value; });
  ops.effect("prim::id(Any x) -> int",
             [](const Value& value) -> Value { return reinterpret_cast<intptr_t>(value.identity()); });
  ops.composite("prim::unchecked_cast(t x) -> t", [](const Value& value) { return value; });
  // Forked work runs at once, so a future is its result.
  ops.composite("aten::wait(t self) -> t", [](const Value& value) { return value; });

  ops.composite("prim::RaiseException(t msg, str? cls=None) -> ()", raise_exception);
  ops.composite("aten::_assert_scalar(Scalar self, str assert_msg) -> ()", require);
  ops.composite("aten::_assert_async(Tensor self, str assert_msg='the tensor is zero') -> ()", require);
  ops.composite("aten::sym_constrain_range(Scalar size, *, int? min=None, int? max=None) -> ()", require_in_range);
  ops.composite("aten::sym_constrain_range_for_size(Scalar size, *, int? min=0, int? max=None) -> ()",
                [](int64_t size, Bound min, Bound max) { require_in_range(size, min.value_or(0), max); });

  ops.untyped(Operator::Kind::Effect, "prim::Print(...) -> ()", print);
  ops.alias("aten::_print", "prim::Print");
  ops.effect("aten::warn(str message, int stacklevel=2) -> ()", warn);
  define_devices(ops);
  define_autocast(ops);
  define_initializers(ops);
  define_modes(ops);
}

}  // namespace rush::ops
