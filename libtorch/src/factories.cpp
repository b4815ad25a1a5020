// Tensors from a program's own memory and numbers.

#include "crossing.h"
#include "rushlight/jit/devices.h"
#include "rushlight/libtorch/functions.h"

namespace rush::libtorch {
namespace {

Dims dims_of(IntArrayRef numbers) { return std::span(numbers.data(), numbers.size()); }

template <typename T>
Tensor holding(const std::vector<Scalar>& numbers, IntArrayRef sizes) {
  std::vector<T> typed;
  typed.reserve(numbers.size());
  for (const Scalar& number : numbers) typed.push_back(number.to<T>());
  return Tensor(rush::Tensor::from(typed, dims_of(sizes)));
}

}  // namespace

Tensor from_blob(void* data, IntArrayRef sizes, IntArrayRef strides, const std::function<void(void*)>& deleter,
                 const TensorOptions& options) {
  TORCH_CHECK(sizes.size() == strides.size(), "the sizes ", sizes, " and the strides ", strides, " differ in number");
  return guarded([&] {
    const rush::TensorType type{own(options.dtype().toScalarType()), dims_of(sizes), dims_of(strides)};
    const auto over = [&](const std::shared_ptr<void>& owner) {
      return options.device().is_cpu() ? rush::Tensor::wrap(data, type, owner)
                                       : wrap_on(own(options.device()), data, type, owner);
    };
    // The first tensor checks the arguments, so that a failure leaves the memory with the caller.
    const rush::Tensor unowned = over(nullptr);
    return Tensor((deleter ? over({data, deleter}) : unowned).requires_grad_(options.requires_grad()));
  });
}

Tensor from_blob(void* data, IntArrayRef sizes, const std::function<void(void*)>& deleter,
                 const TensorOptions& options) {
  const Dims strides = options.has_memory_format()
                           ? dims_of(empty(sizes, dtype(kByte).memory_format(options.memory_format())).strides())
                           : guarded([&] { return rush::TensorType::contiguous({}, dims_of(sizes)).strides; });
  return from_blob(data, sizes, strides, deleter, options);
}

Tensor from_blob(void* data, IntArrayRef sizes, IntArrayRef strides, const TensorOptions& options) {
  return from_blob(data, sizes, strides, nullptr, options);
}

Tensor from_blob(void* data, IntArrayRef sizes, const TensorOptions& options) {
  return from_blob(data, sizes, std::function<void(void*)>(), options);
}

namespace detail {

TensorDataContainer::TensorDataContainer(std::initializer_list<TensorDataContainer> rows)
    : sizes_{static_cast<int64_t>(rows.size())} {
  if (rows.size() == 0) return;
  const std::vector<int64_t>& row_sizes = rows.begin()->sizes_;
  sizes_.insert(sizes_.end(), row_sizes.begin(), row_sizes.end());
  for (const TensorDataContainer& row : rows) {
    TORCH_CHECK(row.sizes_ == row_sizes, "the rows must have the same sizes, but one has ", IntArrayRef(row_sizes),
                " and another ", IntArrayRef(row.sizes_));
    numbers_.insert(numbers_.end(), row.numbers_.begin(), row.numbers_.end());
    if (row.type_ == ScalarType::Undefined) continue;
    for (const Tensor& number : row.exactly().unbind()) numbers_.push_back(number.item());
  }
}

Tensor TensorDataContainer::exactly() const {
  if (type_ != ScalarType::Undefined) return from_blob(const_cast<void*>(memory_), sizes_, type_);
  const auto any = [&](ScalarType type) { return std::ranges::count(numbers_, type, &Scalar::type) > 0; };
  if (any(kComplexDouble)) return holding<std::complex<double>>(numbers_, sizes_);
  if (any(kDouble) || numbers_.empty()) return holding<double>(numbers_, sizes_);
  return any(kLong) ? holding<int64_t>(numbers_, sizes_) : holding<bool>(numbers_, sizes_);
}

Tensor TensorDataContainer::convert_to_tensor(const TensorOptions& options) const {
  const Tensor exact = exactly();
  ScalarType type = exact.scalar_type();
  if (type == kInt) type = kLong;
  if (type == kFloat || type == kDouble) type = get_default_dtype_as_scalartype();
  if (options.has_dtype()) type = options.dtype().toScalarType();
  return exact.to(options.device(), type, false, /*copy=*/true).requires_grad_(options.requires_grad());
}

}  // namespace detail
}  // namespace rush::libtorch
