#include "base/blocks.h"
#include "base/parallel.h"
#include "ops/aten/math/folding.h"
#include "ops/aten/math/folds.h"
#include "ops/dispatch/define.h"

namespace rush::ops {
namespace {

using kernels::Fold;

/// The position of the first value that no other beats.
int64_t find_extreme(const int64_t* values, int64_t length, bool largest) {
  return (largest ? std::max_element(values, values + length) : std::min_element(values, values + length)) - values;
}

/// Where each line first has its extreme. Neighbouring lines are searched together, a row at a time.
template <typename T>
void locate(const kernels::Lines<T>& lines, const double* extremes, int64_t* positions) {
  const auto is_at = [&](int64_t line, int64_t position) {
    const T value = lines.at(line, position);
    return value == static_cast<T>(extremes[line]) || std::isnan(value);
  };
  if (lines.line_stride == 1 && lines.count >= kBlock && lines.length < 1 << 24) {
    // With the positions as numbers like the values, the loop takes whole vectors.
    T wanted[kernels::Lines<T>::kMost];
    T found[kernels::Lines<T>::kMost];
    fill_in_blocks(wanted, lines.count, [&](int64_t i, int64_t j) { return static_cast<T>(extremes[i + j]); });
    std::fill_n(found, lines.count, 0);
    for (int64_t position = lines.length - 1; position >= 0; --position) {
      fill_in_blocks(found, lines.count,
                     [&, row = lines.values + position * lines.step, here = T(position)](int64_t i, int64_t j) {
                       const T earlier = found[i + j];
                       const T if_equal = row[i + j] == wanted[i + j] ? here : earlier;
                       return std::isnan(row[i + j]) ? here : if_equal;
                     });
    }
    return void(std::copy_n(found, lines.count, positions));
  }
  for (int64_t i = 0; i < lines.count; ++i) {
    const auto is_in_block = [&, extreme = static_cast<T>(extremes[i])](const T* values) {
      int found = 0;
      for (int64_t j = 0; j < kBlock; ++j) found |= (values[j] == extreme ? 1 : 0) | (std::isnan(values[j]) ? 1 : 0);
      return found != 0;
    };
    const T* line = lines.values + i * lines.line_stride;
    int64_t position = 0;
    while (lines.step == 1 && position + kBlock < lines.length && !is_in_block(line + position)) position += kBlock;
    while (position + 1 < lines.length && !is_at(i, position)) ++position;
    positions[i] = position;
  }
}

void prepare_integer_extremes(Step& step, const Tensor& x, const Reduction& reduction, bool largest) {
  const Operand in = reduction.input(step, x, DType::Int64);
  const Operand values = step.output(x.dtype(), reduction.result_sizes, DType::Int64);
  const Operand positions = step.output(DType::Int64, reduction.result_sizes);
  step.run([=, rows = reduction.rows, length = reduction.length](const Memory& m) {
    parallel_each(rows, length, [&](int64_t row) {
      const int64_t* line = m.get<int64_t>(in) + row * length;
      const int64_t position = find_extreme(line, length, largest);
      m.get<int64_t>(values)[row] = line[position];
      m.get<int64_t>(positions)[row] = position;
    });
  });
}

/// The extreme values, and perhaps their row-major positions among the reduced dimensions. A NaN beats any number.
template <bool kWithPositions>
void prepare_extremes(Step& step, const Tensor& x, const Dims& dims, bool keepdim, bool largest) {
  const Reduction reduction(x, dims, keepdim);
  check(reduction.length > 0, "the input {} has no elements along the dimensions {}", x.sizes(), reduction.dims);
  if (is_integral(x.dtype()) && kWithPositions) return prepare_integer_extremes(step, x, reduction, largest);
  const Folding folding(x, reduction, kWithPositions);
  if (is_integral(x.dtype()))
    return fold_integers(step, x, folding,
                         largest ? kernels::IntegerFunction::Maximum : kernels::IntegerFunction::Minimum);
  const Fold how = largest ? Fold::Maximum : Fold::Minimum;
  Floats::visit(x.dtype(), [&]<typename T>() {
    if constexpr (!kWithPositions) {
      fold_lines<T>(step, x, folding, [how](const kernels::Lines<T>& lines, double* y) { lines.fold(how, y); });
    } else {
      const Operand in = folding.input(step, x, dtype_of<T>());
      const Operand values = folding.output(step, x.dtype(), dtype_of<T>());
      const Operand positions = folding.output(step, DType::Int64, DType::Int64);
      folding.run<T>(step, in, [=](const Memory& m, const kernels::Lines<T>& lines) {
        double extremes[kernels::Lines<T>::kMost];
        int64_t found[kernels::Lines<T>::kMost];
        std::fill_n(found, lines.count, 0);  // Another thread may be writing to the input.
        lines.fold(how, extremes);
        locate(lines, extremes, found);
        for (int64_t i = 0; i < lines.count; ++i) {
          m.get<T>(values)[lines.number(i)] = lines.at(i, found[i]);
          m.get<int64_t>(positions)[lines.number(i)] = found[i];
        }
      });
    }
  });
}

Tensor extreme_values(const Tensor& x, const Dims& dims, bool keepdim, bool largest) {
  return call("rush::extreme_values", x, dims, keepdim, largest);
}

Value extremes(const Tensor& x, const Dims& dims, bool keepdim, bool largest) {
  return call<Value>("rush::extremes", x, dims, keepdim, largest);
}

Dims one_or_all(std::optional<int64_t> dim) { return dim ? Dims{*dim} : Dims(); }

void define_end(Definitions& ops, std::string_view name, bool largest) {
  ops.composite(fmt::format("aten::{}(Tensor self) -> Tensor", name),
                [largest](const Tensor& x) { return extreme_values(x, {}, false, largest); });
  ops.composite(
      fmt::format("aten::{}.dim(Tensor self, int dim, bool keepdim=False) -> (Tensor values, Tensor indices)", name),
      [largest](const Tensor& x, int64_t dim, bool keepdim) { return extremes(x, {dim}, keepdim, largest); });
  ops.composite(fmt::format("aten::{}.other(Tensor self, Tensor other) -> Tensor", name), largest ? maximum : minimum);
  ops.composite(
      fmt::format("aten::a{}(Tensor self, int[1] dim=[], bool keepdim=False) -> Tensor", name),
      [largest](const Tensor& x, const Dims& dims, bool keepdim) { return extreme_values(x, dims, keepdim, largest); });
  ops.composite(fmt::format("aten::arg{}(Tensor self, int? dim=None, bool keepdim=False) -> Tensor", name),
                [largest](const Tensor& x, std::optional<int64_t> dim, bool keepdim) -> Value {
                  return extremes(x, one_or_all(dim), keepdim, largest)[1];
                });
}

}  // namespace

void define_extremes(Definitions& ops) {
  ops.primitive("rush::extremes(Tensor self, int[] dims, bool keepdim, bool largest) -> (Tensor, Tensor)",
                prepare_extremes<true>);
  ops.primitive("rush::extreme_values(Tensor self, int[] dims, bool keepdim, bool largest) -> Tensor",
                prepare_extremes<false>);
  define_end(ops, "max", true);
  define_end(ops, "min", false);
  ops.composite("aten::aminmax(Tensor self, *, int? dim=None, bool keepdim=False) -> (Tensor min, Tensor max)",
                [](const Tensor& x, std::optional<int64_t> dim, bool keepdim) {
                  const Dims dims = one_or_all(dim);
                  return Tuple{extreme_values(x, dims, keepdim, false), extreme_values(x, dims, keepdim, true)};
                });
}

}  // namespace rush::ops
