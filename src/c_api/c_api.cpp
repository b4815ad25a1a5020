#include "rushlight/c_api.h"

#include <cstring>

#include "base/check.h"
#include "base/input_stream.h"
#include "frontend/model_file.h"
#include "rushlight/jit/devices.h"
#include "rushlight/jit/script_module.h"

struct rush_value {
  rush::Value value;
};

namespace {

using rush::Value;

static_assert(RUSH_TENSOR == static_cast<int>(Value::Kind::Tensor) &&
              RUSH_OBJECT == static_cast<int>(Value::Kind::Object));

thread_local char last_error[4096];

/// Stands for the failure that made an argument null, whose message is kept.
struct NullArgument {};

template <typename T>
T* given(T* pointer) {
  if (pointer == nullptr) throw NullArgument();
  return pointer;
}

const Value& held(const rush_value* value) { return given(value)->value; }

/// Lets no exception through.
template <typename Result, typename Work>
Result guarded(Result failure, const Work& work) noexcept {
  try {
    return work();
  } catch (const std::exception& error) {
    std::snprintf(last_error, sizeof(last_error), "%s", error.what());
  } catch (...) {
    if (last_error[0] == '\0') std::snprintf(last_error, sizeof(last_error), "an argument is NULL");
  }
  return failure;
}

rush_value* make(const auto& work) {
  return guarded<rush_value*>(nullptr, [&] { return new rush_value{work()}; });
}

int64_t number(const auto& work) noexcept { return guarded<int64_t>(-1, work); }

std::vector<Value> values_of(rush_value* const* items, size_t count) {
  std::vector<Value> values(count);
  for (size_t i = 0; i < count; ++i) values[i] = held(given(items)[i]);
  return values;
}

rush::Dims shape_of(const int64_t* sizes, size_t rank) {
  rush::Dims shape;
  for (size_t d = 0; d < rank; ++d) shape.push_back(given(sizes)[d]);
  return shape;
}

const rush::Dict::Entry& entry_at(const rush_value* dict, int64_t position) {
  const auto& entries = held(dict).dict().entries();
  rush::check(position >= 0 && position < std::ssize(entries), "the position {} is out of range for {} entries",
              position, entries.size());
  return entries[position];
}

}  // namespace

const char* rush_last_error() { return last_error; }
void rush_free(rush_value* value) { delete value; }

rush_value* rush_load(const char* path, int threads) { return rush_load_limited(path, threads, 0, 0); }

rush_value* rush_load_limited(const char* path, int threads, double timeout, int64_t max_memory) {
  return make([&] {
    return rush::nn::as_value(
        rush::load(given(path), {.threads = threads, .timeout = timeout, .max_memory = max_memory}));
  });
}

rush_value* rush_load_bytes(const void* data, size_t size, int threads, double timeout, int64_t max_memory) {
  return make([&] {
    const std::span contents(static_cast<const std::byte*>(given(data)), size);
    return rush::nn::as_value(rush::load(contents, {.threads = threads, .timeout = timeout, .max_memory = max_memory}));
  });
}

rush_value* rush_load_stream(int64_t (*read)(void* stream, void* buffer, size_t capacity), void* stream, int threads,
                             double timeout, int64_t max_memory) {
  return make([&] {
    const auto fill = [&](std::span<std::byte> space) { return given(read)(stream, space.data(), space.size()); };
    return rush::nn::as_value(
        rush::archive::load_model(rush::kStreamName, [&] { return rush::read_to_end(fill); },
                                  {.threads = threads, .timeout = timeout, .max_memory = max_memory}));
  });
}

rush_value* rush_call(const rush_value* model, const char* method, rush_value* const* arguments,
                      const char* const* names, size_t count) {
  return make([&] {
    rush::nn::Module* module = rush::nn::as_module(held(model));
    rush::check(module != nullptr, "{} can't be called", describe(held(model)));
    const std::vector<Value> values = values_of(arguments, count);
    rush::Arguments all;
    for (size_t i = 0; i < count; ++i) {
      const bool is_named = names != nullptr && names[i] != nullptr;
      is_named ? all.add(rush::kw(names[i], values[i])) : all.add(values[i]);
    }
    return module->call(all, method != nullptr ? method : "__call__");
  });
}

rush_value* rush_none() {
  return make([] { return Value(); });
}
rush_value* rush_bool(int flag) {
  return make([&] { return flag != 0; });
}
rush_value* rush_int(int64_t number) {
  return make([&] { return number; });
}
rush_value* rush_float(double number) {
  return make([&] { return number; });
}
rush_value* rush_string(const char* text) {
  return make([&] { return given(text); });
}
rush_value* rush_tuple(rush_value* const* items, size_t count) {
  return make([&] { return rush::Tuple(values_of(items, count)); });
}
rush_value* rush_list(rush_value* const* items, size_t count) {
  return make([&] { return rush::List(values_of(items, count)); });
}

