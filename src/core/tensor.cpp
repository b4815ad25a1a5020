#include "rushlight/core/tensor.h"

#include "base/check.h"
#include "base/context.h"
#include "base/memory.h"
#include "core/copy.h"
#include "core/format.h"
#include "core/layout.h"
#include "core/quantization.h"
#include "core/storage.h"
#include "core/tracer.h"
#include "core/view.h"

namespace rush {
namespace {

int64_t byte_extent(const TensorType& type) { return checked_mul(extent(type), size_of(type.dtype)); }

Tensor wrap_as(Storage::Access access, void* data, TensorType type, std::shared_ptr<const void> owner) {
  const int64_t size = byte_extent(type);
  check(data != nullptr || size == 0, "a {} tensor can't wrap a null pointer", type);
  const int64_t alignment = size_of(type.dtype) / (is_complex(type.dtype) ? 2 : 1);
  check(reinterpret_cast<uintptr_t>(data) % alignment == 0, "the memory of a {} tensor must be aligned to {} bytes",
        type, alignment);
  return {make_recycled<Storage>(static_cast<std::byte*>(data), size, std::move(owner), access), std::move(type)};
}

int64_t existing_dim(const Dims& sizes, int64_t dim) {
  check(!sizes.empty(), "dimension {} was asked of a tensor with no dimensions", dim);
  return wrap_dim(dim, sizes.size());
}

}  // namespace

TensorType TensorType::contiguous(DType dtype, const Dims& sizes) { return {dtype, sizes, contiguous_strides(sizes)}; }

bool operator==(const TensorType& a, const TensorType& b) {
  if (a.dtype != b.dtype || a.sizes != b.sizes || a.strides != b.strides) return false;
  return a.quantization == b.quantization || (a.quantization && b.quantization && *a.quantization == *b.quantization);
}

Tensor::Tensor(std::shared_ptr<Storage> storage, TensorType type, int64_t offset) {
  const int64_t reach = extent(type);
  const int64_t held = storage->size() / size_of(type.dtype);
  check(offset >= 0 && (reach == 0 || checked_add(offset, reach) <= held),
        "a {} view with strides {} at offset {} reaches outside its storage of {} elements", type, type.strides, offset,
        held);
  if (is_quantized(type.dtype) || type.quantization) check_quantization(type);
  const int64_t numel = type.sizes.product();
  impl_ = make_recycled<Impl>(Impl{std::move(storage), std::move(type), offset, numel});
}

Tensor Tensor::empty(const Dims& sizes, DType dtype) { return empty(TensorType::contiguous(dtype, sizes)); }

Tensor Tensor::empty(TensorType type) {
  std::shared_ptr<Storage> storage = Storage::allocate(byte_extent(type));
  return {std::move(storage), std::move(type)};
}

Tensor Tensor::with_count(size_t count, const Dims& sizes, DType dtype) {
  check(sizes.product() == count, "the shape {} takes {} values, but {} were given", sizes, sizes.product(), count);
  return empty(sizes, dtype);
}

Tensor Tensor::wrap(void* data, TensorType type, std::shared_ptr<const void> owner) {
  return wrap_as(Storage::Access::Exposed, data, std::move(type), std::move(owner));
}

Tensor Tensor::wrap(const void* data, TensorType type, std::shared_ptr<const void> owner) {
  return wrap_as(Storage::Access::ReadOnly, const_cast<void*>(data), std::move(type), std::move(owner));
}

int64_t Tensor::size(int64_t dim) const {
  const int64_t position = existing_dim(impl_->type.sizes, dim);
  return read(Fact::Size, dim).type.sizes[position];
}

int64_t Tensor::stride(int64_t dim) const { return strides()[existing_dim(strides(), dim)]; }

bool Tensor::is_contiguous() const {
  const TensorType& own = read(Fact::Contiguity).type;
  if (impl_->numel == 0) return true;
  int64_t expected = 1;
  for (int64_t d = own.sizes.size() - 1; d >= 0; --d) {
    if (own.sizes[d] != 1 && own.strides[d] != expected) return false;
    expected *= own.sizes[d];
  }
  return true;
}

void Tensor::report(Fact fact, int64_t dim) const {
  if (Tracer* tracer = context().tracer) tracer->read(*this, fact, dim);
}

Tensor Tensor::view_at(const Dims& sizes, const Dims& strides, int64_t offset) const {
  const std::shared_ptr<const Quantization>& quantization = impl_->type.quantization;
  check<UnsupportedError>(!quantization || !quantization->axis || sizes == impl_->type.sizes,
                          "a tensor with a scale for each channel can't be reshaped. Dequantize it first");
  return view_of(*this, {dtype(), sizes, strides, quantization}, offset);
}

void Tensor::rebind(const Tensor& other) const {
  if (storage()->is_weight()) storage()->invalidate_plans();  // They know the tensor by its old shape.
  if (context().in_model) storage()->mark_state();
  const bool stays_leaf = requires_grad() && is_leaf() && !other.requires_grad();
  *impl_ = *other.impl_;
  if (stays_leaf) {
    impl_->variable = nullptr;
    requires_grad_();
  }
}

const void* Tensor::bytes() const {
  check(!storage()->is_symbolic(), "the values of a {} tensor aren't known until its plan runs", impl_->type);
  report(Fact::Elements);  // Whether or not it is marked: the values of a module's state change from call to call.
  return storage()->data() + (impl_->numel == 0 ? 0 : offset() * size_of(impl_->type.dtype));
}

void* Tensor::mutable_bytes() const {
  storage()->will_write();
  return fresh_bytes();
}

Tensor Tensor::dense_copy(DType dtype) const {
  if (const std::shared_ptr<const Quantization>& quantization = impl_->type.quantization) {
    if (dtype != impl_->type.dtype) return real_values(*this).dense_copy(dtype);
    return quantized_view(integers_of(*this).dense_copy(stored_dtype(dtype)), quantization);
  }
  Tensor result = empty(impl_->type.sizes, dtype);
  StridedCopy(result.type(), impl_->type)(result.fresh_bytes(), bytes());
  return result;
}

const Tensor& Tensor::expect(DType dtype) const {
  check(this->dtype() == dtype, "the tensor is {}, but its elements were asked for as {}", impl_->type, dtype);
  return *this;
}

const Tensor& Tensor::expect_one() const {
  check(numel() == 1, "a {} tensor has {} elements, so it can't be read as one number", impl_->type, numel());
  return *this;
}

void Tensor::expect_rank(int64_t rank) const {
  check(dim() == rank, "a {} tensor has {} dimensions, but it was asked for with {}", impl_->type, dim(), rank);
}

Tensor view_of(const Tensor& x, TensorType type, int64_t offset) {
  Tensor view(x.storage(), std::move(type), offset);
  if (x.variable() || x.storage()->history()) autograd::follow(x, view);
  return view;
}

std::string describe(const TensorType& type) { return fmt::format("{}{}", type.dtype, type.sizes); }

}  // namespace rush
