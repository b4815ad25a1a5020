// The members of Tensor that aren't operators, apart from those for gradients.

#include "crossing.h"
#include "rushlight/core/sharing.h"
#include "rushlight/jit/devices.h"
#include "rushlight/libtorch/functions.h"

namespace rush::libtorch {
namespace {

static_assert(sizeof(Tensor) == sizeof(rush::Tensor) && alignof(Tensor) == alignof(rush::Tensor));

rush::Tensor& held(const Tensor& tensor) { return const_cast<rush::Tensor&>(tensor.rushlight()); }

Indices own_indices(ArrayRef<indexing::TensorIndex> indices) {
  struct Convert {
    Index operator()(std::nullopt_t /*none*/) const { return NewAxis{}; }
    Index operator()(indexing::EllipsisIndexType /*ellipsis*/) const { return rush::Ellipsis{}; }
    Index operator()(bool flag) const { return rush::Tensor::from<bool>({flag}, {}); }
    Index operator()(int64_t position) const { return position; }
    Index operator()(const indexing::Slice& slice) const {
      return rush::Slice{slice.start, slice.stop, slice.step.value_or(1)};
    }
    Index operator()(const Tensor& tensor) const { return own(tensor); }
  };
  TORCH_CHECK(!indices.empty(), "the list of indices is empty");
  Indices result;
  for (const indexing::TensorIndex& index : indices) result.push_back(std::visit(Convert(), index.term));
  return result;
}

}  // namespace

Tensor::Tensor() noexcept : Tensor(rush::Tensor()) {}
Tensor::Tensor(rush::Tensor tensor) noexcept { new (held_) rush::Tensor(std::move(tensor)); }
Tensor::Tensor(const Tensor& other) noexcept : Tensor(other.rushlight()) {}
Tensor::Tensor(Tensor&& other) noexcept : Tensor(std::move(held(other))) {}
Tensor::~Tensor() { std::destroy_at(&held(*this)); }

const rush::Tensor& Tensor::rushlight() const noexcept {
  return *std::launder(reinterpret_cast<const rush::Tensor*>(held_));
}

Tensor& Tensor::operator=(const Tensor& other) & noexcept {  // NOLINT(bugprone-unhandled-self-assignment)
  held(*this) = other.rushlight();
  return *this;
}

Tensor& Tensor::operator=(Tensor&& other) & noexcept {
  held(*this) = std::move(held(other));
  return *this;
}

const rush::Tensor& own(const Tensor& tensor) {
  TORCH_CHECK(tensor.defined(), "the tensor is undefined");
  return tensor.rushlight();
}

std::vector<rush::Tensor> own(TensorList tensors) {
  std::vector<rush::Tensor> result;
  for (const Tensor& tensor : tensors) result.push_back(tensor.rushlight());
  return result;
}

bool Tensor::defined() const noexcept { return rushlight().defined(); }
bool Tensor::is_same(const Tensor& other) const noexcept {
  return rushlight().identity() == other.rushlight().identity();
}
bool Tensor::is_alias_of(const Tensor& other) const { return own(*this).storage() == own(other).storage(); }

// As in libtorch, an undefined tensor answers these as an empty vector would.
IntArrayRef Tensor::sizes() const {
  static constexpr int64_t kEmpty = 0;
  return defined() ? IntArrayRef(rushlight().sizes()) : IntArrayRef(kEmpty);
}
int64_t Tensor::numel() const { return defined() ? rushlight().numel() : 0; }
ScalarType Tensor::scalar_type() const {
  return defined() ? static_cast<ScalarType>(rushlight().dtype()) : ScalarType::Undefined;
}

IntArrayRef Tensor::strides() const { return own(*this).strides(); }

int64_t Tensor::size(int64_t dim) const {
  const int64_t rank = this->dim();
  TORCH_CHECK_INDEX(dim >= -rank && dim < rank, "a tensor of sizes ", sizes(), " has no dimension ", dim);
  return sizes()[dim < 0 ? dim + rank : dim];
}

int64_t Tensor::stride(int64_t dim) const {
  size(dim);
  return own(*this).stride(dim);
}

bool Tensor::is_contiguous(MemoryFormat memory_format) const {
  if (memory_format == MemoryFormat::Contiguous) return own(*this).is_contiguous();
  return detail::call<bool>("aten::is_contiguous", {*this, {"memory_format", memory_format}});
}

Device Tensor::device() const { return is_on_cpu(own(*this)) ? Device(kCPU) : Device(device_of(rushlight()).name); }

std::string Tensor::toString() const {
  return defined() ? str(is_quantized() ? "Quantized" : "", type()) : "UndefinedType";
}

void* Tensor::address(ScalarType type, bool is_for_writing) const {
  const rush::Tensor& tensor = own(*this);
  TORCH_CHECK(type == ScalarType::Undefined || type == scalar_type(), "expected scalar type ", type, " but found ",
              scalar_type());
  return guarded([&] {
    if (is_for_writing) expose_even_a_weight(tensor);
    return is_on_cpu(tensor) ? const_cast<void*>(tensor.bytes()) : device_pointer(tensor);
  });
}

Scalar Tensor::item() const {
  const rush::Tensor& x = own(*this);
  return guarded([&]() -> Scalar {
    if (x.dtype() == DType::Bool) return x.item<bool>();
    if (is_integer(x.dtype())) return x.item<int64_t>();
    return rush::is_complex(x.dtype()) ? Scalar(x.item<std::complex<double>>()) : Scalar(x.item<double>());
  });
}

Tensor Tensor::operator[](int64_t position) const {
  TORCH_CHECK_INDEX(position >= -size(0) && position < size(0), "a tensor of sizes ", sizes(), " has no row ",
                    position);
  return select(0, position);
}

Tensor Tensor::operator[](const Scalar& position) const {
  TORCH_CHECK_INDEX(position.isIntegral(false), "a position must be an integer, but it is ", position);
  return (*this)[position.toLong()];
}

Tensor Tensor::operator[](const Tensor& position) const {
  TORCH_CHECK_INDEX(position.dim() == 0, "[] takes one position, not a tensor of sizes ", position.sizes(),
                    ". Use index()");
  return (*this)[position.item()];
}

Tensor Tensor::index(ArrayRef<indexing::TensorIndex> indices) const {
  return guarded([&] { return Tensor(rush::index(own(*this), own_indices(indices))); });
}

Tensor& Tensor::index_put_(ArrayRef<indexing::TensorIndex> indices, const Tensor& values) const {
  guarded([&] { rush::index_put_(own(*this), own_indices(indices), own(values)); });
  return const_cast<Tensor&>(*this);
}

Tensor& Tensor::index_put_(ArrayRef<indexing::TensorIndex> indices, const Scalar& value) const {
  guarded([&] { rush::index_put_(own(*this), own_indices(indices), own(value)); });
  return const_cast<Tensor&>(*this);
}

}  // namespace rush::libtorch
