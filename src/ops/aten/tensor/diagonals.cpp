#include <algorithm>
#include <cstring>

#include "base/budget.h"
#include "base/parallel.h"
#include "base/watchdog.h"
#include "ops/dispatch/define.h"

namespace rush::ops {
namespace {

/// The columns that a row keeps of the triangle above or below the diagonal `offset`, which is included.
struct Triangle {
  Triangle(int64_t rows, int64_t columns, int64_t offset, bool upper)
      : columns(columns), offset(std::clamp(offset, -rows, columns)), upper(upper) {}

  int64_t begin(int64_t row) const { return upper ? std::clamp<int64_t>(row + offset, 0, columns) : 0; }
  int64_t end(int64_t row) const { return upper ? columns : std::clamp<int64_t>(row + offset + 1, 0, columns); }

  int64_t columns;
  int64_t offset;
  bool upper;
};

void prepare_triangle(Step& step, const Tensor& x, int64_t offset, bool upper) {
  check(x.dim() >= 2, "the input {} must have at least 2 dimensions", x.sizes());
  const int64_t rows = x.size(-2);
  const int64_t columns = x.size(-1);
  const Triangle triangle(rows, columns, offset, upper);
  const Operand from = step.input(x);
  const Operand to = step.output(x.dtype(), x.sizes());
  step.run([=, numel = x.numel(), width = size_of(x.dtype())](const Memory& m) {
    parallel_each(numel / columns, columns, [&](int64_t row) {
      const int64_t begin = triangle.begin(row % rows) * width;
      const int64_t end = triangle.end(row % rows) * width;
      std::byte* target = m.get<std::byte>(to) + row * columns * width;
      std::memset(target, 0, begin);
      std::memcpy(target + begin, m.get<std::byte>(from) + row * columns * width + begin, end - begin);
      std::memset(target + end, 0, columns * width - end);
    });
  });
}

Tensor triangle_indices(int64_t rows, int64_t columns, int64_t offset, bool upper, DType dtype) {
  check(rows >= 0 && columns >= 0, "the shape [{}, {}] has a negative size", rows, columns);
  const Triangle triangle(rows, columns, offset, upper);
  std::vector<int64_t> indices;
  std::vector<int64_t> column_indices;
  for (int64_t row = 0; columns > 0 && row < rows; ++row) {
    checkpoint();
    check_allocatable(checked_add(indices.size(), triangle.end(row) - triangle.begin(row)), 4 * sizeof(int64_t));
    for (int64_t column = triangle.begin(row); column < triangle.end(row); ++column) {
      indices.push_back(row);
      column_indices.push_back(column);
    }
  }
  indices.insert(indices.end(), column_indices.begin(), column_indices.end());
  return Tensor::from(indices, {2, std::ssize(column_indices)}).dense_copy(dtype);
}

Tensor diag_embed(const Tensor& x, int64_t offset, int64_t dim1, int64_t dim2) {
  const int64_t size = checked_add(x.size(-1), checked_mul(offset, offset < 0 ? -1 : 1));
  dim1 = wrap_dim(dim1, x.dim() + 1);
  dim2 = wrap_dim(dim2, x.dim() + 1);
  check(dim1 != dim2, "dim1 and dim2 are both dimension {}", dim1);
  Dims sizes = x.sizes().slice(0, x.dim() - 1);
  sizes.insert(std::min(dim1, dim2), size);
  sizes.insert(std::max(dim1, dim2), size);
  return call("aten::diagonal_scatter", zeros(sizes, x.dtype()), x, offset, dim1, dim2);
}

Tensor diag(const Tensor& x, int64_t offset) {
  check(x.dim() == 1 || x.dim() == 2, "the input {} must have 1 or 2 dimensions", x.sizes());
  return x.dim() == 1 ? diag_embed(x, offset, 0, 1) : call("aten::diagonal_copy", x, offset);
}

Tensor fill_diagonal_in_place(const Tensor& x, const Value& number, bool wrap) {
  check(x.dim() == 2 || (x.dim() > 2 && x.sizes() == Dims::filled(x.dim(), x.size(0))),
        "the input {} must be a matrix, or have more dimensions that are all of one size", x.sizes());
  if (x.numel() == 0) return x;
  int64_t stride = 0;
  for (const int64_t along : x.strides()) stride += along;
  // In a tall matrix, a wrapped diagonal starts again after a gap of one row.
  const int64_t period = wrap ? x.size(1) + 1 : x.size(0);
  for (int64_t row = 0; row < x.size(0); row += period) {
    const int64_t length = std::min(x.size(0) - row, x.size(1));
    call("aten::fill_", x.view_at({length}, {stride}, x.offset() + row * x.stride(0)), number);
  }
  return x;
}

Tensor eye(int64_t rows, int64_t columns, TensorOptions options) {
  return fill_diagonal_in_place(zeros({rows, columns}, options.dtype.value_or(default_dtype())), 1, false);
}

Tensor block_diagonal(const std::vector<Tensor>& tensors) {
  if (tensors.empty()) return zeros({1, 0}, default_dtype());
  const auto blocks = call<std::vector<Tensor>>("aten::atleast_2d", tensors);
  int64_t columns = 0;
  for (const Tensor& block : blocks) {
    check(block.dim() == 2, "the block {} has more than 2 dimensions", block.sizes());
    columns = checked_add(columns, block.size(1));
  }
  std::vector<Tensor> bands;
  int64_t left = 0;
  for (const Tensor& block : blocks) {
    bands.push_back(call("aten::constant_pad_nd", block, Dims{left, columns - left - block.size(1)}));
    left += block.size(1);
  }
  return cat(bands);
}

}  // namespace

void define_diagonals(Definitions& ops) {
  for (const bool upper : {false, true}) {
    const char* name = upper ? "triu" : "tril";
    ops.primitive(fmt::format("aten::{}(Tensor self, SymInt diagonal=0) -> Tensor", name),
                  [upper](Step& step, const Tensor& x, int64_t offset) { prepare_triangle(step, x, offset, upper); });
    ops.composite(fmt::format("aten::{}_indices(int row, int col, int offset=0, *, TensorOptions) -> Tensor", name),
                  [upper](int64_t rows, int64_t columns, int64_t offset, TensorOptions options) {
                    return triangle_indices(rows, columns, offset, upper, options.dtype.value_or(DType::Int64));
                  });
  }
  ops.composite("aten::diag(Tensor self, int diagonal=0) -> Tensor", diag);
  ops.composite("aten::diag_embed(Tensor self, int offset=0, int dim1=-2, int dim2=-1) -> Tensor", diag_embed);
  ops.composite("aten::diagflat(Tensor self, int offset=0) -> Tensor",
                [](const Tensor& x, int64_t offset) { return diag(flatten(x), offset); });
  ops.composite("aten::block_diag(Tensor[] tensors) -> Tensor", block_diagonal);
  ops.composite("aten::fill_diagonal_(Tensor(a!) self, Scalar fill_value, bool wrap=False) -> Tensor(a!)",
                fill_diagonal_in_place);
  ops.composite(
      "aten::fill_diagonal(Tensor self, Scalar fill_value, bool wrap=False) -> Tensor",
      [](const Tensor& x, const Value& number, bool wrap) { return fill_diagonal_in_place(clone(x), number, wrap); });
  ops.composite("aten::eye(SymInt n, *, TensorOptions) -> Tensor",
                [](int64_t size, TensorOptions options) { return eye(size, size, options); });
  ops.composite("aten::eye.m(SymInt n, SymInt m, *, TensorOptions) -> Tensor", eye);
}

}  // namespace rush::ops
