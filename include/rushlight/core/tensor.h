#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "rushlight/core/accessor.h"
#include "rushlight/core/dims.h"
#include "rushlight/core/dtype.h"
#include "rushlight/core/tensor_methods.h"

namespace rush {

class Storage;
class Indexed;
struct Ellipsis;
struct NewAxis;
struct Slice;

namespace autograd {
class Variable;
}

/// What the integers of a quantized tensor stand for: `(integer - zero_point) * scale`.
struct Quantization {
  std::vector<double> scales;
  std::vector<int64_t> zero_points;
  /// With an axis, there is a scale and a zero point for each position along it. Without, there is one of each.
  std::optional<int64_t> axis;
  /// Embedding tables have these along their axis, and no `zero_points`.
  std::vector<double> float_zero_points;

  friend bool operator==(const Quantization&, const Quantization&) = default;
};

/// All that there is to know about a tensor, short of where it lies and what it holds. Strides count elements.
struct TensorType {
  DType dtype = DType::Float32;
  Dims sizes;
  Dims strides;
  std::shared_ptr<const Quantization> quantization;  ///< Set if, and only if, the dtype is a quantized one.

  /// The type of a row-major tensor.
  static TensorType contiguous(DType dtype, const Dims& sizes);

  friend bool operator==(const TensorType& a, const TensorType& b);
};

/// A strided view of shared memory. Like PyTorch's, it is a handle: a copy is the same tensor. Beside the members
/// below it has PyTorch's methods, such as `view`, `sum` and `add_`, and `+=` and its like.
class Tensor : public detail::TensorMethods<Tensor> {
 public:
  /// An undefined tensor, which stands for an absent optional one. Only `defined()` may be asked of it.
  Tensor() = default;
  /// A view of `storage`, from `offset` elements on. Throws if it would reach outside.
  Tensor(std::shared_ptr<Storage> storage, TensorType type, int64_t offset = 0);

  /// A new tensor with uninitialised elements.
  static Tensor empty(const Dims& sizes, DType dtype = DType::Float32);
  static Tensor empty(TensorType type);

  /// A new tensor with a copy of `values`, in row-major order.
  template <typename T>
  static Tensor from(const std::vector<T>& values, const Dims& sizes) {
    Tensor result = with_count(values.size(), sizes, dtype_of<T>());
    T* next = static_cast<T*>(result.fresh_bytes());
    for (const T& value : values) *next++ = value;
    return result;
  }
  template <typename T>
  static Tensor from(const std::vector<T>& values) {
    return from(values, {static_cast<int64_t>(values.size())});
  }

  /// A tensor over the caller's memory, with no copy. The memory must outlive the tensor and its views, unless
  /// `owner` keeps it alive. A tensor over const memory refuses writes.
  static Tensor wrap(void* data, TensorType type, std::shared_ptr<const void> owner = nullptr);
  static Tensor wrap(const void* data, TensorType type, std::shared_ptr<const void> owner = nullptr);
  template <typename T>
  static Tensor wrap(T* data, const Dims& sizes) {
    return wrap(data, TensorType::contiguous(dtype_of<std::remove_const_t<T>>(), sizes));
  }

  bool defined() const { return impl_ != nullptr; }
  /// The same for all handles of one tensor, as Python's `id` is.
  const void* identity() const { return impl_.get(); }

  // Named as in PyTorch. `size` and `stride` take negative dimensions too.
  const TensorType& type() const { return read(Fact::Type).type; }
  DType dtype() const { return read(Fact::DType).type.dtype; }
  const Dims& sizes() const { return read(Fact::Sizes).type.sizes; }
  const Dims& strides() const { return read(Fact::Strides).type.strides; }
  int64_t dim() const { return read(Fact::Rank).type.sizes.size(); }
  int64_t size(int64_t dim) const;
  int64_t stride(int64_t dim) const;
  int64_t numel() const { return read(Fact::Count).numel; }
  bool is_contiguous() const;
  const std::shared_ptr<Storage>& storage() const { return impl_->storage; }
  int64_t offset() const { return impl_->offset; }

  /// Another view of the same storage, with `offset` counted from the storage's start.
  Tensor view_at(const Dims& sizes, const Dims& strides, int64_t offset) const;
  /// Makes this tensor, through all its handles, view what `other` views.
  void rebind(const Tensor& other) const;

