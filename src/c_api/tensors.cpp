// The C API's tensors: their types, their memory, where they lie, and the operators on them.

#include <cstring>

#include "base/check.h"
#include "c_api/boundary.h"
#include "rushlight/jit/devices.h"
#include "rushlight/ops/call.h"

using namespace rush;
using namespace rush::c_api;

namespace {

Dims dims_of(const int64_t* numbers, size_t rank) {
  Dims dims;
  for (size_t d = 0; d < rank; ++d) dims.push_back(given(numbers)[d]);
  return dims;
}

/// With null `strides`, it is row-major.
TensorType type_of(rush_dtype dtype, const int64_t* sizes, const int64_t* strides, size_t rank) {
  if (strides == nullptr) return TensorType::contiguous(dtype_from_code(dtype), dims_of(sizes, rank));
  return {dtype_from_code(dtype), dims_of(sizes, rank), dims_of(strides, rank)};
}

/// Tells the lender when the last tensor over its memory has gone.
struct Loan {
  Loan() = default;
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;
  ~Loan() {
    if (release != nullptr) release(context);
  }

  void (*release)(void*) = nullptr;
  void* context = nullptr;
};

rush_value* borrow(auto* data, TensorType type, void (*release)(void*), void* context) {
  const auto loan = std::make_shared<Loan>();
  rush_value* tensor = new_handle(Tensor::wrap(data, std::move(type), loan));
  // Only now, since after a failure the memory is still the caller's.
  loan->release = release;
  loan->context = context;
  return tensor;
}

/// An empty tensor may have no memory, but null would mean a failure.
template <typename Void>
Void* never_null(Void* data) {
  static std::max_align_t nothing;
  return data != nullptr ? data : &nothing;
}

}  // namespace

rush_value* rush_tensor(const void* data, rush_dtype dtype, const int64_t* sizes, size_t rank) {
  return make([&] {
    Tensor tensor = Tensor::empty(type_of(dtype, sizes, nullptr, rank));
    if (tensor.numel() > 0) std::memcpy(tensor.mutable_bytes(), given(data), tensor.numel() * size_of(tensor.dtype()));
    return tensor;
  });
}

rush_value* rush_tensor_borrow(void* data, rush_dtype dtype, const int64_t* sizes, const int64_t* strides, size_t rank,
                               void (*release)(void* context), void* context) {
  return guarded<rush_value*>(nullptr,
                              [&] { return borrow(data, type_of(dtype, sizes, strides, rank), release, context); });
}

rush_value* rush_tensor_borrow_const(const void* data, rush_dtype dtype, const int64_t* sizes, const int64_t* strides,
                                     size_t rank, void (*release)(void* context), void* context) {
  return guarded<rush_value*>(nullptr,
                              [&] { return borrow(data, type_of(dtype, sizes, strides, rank), release, context); });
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

int64_t rush_tensor_stride(const rush_value* tensor, int64_t dim) {
  return number([&] { return held(tensor).tensor().stride(dim); });
}

int64_t rush_tensor_read(const rush_value* tensor, rush_dtype dtype, void* elements, size_t capacity) {
  return number([&] {
    const Tensor dense = held(tensor).tensor().dense_copy(dtype_from_code(dtype));
    check(dense.numel() <= capacity, "the tensor has {} elements, and there is room for {}", dense.numel(), capacity);
    if (dense.numel() > 0) std::memcpy(given(elements), dense.bytes(), dense.numel() * size_of(dense.dtype()));
    return dense.numel();
  });
}

const void* rush_tensor_data(const rush_value* tensor) {
  return guarded<const void*>(nullptr, [&] { return never_null(held(tensor).tensor().bytes()); });
}

void* rush_tensor_mutable_data(const rush_value* tensor) {
  return guarded<void*>(nullptr, [&] { return never_null(held(tensor).tensor().mutable_bytes()); });
}

rush_value* rush_call_operator(const char* name, rush_value* const* arguments, const char* const* names, size_t count) {
  return make([&] { return call_operator(given(name), arguments_of(arguments, names, count)); });
}

rush_value* rush_to_device(const rush_value* model_or_tensor, const char* device) {
  return make([&]() -> Value {
    const Value& value = held(model_or_tensor);
    nn::Module* module = nn::as_module(value);
    if (module == nullptr) return to(value.tensor(), Device{given(device)});
    to(module->self(), {given(device)});
    return value;
  });
}

rush_value* rush_tensor_on(const char* device, void* data, rush_dtype dtype, const int64_t* sizes, size_t rank) {
  return make([&] { return wrap_on({given(device)}, data, type_of(dtype, sizes, nullptr, rank)); });
}

const void* rush_tensor_device_pointer(const rush_value* tensor) {
  return guarded<const void*>(nullptr, [&] { return device_pointer(held(tensor).tensor()); });
}

int rush_wait_for_stream(const char* device, void* stream) {
  return status([&] { wait_for_stream({given(device)}, stream); });
}

int rush_make_stream_wait(const char* device, void* stream) {
  return status([&] { make_stream_wait({given(device)}, stream); });
}
