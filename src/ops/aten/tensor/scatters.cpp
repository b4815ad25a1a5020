#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/blocks.h"
#include "base/watchdog.h"
#include "core/strided_loop.h"
#include "ops/aten/tensor/indices.h"
#include "ops/dispatch/compute.h"
#include "ops/dispatch/define.h"
#include "ops/dispatch/modes.h"
#include "ops/dispatch/taping.h"

namespace rush::ops {
namespace {

/// The two innermost dimensions of a scatter's index space. The strides count elements.
struct ScatterMatrix {
  struct Strides {
    int64_t down;
    int64_t across;
  };

  int64_t columns;
  Strides positions;
  Strides source;
  Strides target;
  int64_t size;    ///< Of the dimension that the positions are in.
  int64_t stride;  ///< The target's, along that.
};

using MatrixCombiner = void (*)(const ScatterMatrix&, int64_t rows, void* target, const void* source,
                                const int64_t* positions);

template <Combine kHow, typename T>
T combined(T a, T b) {
  using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
  if constexpr (kHow == Combine::Sum) return static_cast<Wrapping>(a) + static_cast<Wrapping>(b);
  if constexpr (kHow == Combine::Product) return static_cast<Wrapping>(a) * static_cast<Wrapping>(b);
  if constexpr (kHow == Combine::Maximum || kHow == Combine::Minimum) {
    // Kept apart from the test for NaN, the choice is one instruction. Joined with it, it would be a branch on the
    // data.
    const T extreme = kHow == Combine::Maximum ? (a < b ? b : a) : (b < a ? b : a);
    if constexpr (std::is_floating_point_v<T>) return std::isnan(b) ? extreme + b : extreme;
    return extreme;
  }
  return b;
}

template <typename T, Combine kHow>
void combine_matrix(const ScatterMatrix& given, int64_t rows, void* target, const void* source,
                    const int64_t* positions) {
  const ScatterMatrix m = given;  // A store to the target can't change this copy.
  const bool is_dense = m.positions.across == 0 && m.target.across == 1 && m.source.across == 1;
  for (int64_t row = 0; row < rows; ++row) {
    T* to = static_cast<T*>(target) + row * m.target.down;
    const T* from = static_cast<const T*>(source) + row * m.source.down;
    const int64_t* at = positions + row * m.positions.down;
    if (is_dense) {
      to += checked_index(*at, m.size) * m.stride;
      if constexpr (kHow == Combine::Sum && std::is_same_v<T, float>) {
        if (m.columns >= kBlock) {
          kernels::binary(kernels::Binary::Add, {to}, {from}, to, m.columns);
          continue;
        }
      }
      fill_in_blocks(to, m.columns, [&](int64_t i, int64_t j) { return combined<kHow>(to[i + j], from[i + j]); });
      continue;
    }
    for (int64_t i = 0; i < m.columns; ++i) {
      T& place = to[i * m.target.across + checked_index(at[i * m.positions.across], m.size) * m.stride];
      place = combined<kHow>(place, from[i * m.source.across]);
    }
  }
}

MatrixCombiner matrix_combiner(DType dtype, Combine how) {
  switch (how) {
    case Combine::Replace:
      return visit_width(dtype, []<typename T>() -> MatrixCombiner { return combine_matrix<T, Combine::Replace>; });
    case Combine::Sum:
    case Combine::Product:
      return Numbers::visit(dtype, [&]<typename T>() {
        return how == Combine::Sum ? combine_matrix<T, Combine::Sum> : combine_matrix<T, Combine::Product>;
      });
    default:
      return Reals::visit(dtype, [&]<typename T>() {
        return how == Combine::Maximum ? combine_matrix<T, Combine::Maximum> : combine_matrix<T, Combine::Minimum>;
      });
  }
}

/// Combines the elements of a source with those of a target, at the positions that an index gives along `dim`. It runs
/// on one thread, so that the elements for one place are combined in order, as in PyTorch.
class ScatterKernel {
 public:
  /// `target` is the layout and the dtype in which the kernel will find the target.
  ScatterKernel(Step& step, const TensorType& target, int64_t dim, const Tensor& index, const Tensor& source,
                Combine how)
      : ScatterKernel(target, dim, readable_as(index, DType::Int64), readable_as(source, target.dtype), how) {
    // An index or a source that is expanded is read as it lies, unless it has to be converted.
    positions_ = step.input(index, readable_as(index, DType::Int64));
    source_ = step.input(source, readable_as(source, target.dtype));
  }

  void check_positions(const Memory& m) const {
    distinct_positions_.visit([&](const int64_t* at, int64_t count) {
      checkpoint(count);
      const int64_t* positions = m.get<int64_t>(positions_) + at[0];
      for (int64_t i = 0; i < count; ++i) checked_index(positions[i * distinct_positions_.step(0)], matrix_.size);
    });
  }

