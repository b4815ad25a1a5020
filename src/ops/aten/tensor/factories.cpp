#include <algorithm>
#include <cmath>

#include "base/budget.h"
#include "ops/aten/tensor/memory_format.h"
#include "ops/dispatch/define.h"

namespace rush::ops {
namespace {

using Format = std::optional<int64_t>;

Tensor filled(const TensorType& type, const Value& number) { return copy_as(scalar_tensor(number, type.dtype), type); }

Tensor filled(const Dims& sizes, const Value& number, DType dtype) {
  return filled(TensorType::contiguous(dtype, sizes), number);
}

Tensor filled_like(const Tensor& x, const Value& number, TensorOptions options, Format format) {
  return filled({options.dtype.value_or(x.dtype()), x.sizes(), strides_in(format, x.type())}, number);
}

Tensor empty_strided(const Dims& sizes, const Dims& strides, DType dtype) {
  return filled(Dims{extent({dtype, sizes, strides})}, 0, dtype).view_at(sizes, strides, 0);
}

Tensor empty_permuted(const Dims& sizes, const Dims& order, TensorOptions options) {
  check(std::ranges::is_permutation(order, Dims::range(sizes.size())),
        "{} is not a permutation of the dimensions of {}", order, sizes);
  return filled({options.dtype.value_or(default_dtype()), sizes, dense_strides(sizes, order)}, 0);
}

template <typename T>
Tensor progression(T start, T step, double count) {
  check(count >= 0 && count < 0x1p62, "the start {} and the step {} never reach the end", start, step);
  const Tensor result = Tensor::empty({static_cast<int64_t>(count)}, dtype_of<T>());
  T* values = result.mutable_data<T>();
  for (int64_t i = 0; i < result.numel(); ++i) values[i] = start + static_cast<T>(i) * step;
  return result;
}

Tensor arange_by(const Value& start, const Value& end, const Value& step, TensorOptions options) {
  const bool whole = !start.is_float() && !end.is_float() && !step.is_float();
  const DType dtype = options.dtype.value_or(whole ? DType::Int64 : default_dtype());
  const auto integer = [](const Value& number) { return scalar_tensor(number, DType::Int64).item<int64_t>(); };
  if (!whole && dtype == DType::Int64) return arange_by(integer(start), integer(end), integer(step), options);
  const double span =
      whole ? checked_add(end.to_int(), checked_mul(start.to_int(), -1)) : end.to_float() - start.to_float();
  const double steps = span / step.to_float();
  const double count = steps < 0 ? steps : std::ceil(steps);
  if (!whole && !is_integer(dtype)) return progression(start.to_float(), step.to_float(), count).dense_copy(dtype);
  return progression(integer(start), integer(step), count).dense_copy(dtype);
}

/// Flattens nested lists of numbers, whose sizes from `depth` on it checks or learns.
void flatten_into(std::vector<Value>& numbers, Dims& sizes, const Value& data, int64_t depth) {
  constexpr int64_t kDeepest = 64;
  if (data.is_number()) {
    check(depth == sizes.size(), "the lists are nested unevenly");
    return numbers.push_back(data);
  }
  const int64_t size = data.items().size();
  if (depth == sizes.size() && numbers.empty() && depth < kDeepest) {
    sizes.push_back(size);
    check_allocatable(sizes.product(), sizeof(Value));  // Lists that are shared may unfold to far more than they take.
  }
  check(depth < sizes.size() && sizes[depth] == size, "the lists are of uneven lengths");
  for (const Value& item : data.items()) flatten_into(numbers, sizes, item, depth + 1);
}

Tensor tensor_of(const Value& data, std::optional<DType> requested) {
  if (data.is_tensor()) return to(data.tensor(), requested.value_or(data.tensor().dtype()));
  std::vector<Value> numbers;
  Dims sizes;
  flatten_into(numbers, sizes, data, 0);
  const DType natural = result_type(numbers);
  const auto gather_as = [&](auto read) {
    std::vector<decltype(read(data))> values;
    values.reserve(numbers.size());
    for (const Value& number : numbers) values.push_back(read(number));
    return Tensor::from(values, sizes).dense_copy(requested.value_or(natural));
  };
  return natural == DType::Int64 ? gather_as(std::mem_fn(&Value::to_int)) : gather_as(std::mem_fn(&Value::to_complex));
}

/// `zeros`, `zeros_like` and `new_zeros`, or their like.
void define_constant(Definitions& ops, std::string_view name, int number) {
  ops.composite(
      fmt::format("aten::{}(SymInt[] size, *, TensorOptions, MemoryFormat? memory_format=None) -> Tensor", name),
      [number](const Dims& sizes, TensorOptions options, Format format) {
        const auto type = TensorType::contiguous(options.dtype.value_or(default_dtype()), sizes);
        return filled({type.dtype, sizes, strides_in(format, type)}, number);
      });
  ops.composite(
      fmt::format("aten::{}_like(Tensor self, *, TensorOptions, MemoryFormat? memory_format=None) -> Tensor", name),
      [number](const Tensor& x, TensorOptions options, Format format) {
        return filled_like(x, number, options, format);
      });
  ops.composite(fmt::format("aten::new_{}(Tensor self, SymInt[] size, *, TensorOptions) -> Tensor", name),
                [number](const Tensor& x, const Dims& sizes, TensorOptions options) {
                  return filled(sizes, number, options.dtype.value_or(x.dtype()));
                });
}

}  // namespace

void define_factories(Definitions& ops) {
  define_constant(ops, "zeros", 0);
  define_constant(ops, "ones", 1);
  define_constant(ops, "empty", 0);  // Model code never sees what the memory held before.
  ops.composite("aten::empty_strided(SymInt[] size, SymInt[] stride, *, TensorOptions) -> Tensor",
                [](const Dims& sizes, const Dims& strides, TensorOptions options) {
                  return empty_strided(sizes, strides, options.dtype.value_or(default_dtype()));
                });
  ops.composite("aten::new_empty_strided(Tensor self, SymInt[] size, SymInt[] stride, *, TensorOptions) -> Tensor",
                [](const Tensor& x, const Dims& sizes, const Dims& strides, TensorOptions options) {
                  return empty_strided(sizes, strides, options.dtype.value_or(x.dtype()));
                });
  ops.composite("aten::empty_permuted(SymInt[] size, int[] physical_layout, *, TensorOptions) -> Tensor",
                empty_permuted);

  ops.composite("rush::full(int[] size, Scalar value, ScalarType dtype) -> Tensor",
                [](const Dims& sizes, const Value& number, DType dtype) { return filled(sizes, number, dtype); });
  ops.composite("aten::full(SymInt[] size, Scalar fill_value, *, TensorOptions) -> Tensor",
                [](const Dims& sizes, const Value& number, TensorOptions options) {
                  return filled(sizes, number, options.dtype.value_or(natural_dtype(number)));
                });
  ops.composite(
      "aten::full_like(Tensor self, Scalar fill_value, *, TensorOptions, MemoryFormat? memory_format=None) -> Tensor",
      filled_like);
  ops.composite("aten::new_full(Tensor self, SymInt[] size, Scalar fill_value, *, TensorOptions) -> Tensor",
                [](const Tensor& x, const Dims& sizes, const Value& number, TensorOptions options) {
                  return filled(sizes, number, options.dtype.value_or(x.dtype()));
                });

  ops.composite("aten::arange(Scalar end, *, TensorOptions) -> Tensor",
                [](const Value& end, TensorOptions options) { return arange_by(0, end, 1, options); });
  ops.composite("aten::arange.start_step(Scalar start, Scalar end, Scalar step=1, *, TensorOptions) -> Tensor",
                arange_by);

  ops.composite("aten::range(Scalar start, Scalar end, Scalar step=1, *, TensorOptions) -> Tensor",
                [](double start, double end, double step, TensorOptions options) {
                  return progression(start, step, std::floor((end - start) / step) + 1)
                      .dense_copy(options.dtype.value_or(default_dtype()));
                });
  ops.composite("aten::_dim_arange(Tensor like, int dim) -> Tensor",
                [](const Tensor& x, int64_t dim) { return arange(x.size(dim)); });

  ops.composite(
      "aten::tensor(Scalar|t[] data, *, ScalarType? dtype=None, Device? device=None, bool requires_grad=False) -> "
      "Tensor",
      [](const Value& data, std::optional<DType> dtype, Unused, bool requires_grad) {
        const Tensor made = tensor_of(data, dtype);
        return requires_grad ? call("aten::requires_grad_", made) : made;
      });
  ops.composite("aten::as_tensor(Tensor|Scalar|t[] data, *, ScalarType? dtype=None, Device? device=None) -> Tensor",
                [](const Value& data, std::optional<DType> dtype, Unused) { return tensor_of(data, dtype); });
  ops.composite("aten::scalar_tensor(Scalar s, *, TensorOptions) -> Tensor",
                [](const Value& number, TensorOptions options) {
                  return scalar_tensor(number, options.dtype.value_or(default_dtype()));
                });
  ops.composite("prim::NumToTensor(Scalar a) -> Tensor", [](const Value& number) {
    return scalar_tensor(number, number.is_float()     ? DType::Float64
                                 : number.is_complex() ? DType::Complex128
                                                       : natural_dtype(number));
  });
}

}  // namespace rush::ops