rush_value* rush_tensor(const void* data, rush_dtype dtype, const int64_t* sizes, size_t rank) {
  return make([&] {
    rush::Tensor tensor = rush::Tensor::empty(shape_of(sizes, rank), rush::dtype_from_code(dtype));
    if (tensor.numel() > 0) std::memcpy(tensor.mutable_bytes(), given(data), tensor.numel() * size_of(tensor.dtype()));
    return tensor;
  });
}

rush_value* rush_dict(const char* const* keys, rush_value* const* items, size_t count) {
  return make([&] {
    rush::Dict dict;
    for (size_t i = 0; i < count; ++i) dict.set(given(given(keys)[i]), held(given(items)[i]));
    return dict;
  });
}

int rush_kind_of(const rush_value* value) {
  return number([&] { return static_cast<int>(held(value).kind()); });
}

int rush_to_int(const rush_value* value, int64_t* number) {
  return guarded(-1, [&] { return *given(number) = held(value).to_int(), 0; });
}

int rush_to_float(const rush_value* value, double* number) {
  return guarded(-1, [&] { return *given(number) = held(value).to_float(), 0; });
}

const char* rush_to_string(const rush_value* value) {
  return guarded<const char*>(nullptr, [&] { return held(value).string().c_str(); });
}

int64_t rush_length(const rush_value* container) {
  return number([&] {
    return held(container).is_dict() ? held(container).dict().entries().size() : held(container).items().size();
  });
}

rush_value* rush_item(const rush_value* container, int64_t position) {
  return make([&] {
    return held(container).is_dict() ? entry_at(container, position).second : Value(held(container)[position]);
  });
}

rush_value* rush_key(const rush_value* dict, int64_t position) {
  return make([&] { return entry_at(dict, position).first; });
}

rush_value* rush_get(const rush_value* value, const char* name) {
  return make([&] {
    return held(value).is_object() ? held(value).object()->attr(given(name)) : Value(held(value)[given(name)]);
  });
}

int rush_tensor_dtype(const rush_value* tensor) {
  return number([&] { return static_cast<int>(held(tensor).tensor().dtype()); });
}
int64_t rush_tensor_rank(const rush_value* tensor) {
  return number([&] { return held(tensor).tensor().dim(); });
}
int64_t rush_tensor_size(const rush_value* tensor, int64_t dim) {
  return number([&] { return held(tensor).tensor().size(dim); });
}

int64_t rush_tensor_read(const rush_value* tensor, rush_dtype dtype, void* elements, size_t capacity) {
  return number([&] {
    const rush::Tensor dense = held(tensor).tensor().dense_copy(rush::dtype_from_code(dtype));
    rush::check(dense.numel() <= capacity, "the tensor has {} elements, and there is room for {}", dense.numel(),
                capacity);
    if (dense.numel() > 0) std::memcpy(given(elements), dense.bytes(), dense.numel() * size_of(dense.dtype()));
    return dense.numel();
  });
}

rush_value* rush_to_device(const rush_value* model_or_tensor, const char* device) {
  return make([&]() -> Value {
    const Value& value = held(model_or_tensor);
    rush::nn::Module* module = rush::nn::as_module(value);
    if (module == nullptr) return rush::to(value.tensor(), rush::Device{given(device)});
    rush::to(module->self(), {given(device)});
    return value;
  });
}

rush_value* rush_tensor_on(const char* device, void* data, rush_dtype dtype, const int64_t* sizes, size_t rank) {
  return make([&] {
    return rush::wrap_on({given(device)}, data,
                         rush::TensorType::contiguous(rush::dtype_from_code(dtype), shape_of(sizes, rank)));
  });
}

const void* rush_tensor_device_pointer(const rush_value* tensor) {
  return guarded<const void*>(nullptr, [&] { return rush::device_pointer(held(tensor).tensor()); });
}

int64_t rush_tensor_stride(const rush_value* tensor, int64_t dim) {
  return number([&] { return held(tensor).tensor().stride(dim); });
}

int rush_wait_for_stream(const char* device, void* stream) {
  return guarded(-1, [&] { return rush::wait_for_stream({given(device)}, stream), 0; });
}

int rush_make_stream_wait(const char* device, void* stream) {
  return guarded(-1, [&] { return rush::make_stream_wait({given(device)}, stream), 0; });
}