  void operator()(const Memory& m, std::byte* target) const {
    if (matrix_.columns == 0) return;
    const int64_t most_rows = std::max<int64_t>(kLongestRun / matrix_.columns, 1);
    rows_.visit([&](const int64_t* at, int64_t count) {
      for (int64_t row = 0; row < count; row += most_rows) {
        const int64_t rows = std::min(count - row, most_rows);
        const auto start = [&](size_t array) { return at[array] + row * rows_.step(array); };
        checkpoint(rows * matrix_.columns);
        combine_(matrix_, rows, target + start(3) * width_, m.get<std::byte>(source_) + start(2) * width_,
                 m.get<int64_t>(positions_) + start(1));
      }
    });
  }

 private:
  // An expanded index and source may stand for far more elements than memory holds, so a timeout is checked this often.
  static constexpr int64_t kLongestRun = 1 << 16;

  ScatterKernel(const TensorType& target, int64_t dim, const TensorType& index, const TensorType& source, Combine how)
      : width_(size_of(target.dtype)),
        rows_(index.sizes,
              {contiguous_strides(index.sizes), index.strides, source.strides, target.strides.with(dim, 0)}),
        distinct_positions_(distinct_sizes(index), {index.strides}),
        combine_(matrix_combiner(target.dtype, how)) {
    // The innermost dimension goes to the combiner, unless it is very long.
    const bool has_columns = rows_.sizes().back() <= kLongestRun;
    matrix_ = {has_columns ? rows_.sizes().back() : 1,
               {0, rows_.step(1)},
               {0, rows_.step(2)},
               {0, rows_.step(3)},
               target.sizes[dim],
               target.strides[dim]};
    if (has_columns) rows_.keep_outer(rows_.sizes().size() - 1);
    matrix_.positions.down = rows_.step(1);
    matrix_.source.down = rows_.step(2);
    matrix_.target.down = rows_.step(3);
  }