  /// The first element; the others lie at `strides()` from it. Throws unless `T` matches the dtype.
  template <typename T>
  const T* data() const {
    return static_cast<const T*>(expect(dtype_of<T>()).bytes());
  }
  /// Likewise, for writing. Ask again for each round of writes: asking is what tells a model that a weight changed.
  template <typename T>
  T* mutable_data() const {
    return static_cast<T*>(expect(dtype_of<T>()).mutable_bytes());
  }
  const void* bytes() const;
  void* mutable_bytes() const;

  /// The elements by their positions, as in `x.accessor<float, 2>()[i][j]`. It is valid while the tensor is. Unless `T`
  /// is const it is for writing, and like `mutable_data` must be asked for again for each round of writes.
  template <typename T, size_t kRank>
  TensorAccessor<T, kRank> accessor() const {
    void* first = std::is_const_v<T> ? fresh_bytes() : mutable_bytes();
    expect(dtype_of<std::remove_const_t<T>>()).expect_rank(kRank);
    return {static_cast<T*>(first), sizes().data(), strides().data()};
  }

  /// Python's `x[...]`, which can be assigned to. Several indices go in braces: `x[{0, Slice{1, 3}}] = 5`.
  /// These need rushlight/ops/indexing.h.
  Indexed operator[](int64_t position) const;
  Indexed operator[](const Slice& slice) const;
  Indexed operator[](const Tensor& positions_or_mask) const;
  Indexed operator[](const std::vector<std::variant<int64_t, Slice, Ellipsis, NewAxis, Tensor>>& indices) const;
  Indexed operator[](std::initializer_list<std::variant<int64_t, Slice, Ellipsis, NewAxis, Tensor>> indices) const;

  /// The elements in row-major order, converted to `T`.
  template <typename T>
  std::vector<T> to_vector() const {
    const Tensor dense = dense_copy(dtype_of<T>());
    return std::vector<T>(dense.data<T>(), dense.data<T>() + numel());
  }
  /// The only element, converted to `T`.
  template <typename T>
  T item() const {
    return *expect_one().dense_copy(dtype_of<T>()).template data<T>();
  }
  /// A contiguous copy of the elements, converted to `dtype`.
  Tensor dense_copy(DType dtype) const;

  /// Gradients, as in PyTorch. `grad()` is undefined until a backward pass reaches the tensor.
  bool requires_grad() const;
  const Tensor& requires_grad_(bool required = true) const;
  bool is_leaf() const;
  Tensor grad() const;
  void set_grad(const Tensor& gradient) const;
  /// A view of the same elements that gradients don't flow through.
  Tensor detach() const;
  /// Adds to the `grad()` of each leaf that this tensor was computed from. One of several elements needs `gradient`.
  void backward(const Tensor& gradient = {}, bool retain_graph = false, bool create_graph = false) const;
  /// Where the library keeps all that. Null for a tensor that gradients have never concerned.
  std::shared_ptr<autograd::Variable>& variable() const { return impl_->variable; }

 private:
  friend class Tracer;

  /// What code can learn about a tensor without calling an operator. A trace has to guard it.
  enum class Fact : uint8_t { Type, DType, Rank, Size, Sizes, Count, Strides, Contiguity, Elements };

  struct Impl {
    std::shared_ptr<Storage> storage;
    TensorType type;
    int64_t offset;
    int64_t numel;
    std::shared_ptr<autograd::Variable> variable;
    bool traced = false;
  };

  const Impl& read(Fact fact, int64_t dim = 0) const {
    if (impl_->traced) [[unlikely]] {
      report(fact, dim);
    }
    return *impl_;
  }
  void report(Fact fact, int64_t dim = 0) const;

  static Tensor with_count(size_t count, const Dims& sizes, DType dtype);
  void* fresh_bytes() const { return const_cast<void*>(bytes()); }
  const Tensor& expect(DType dtype) const;
  const Tensor& expect_one() const;
  void expect_rank(int64_t rank) const;

  std::shared_ptr<Impl> impl_;
};

/// The dtype and sizes, such as "float32[1, 1000]".
std::string describe(const TensorType& type);

}  // namespace rush
