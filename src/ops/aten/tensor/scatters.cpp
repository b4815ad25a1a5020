#include <algorithm>
#include <cstring>

#include "base/watchdog.h"
#include "core/strided_loop.h"
#include "ops/aten/tensor/indices.h"
#include "ops/dispatch/compute.h"
#include "ops/dispatch/define.h"
#include "ops/dispatch/modes.h"

namespace rush::ops {
namespace {

/// Combines `count` elements, with steps that count elements.
using RowCombiner = void (*)(void* to, int64_t to_step, const void* from, int64_t from_step, int64_t count);

template <typename T, Combine kHow>
void combine_row(void* to, int64_t to_step, const void* from, int64_t from_step, int64_t count) {
  using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
  for (int64_t i = 0; i < count; ++i) {
    T& a = static_cast<T*>(to)[i * to_step];
    const T b = static_cast<const T*>(from)[i * from_step];
    if constexpr (kHow == Combine::Replace) a = b;
    if constexpr (kHow == Combine::Sum) a = static_cast<Wrapping>(a) + static_cast<Wrapping>(b);
    if constexpr (kHow == Combine::Product) a = static_cast<Wrapping>(a) * static_cast<Wrapping>(b);
    if constexpr (kHow == Combine::Maximum) a = b > a || std::isnan(static_cast<double>(b)) ? b : a;
    if constexpr (kHow == Combine::Minimum) a = b < a || std::isnan(static_cast<double>(b)) ? b : a;
  }
}

RowCombiner row_combiner(DType dtype, Combine how) {
  switch (how) {
    case Combine::Replace:
      return visit_width(dtype, []<typename T>() -> RowCombiner { return combine_row<T, Combine::Replace>; });
    case Combine::Sum:
    case Combine::Product:
      return Numbers::visit(dtype, [&]<typename T>() {
        return how == Combine::Sum ? combine_row<T, Combine::Sum> : combine_row<T, Combine::Product>;
      });
    default:
      return Reals::visit(dtype, [&]<typename T>() {
        return how == Combine::Maximum ? combine_row<T, Combine::Maximum> : combine_row<T, Combine::Minimum>;
      });
  }
}

/// It runs on one thread, so that the elements for one place are combined in order, as in PyTorch.
void prepare_scatter(Step& step, const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source, Combine how) {
  dim = wrap_dim(dim, x.dim());
  const Dims& sizes = index.sizes();
  bool fits = x.dim() > 0 && index.dim() == x.dim() && source.dim() == x.dim();
  for (int64_t d = 0; fits && d < x.dim(); ++d)
    fits = sizes[d] <= source.size(d) && (d == dim || sizes[d] <= x.size(d));
  check(fits, "the index {} must fit in the source {}, and in the input {} outside dimension {}", sizes, source.sizes(),
        x.sizes(), dim);
  require_index_dtype(index);
  require_same_dtype(x, source, "source");

  const DType dtype = how == Combine::Replace ? x.dtype() : compute_dtype(x.dtype());
  // An index or a source that is expanded is read as it lies, unless it has to be converted.
  const TensorType index_type = readable_as(index, DType::Int64);
  const TensorType source_type = readable_as(source, dtype);
  const Operand before = step.input(x, dtype);
  const Operand positions = step.input(index, index_type);
  const Operand from = step.input(source, source_type);
  const Operand to = step.output(x.dtype(), x.sizes(), dtype);
  if (dtype == x.dtype() && x.is_contiguous()) step.overwritable = before;

  const Dims strides = contiguous_strides(x.sizes());
  const StridedLoop loop(sizes,
                         {contiguous_strides(sizes), index_type.strides, source_type.strides, strides.with(dim, 0)});
  step.run([=, combine = row_combiner(dtype, how), width = size_of(dtype), numel = x.numel(), size = x.size(dim),
            stride = strides[dim]](const Memory& m) {
    if (m.get<void>(to) != m.get<void>(before)) std::memcpy(m.get<void>(to), m.get<void>(before), numel * width);
    loop.visit([&](const int64_t* at, int64_t count) {
      // An expanded index and source may stand for far more elements than memory holds.
      constexpr int64_t kLongestRun = 4096;
      for (int64_t i = 0, run = 0; i < count; i += run) {
        if (i % kLongestRun == 0) checkpoint(std::min(count - i, kLongestRun));
        run = loop.step(1) == 0 ? std::min(count - i, kLongestRun) : 1;  // The elements that share one index.
        const int64_t position = checked_index(m.get<int64_t>(positions)[at[1] + i * loop.step(1)], size);
        combine(m.get<std::byte>(to) + (at[3] + i * loop.step(3) + position * stride) * width, loop.step(3),
                m.get<std::byte>(from) + (at[2] + i * loop.step(2)) * width, loop.step(2), run);
      }
    });
  });
}

/// The source is a tensor at least as large as the index, or a number.
Tensor scatter(const Tensor& x, int64_t dim, const Tensor& index, const Value& source, Combine how) {
  if (index.numel() == 0) return call("aten::clone", x, kw("memory_format", 0));
  const auto ranked = [](const Tensor& t) { return t.dim() == 0 ? unsqueeze(t, 0) : t; };
  const Tensor values = source.is_tensor() ? source.tensor() : expand(scalar_tensor(source, x.dtype()), index.sizes());
  return view(call("rush::scatter", ranked(x), dim, ranked(index), ranked(values), static_cast<int64_t>(how)),
              x.sizes());
}

Tensor scatter_with(const Tensor& x, int64_t dim, const Tensor& index, const Value& source, const std::string& reduce) {
  check(reduce == "add" || reduce == "multiply", "reduce must be 'add' or 'multiply', but it is '{}'", reduce);
  return scatter(x, dim, index, source, reduce == "add" ? Combine::Sum : Combine::Product);
}

Tensor scatter_reduce(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source,
                      const std::string& reduce, bool include_self) {
  const auto reduced = [&](Combine how, const Value& neutral) {
    return scatter(include_self ? x : scatter(x, dim, index, neutral, Combine::Replace), dim, index, source, how);
  };
  if (reduce == "sum") return reduced(Combine::Sum, 0);
  if (reduce == "prod") return reduced(Combine::Product, 1);
  if (reduce == "amax" || reduce == "max") return reduced(Combine::Maximum, source);
  if (reduce == "amin" || reduce == "min") return reduced(Combine::Minimum, source);
  check(reduce == "mean", "reduce must be 'sum', 'prod', 'mean', 'amax' or 'amin', but it is '{}'", reduce);
  const Tensor counts = maximum(scatter(full(x.sizes(), include_self, DType::Int64), dim, index, 1, Combine::Sum), 1);
  const Value rounding = inexact(x.dtype()) == x.dtype() ? Value() : "floor";
  return to(call("aten::div", reduced(Combine::Sum, 0), counts, kw("rounding_mode", rounding)), x.dtype());
}

/// A vector of positions along `dim`, as an index with one entry for each element of those slices of `x`.
Tensor index_of_slices(const Tensor& x, int64_t dim, const Tensor& positions) {
  require_index_dtype(positions);
  check(positions.dim() <= 1, "the index {} has more than one dimension", positions.sizes());
  dim = wrap_dim(dim, x.dim());
  const Dims sizes = (x.dim() == 0 ? Dims{1} : x.sizes()).with(dim, positions.numel());
  return expand(view(to(positions, DType::Int64), Dims::filled(sizes.size(), 1).with(dim, positions.numel())), sizes);
}

/// The same for a `source` that must consist of just those slices.
Tensor index_of_slices(const Tensor& x, int64_t dim, const Tensor& positions, const Tensor& source) {
  Tensor index = index_of_slices(x, dim, positions);
  check(index.sizes() == (source.dim() == 0 ? Dims{1} : source.sizes()),
        "the source {} must hold {} slices of the input {} along dimension {}", source.sizes(), positions.numel(),
        x.sizes(), dim);
  return index;
}

Tensor index_add(const Tensor& x, int64_t dim, const Tensor& positions, const Tensor& source, const Value& alpha) {
  const Tensor scaled = alpha.to_complex() == 1.0 ? source : to(source * alpha, source.dtype());
  return scatter(x, dim, index_of_slices(x, dim, positions, source), scaled, Combine::Sum);
}

Tensor index_fill(const Tensor& x, int64_t dim, const Tensor& positions, const Value& value) {
  check(!value.is_tensor() || value.tensor().dim() == 0, "the value to fill with must have no dimensions");
  const Tensor index = index_of_slices(x, dim, ravel_index({positions}, {x.dim() == 0 ? 1 : x.size(dim)}));
  return scatter(x, dim, index, expand(to(as_tensor(value, x.dtype()), x.dtype()), index.sizes()), Combine::Replace);
}

}  // namespace

void define_scatters(Definitions& ops) {
  ops.primitive("rush::scatter(Tensor self, int dim, Tensor index, Tensor source, int combine) -> Tensor",
                prepare_scatter);
  // The source of these is named `src` if it is a tensor, and `value` if it is a number.
  for (const char* source : {"Tensor src", "Scalar value"}) {
    ops.composite(fmt::format("aten::scatter(Tensor self, int dim, Tensor index, {}) -> Tensor", source),
                  [](const Tensor& x, int64_t dim, const Tensor& index, const Value& source) {
                    return scatter(x, dim, index, source, Combine::Replace);
                  });
    ops.composite(fmt::format("aten::scatter(Tensor self, int dim, Tensor index, {}, *, str reduce) -> Tensor", source),
                  scatter_with);
  }
  ops.composite("aten::scatter_add(Tensor self, int dim, Tensor index, Tensor src) -> Tensor",
                [](const Tensor& x, int64_t dim, const Tensor& index, const Value& source) {
                  return scatter(x, dim, index, source, Combine::Sum);
                });
  ops.composite(
      "aten::scatter_reduce(Tensor self, int dim, Tensor index, Tensor src, str reduce, *, bool include_self=True) -> "
      "Tensor",
      scatter_reduce);

  ops.composite("aten::index_add(Tensor self, int dim, Tensor index, Tensor source, *, Scalar alpha=1) -> Tensor",
                index_add);
  ops.composite("aten::index_copy(Tensor self, int dim, Tensor index, Tensor source) -> Tensor",
                [](const Tensor& x, int64_t dim, const Tensor& positions, const Tensor& source) {
                  return scatter(x, dim, index_of_slices(x, dim, positions, source), source, Combine::Replace);
                });
  ops.composite("aten::index_fill(Tensor self, int dim, Tensor index, Tensor|Scalar value) -> Tensor", index_fill);
  ops.composite(
      "aten::index_reduce(Tensor self, int dim, Tensor index, Tensor source, str reduce, *, bool include_self=True) -> "
      "Tensor",
      [](const Tensor& x, int64_t dim, const Tensor& positions, const Tensor& source, const std::string& reduce,
         bool include_self) {
        return scatter_reduce(x, dim, index_of_slices(x, dim, positions, source), source, reduce, include_self);
      });
}

}  // namespace rush::ops