  int64_t width_;
  ScatterMatrix matrix_;
  StridedLoop rows_;
  StridedLoop distinct_positions_;
  MatrixCombiner combine_;
  Operand positions_;
  Operand source_;
};

/// The dtype in which the kernel combines elements of that one.
DType combined_as(DType dtype, Combine how) { return how == Combine::Replace ? dtype : compute_dtype(dtype); }

/// Returns `dim` as an index below the rank.
int64_t check_scatter(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source) {
  dim = wrap_dim(dim, x.dim());
  const Dims& sizes = index.sizes();
  bool fits = x.dim() > 0 && index.dim() == x.dim() && source.dim() == x.dim();
  for (int64_t d = 0; fits && d < x.dim(); ++d)
    fits = sizes[d] <= source.size(d) && (d == dim || sizes[d] <= x.size(d));
  check(fits, "the index {} must fit in the source {}, and in the input {} outside dimension {}", sizes, source.sizes(),
        x.sizes(), dim);
  if (index.numel() > 0) require_index_dtype(index);
  require_same_dtype(x, source, "source");
  return dim;
}

void prepare_scatter(Step& step, const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source, Combine how) {
  dim = check_scatter(x, dim, index, source);
  const DType dtype = combined_as(x.dtype(), how);
  const Operand before = step.input(x, dtype);
  const Operand to = step.output(x.dtype(), x.sizes(), dtype);
  if (dtype == x.dtype() && x.is_contiguous()) step.overwritable = before;
  const ScatterKernel kernel(step, TensorType::contiguous(dtype, x.sizes()), dim, index, source, how);
  step.run([=, bytes = x.numel() * size_of(dtype)](const Memory& m) {
    if (m.get<void>(to) != m.get<void>(before)) std::memcpy(m.get<void>(to), m.get<void>(before), bytes);
    kernel(m, m.get<std::byte>(to));
  });
}

void prepare_scatter_in_place(Step& step, const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source,
                              Combine how) {
  dim = check_scatter(x, dim, index, source);
  check(combined_as(x.dtype(), how) == x.dtype(), "{} elements can only be replaced in place", x.dtype());
  const Operand target = step.update(x);
  step.run([=, kernel = ScatterKernel(step, x.type(), dim, index, source, how)](const Memory& m) {
    kernel.check_positions(m);  // A bad index must leave the target as it was.
    kernel(m, m.get<std::byte>(target));
  });
}

/// Where an operator of this family puts its result.
enum class Into : uint8_t { Copy, Self };

/// Does in place what `functional` does to a copy of `x`. If the index is small, only the elements that it names are
/// copied: to the first place that each position has among the sorted ones.
Tensor through_copy(const Tensor& x, int64_t dim, const Tensor& index,
                    FunctionRef<Tensor(const Tensor& x, const Tensor& index)> functional) {
  constexpr int64_t kCostOfSorting = 16;  // Of one element, in copies of one.
  if (index.numel() == 0 || index.dim() != x.dim() || index.numel() > x.numel() / kCostOfSorting) {
    return call("aten::copy_", x, functional(x, index));
  }
  const Tensor rows = contiguous(movedim(index, dim, -1));
  const Tensor places = movedim(call("aten::searchsorted", call<Value>("aten::sort", rows)[0], rows), -1, dim);
  const Tensor named = gather(x, dim, index);
  const Tensor result = functional(call("aten::scatter", named, dim, places, named), places);
  return call("aten::scatter_", x, dim, index, gather(result, dim, places));
}

/// The source is a tensor at least as large as the index, or a number.
template <Into kInto>
Tensor scatter(const Tensor& x, int64_t dim, const Tensor& index, const Value& source, Combine how) {
  const auto ranked = [](const Tensor& t) { return t.dim() == 0 ? unsqueeze(t, 0) : t; };
  const auto mode = static_cast<int64_t>(how);
  if (index.numel() == 0 && autograd::must_tape({source})) {
    // Nothing moves, whatever the shapes are, but the source still gets a gradient of zeros.
    return view(call("rush::scatter", flatten(x), 0, flatten(index), flatten(source.tensor()), mode), x.sizes());
  }
  if (index.numel() == 0) return kInto == Into::Self ? x : call("aten::clone", x, kw("memory_format", 0));
  const Tensor values = source.is_tensor() ? source.tensor() : expand(scalar_tensor(source, x.dtype()), index.sizes());
  if (kInto == Into::Copy)
    return view(call("rush::scatter", ranked(x), dim, ranked(index), ranked(values), mode), x.sizes());
  if (combined_as(x.dtype(), how) != x.dtype()) {
    return through_copy(x, dim, index, [&](const Tensor& copy, const Tensor& places) {
      return scatter<Into::Copy>(copy, dim, places, values, how);
    });
  }
  require_distinct_elements(x);
  call("rush::scatter_", ranked(x), dim, ranked(index), ranked(values), mode);
  return x;
}

template <Into kInto, Combine kHow>
Tensor scatter_by(const Tensor& x, int64_t dim, const Tensor& index, const Value& source) {
  return scatter<kInto>(x, dim, index, source, kHow);
}

template <Into kInto>
Tensor scatter_with(const Tensor& x, int64_t dim, const Tensor& index, const Value& source, const std::string& reduce) {
  check(reduce == "add" || reduce == "multiply", "reduce must be 'add' or 'multiply', but it is '{}'", reduce);
  return scatter<kInto>(x, dim, index, source, reduce == "add" ? Combine::Sum : Combine::Product);
}

template <Into kInto>
Tensor scatter_reduce(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source,
                      const std::string& reduce, bool include_self) {
  if (kInto == Into::Self && (reduce == "mean" || !include_self)) {
    return through_copy(x, dim, index, [&](const Tensor& copy, const Tensor& places) {
      return scatter_reduce<Into::Copy>(copy, dim, places, source, reduce, include_self);
    });
  }
  const auto reduced = [&](Combine how, const Value& neutral) {
    const Tensor start = include_self ? x : scatter<Into::Copy>(x, dim, index, neutral, Combine::Replace);
    return scatter<kInto>(start, dim, index, source, how);
  };
  if (reduce == "sum") return reduced(Combine::Sum, 0);
  if (reduce == "prod") return reduced(Combine::Product, 1);
  // Any one of the terms is neutral too, but would take a share of the gradient.
  const auto beyond_all = [&](double infinity) { return is_floating(x.dtype()) ? Value(infinity) : source; };
  if (reduce == "amax" || reduce == "max") return reduced(Combine::Maximum, beyond_all(-HUGE_VAL));
  if (reduce == "amin" || reduce == "min") return reduced(Combine::Minimum, beyond_all(HUGE_VAL));
  check(reduce == "mean", "reduce must be 'sum', 'prod', 'mean', 'amax' or 'amin', but it is '{}'", reduce);
  const Tensor counts = scatter<Into::Copy>(full(x.sizes(), include_self, DType::Int64), dim, index, 1, Combine::Sum);
  const Value rounding = inexact(x.dtype()) == x.dtype() ? Value() : "floor";
  return to(call("aten::div", reduced(Combine::Sum, 0), maximum(counts, 1), kw("rounding_mode", rounding)), x.dtype());
}

/// A vector of positions along `dim`, as an index with one entry for each element of those slices of `x`.
Tensor index_of_slices(const Tensor& x, int64_t dim, const Tensor& positions) {
  require_index_dtype(positions);
  check(positions.dim() <= 1, "the index {} has more than one dimension", positions.sizes());
  dim = wrap_dim(dim, x.dim());
  const Dims sizes = (x.dim() == 0 ? Dims{1} : x.sizes()).with(dim, positions.numel());
  const Tensor wide = positions.dtype() == DType::Int64 ? positions : to(positions, DType::Int64);
  const int64_t step = wide.numel() > 1 ? wide.stride(0) : 0;
  return wide.view_at(sizes, Dims::filled(sizes.size(), 0).with(dim, step), wide.offset());
}

/// The same for a `source` that must consist of just those slices.
Tensor index_of_slices(const Tensor& x, int64_t dim, const Tensor& positions, const Tensor& source) {
  Tensor index = index_of_slices(x, dim, positions);
  check(index.sizes() == (source.dim() == 0 ? Dims{1} : source.sizes()),
        "the source {} must hold {} slices of the input {} along dimension {}", source.sizes(), positions.numel(),
        x.sizes(), dim);
  return index;
}

template <Into kInto>
Tensor index_add(const Tensor& x, int64_t dim, const Tensor& positions, const Tensor& source, const Value& alpha) {
  const Tensor scaled = alpha.to_complex() == 1.0 ? source : to(source * alpha, source.dtype());
  return scatter<kInto>(x, dim, index_of_slices(x, dim, positions, source), scaled, Combine::Sum);
}

template <Into kInto>
Tensor index_copy(const Tensor& x, int64_t dim, const Tensor& positions, const Tensor& source) {
  return scatter<kInto>(x, dim, index_of_slices(x, dim, positions, source), source, Combine::Replace);
}

template <Into kInto>
Tensor index_fill(const Tensor& x, int64_t dim, const Tensor& positions, const Value& value) {
  check(!value.is_tensor() || value.tensor().dim() == 0, "the value to fill with must have no dimensions");
  const Tensor index = index_of_slices(x, dim, ravel_index({positions}, {x.dim() == 0 ? 1 : x.size(dim)}));
  const Tensor filler = expand(to(as_tensor(value, x.dtype()), x.dtype()), index.sizes());
  return scatter<kInto>(x, dim, index, filler, Combine::Replace);
}

template <Into kInto>
Tensor index_reduce(const Tensor& x, int64_t dim, const Tensor& positions, const Tensor& source,
                    const std::string& reduce, bool include_self) {
  return scatter_reduce<kInto>(x, dim, index_of_slices(x, dim, positions, source), source, reduce, include_self);
}

}  // namespace

void define_scatters(Definitions& ops) {
  using enum Into;
  ops.primitive("rush::scatter(Tensor self, int dim, Tensor index, Tensor source, int combine) -> Tensor",
                prepare_scatter);
  ops.write("rush::scatter_(Tensor(a!) self, int dim, Tensor index, Tensor source, int combine) -> ()",
            prepare_scatter_in_place);
  // The source of these is named `src` if it is a tensor, and `value` if it is a number.
  for (const char* source : {"Tensor src", "Scalar value"}) {
    ops.composite(fmt::format("aten::scatter(Tensor self, int dim, Tensor index, {}) -> Tensor", source),
                  scatter_by<Copy, Combine::Replace>, scatter_by<Self, Combine::Replace>);
    ops.composite(fmt::format("aten::scatter(Tensor self, int dim, Tensor index, {}, *, str reduce) -> Tensor", source),
                  scatter_with<Copy>, scatter_with<Self>);
  }
  ops.composite("aten::scatter_add(Tensor self, int dim, Tensor index, Tensor src) -> Tensor",
                scatter_by<Copy, Combine::Sum>, scatter_by<Self, Combine::Sum>);
  ops.composite(
      "aten::scatter_reduce(Tensor self, int dim, Tensor index, Tensor src, str reduce, *, bool include_self=True) -> "
      "Tensor",
      scatter_reduce<Copy>, scatter_reduce<Self>);

  ops.composite("aten::index_add(Tensor self, int dim, Tensor index, Tensor source, *, Scalar alpha=1) -> Tensor",
                index_add<Copy>, index_add<Self>);
  ops.composite("aten::index_copy(Tensor self, int dim, Tensor index, Tensor source) -> Tensor", index_copy<Copy>,
                index_copy<Self>);
  ops.composite("aten::index_fill(Tensor self, int dim, Tensor index, Tensor|Scalar value) -> Tensor", index_fill<Copy>,
                index_fill<Self>);
  ops.composite(
      "aten::index_reduce(Tensor self, int dim, Tensor index, Tensor source, str reduce, *, bool include_self=True) -> "
      "Tensor",
      index_reduce<Copy>, index_reduce<Self>);
}

}  // namespace rush::ops
