#include <algorithm>

#include "base/budget.h"
#include "base/integers.h"
#include "ops/dispatch/define.h"
#include "ops/dispatch/taping.h"

namespace rush::ops {
namespace {

// About what a view takes in memory.
constexpr int64_t kViewSize = 256;

using Tensors = std::vector<Tensor>;

Tensors split_into(const Tensor& x, const Dims& lengths, int64_t dim) {
  Tensors parts;
  int64_t start = 0;
  for (const int64_t length : lengths) {
    parts.push_back(narrow(x, dim, start, length));
    start += length;
  }
  check(start == x.size(dim), "the sizes {} don't add up to dimension {} of {}", lengths, dim, x.sizes());
  return parts;
}

Tensors split_by(const Tensor& x, int64_t length, int64_t dim) {
  const int64_t size = x.size(dim);
  check(length > 0 || (length == 0 && size == 0), "dimension {} of {} can't be split into parts of {}", dim, x.sizes(),
        length);
  if (size == 0) return split_into(x, {0}, dim);
  Dims lengths = Dims::filled(check_allocatable(size / length, kViewSize), length);
  if (size % length != 0) lengths.push_back(size % length);
  return split_into(x, lengths, dim);
}

Tensors chunk(const Tensor& x, int64_t count, int64_t dim) {
  check(count > 0, "the number of chunks must be positive, but it is {}", count);
  return x.size(dim) == 0 ? split_into(x, Dims::filled(check_allocatable(count, kViewSize), 0), dim)
                          : split_by(x, ceil_div(x.size(dim), count), dim);
}

/// The `unsafe_` splits, whose parts may each be written to without spoiling what the tape has saved of the others. A
/// trace of a recurrent cell does that. The tape counts writes by storage, so on it the parts are copies.
template <auto Split, typename Sizes>
Tensors split_apart(const Tensor& x, Sizes sizes, int64_t dim) {
  Tensors parts = Split(x, sizes, dim);
  if (autograd::must_tape({x})) std::ranges::transform(parts, parts.begin(), [](const Tensor& y) { return clone(y); });
  return parts;
}

Tensors unbind(const Tensor& x, int64_t dim) {
  Tensors parts(check_allocatable(x.size(dim), kViewSize));
  for (int64_t i = 0; i < x.size(dim); ++i) parts[i] = select(x, dim, i);
  return parts;
}

Tensors split_evenly(const Tensor& x, int64_t count, int64_t dim) {
  check(count > 0, "the number of sections must be positive, but it is {}", count);
  Dims lengths = Dims::filled(check_allocatable(count, kViewSize), x.size(dim) / count);
  for (int64_t i = 0; i < x.size(dim) % count; ++i) ++lengths[i];
  return split_into(x, lengths, dim);
}

Tensors split_at(const Tensor& x, const Dims& cuts, int64_t dim) {
  Tensors parts;
  int64_t start = 0;
  for (const int64_t end : cuts + Dims{x.size(dim)}) {
    parts.push_back(slice(x, dim, start, end));
    start = end;
  }
  return parts;
}

Tensors split_by_tensor(const Tensor& x, const Tensor& cuts, int64_t dim) {
  check(cuts.dtype() == DType::Int64 && cuts.dim() <= 1,
        "the indices must be an int64 number or vector, but they are {}", cuts.type());
  if (cuts.dim() == 0) return split_evenly(x, call<int64_t>("aten::item", cuts), dim);
  Dims positions;
  for (const Tensor& cut : unbind(cuts, 0)) positions.push_back(call<int64_t>("aten::item", cut));
  return split_at(x, positions, dim);
}

/// Row `i` of the result joins chunk `i` of each tensor, flattened, and filled up with zeros if it is short.
Tensor join_chunks(const Tensors& tensors, int64_t dim, int64_t count) {
  check(count > 0 && !tensors.empty(), "{} tensors can't be cut into {} chunks", tensors.size(), count);
  dim = wrap_dim(dim, tensors[0].dim());
  Tensors rows;
  for (const Tensor& x : tensors) {
    const int64_t missing = checked_mul(ceil_div(x.size(dim), count), count) - x.size(dim);
    const Tensor padded = cat({x, zeros(x.sizes().with(dim, missing), x.dtype())}, dim);
    rows.push_back(reshape(padded, x.sizes().slice(0, dim) + Dims{count, -1}));
  }
  return cat(rows, -1);
}

/// `hsplit` and its like, which split a fixed dimension. That of `hsplit` is 0 for a vector.
void define_fixed_split(Definitions& ops, std::string_view name, int64_t usual) {
  const auto dim_of = [usual](const Tensor& x) {
    check(usual != 0 || x.dim() >= 2, "the input {} must have at least 2 dimensions", x.sizes());
    return usual == 1 && x.dim() == 1 ? 0 : usual;
  };
  ops.composite(fmt::format("aten::{}.int(Tensor(a) self, int sections) -> Tensor(a)[]", name),
                [dim_of](const Tensor& x, int64_t count) {
                  check(count > 0 && x.size(dim_of(x)) % count == 0,
                        "dimension {} of {} doesn't make {} equal sections", dim_of(x), x.sizes(), count);
                  return split_evenly(x, count, dim_of(x));
                });
  ops.composite(fmt::format("aten::{}.array(Tensor(a) self, int[] indices) -> Tensor(a)[]", name),
                [dim_of](const Tensor& x, const Dims& cuts) { return split_at(x, cuts, dim_of(x)); });
}

}  // namespace

void define_splits(Definitions& ops) {
  ops.composite("aten::split(Tensor(a) self, SymInt split_size, int dim=0) -> Tensor(a)[]", split_by);
  ops.composite("aten::split.sizes(Tensor(a) self, SymInt[] split_size, int dim=0) -> Tensor(a)[]", split_into);
  ops.composite("aten::split_with_sizes(Tensor(a) self, SymInt[] split_sizes, int dim=0) -> Tensor(a)[]", split_into);
  ops.composite("aten::chunk(Tensor(a) self, int chunks, int dim=0) -> Tensor(a)[]", chunk);
  ops.composite("aten::unsafe_split.Tensor(Tensor(a) self, SymInt split_size, int dim=0) -> Tensor(a)[]",
                split_apart<split_by, int64_t>);
  ops.composite("aten::unsafe_split_with_sizes(Tensor(a) self, SymInt[] split_sizes, int dim=0) -> Tensor(a)[]",
                split_apart<split_into, const Dims&>);
  ops.composite("aten::unsafe_chunk(Tensor(a) self, int chunks, int dim=0) -> Tensor(a)[]",
                split_apart<chunk, int64_t>);
  ops.composite("aten::_chunk_cat(Tensor[] tensors, int dim, int num_chunks) -> Tensor", join_chunks);
  ops.composite("aten::unbind(Tensor(a) self, int dim=0) -> Tensor(a)[]", unbind);

  ops.composite("aten::tensor_split.sections(Tensor(a) self, SymInt sections, int dim=0) -> Tensor(a)[]", split_evenly);
  ops.composite("aten::tensor_split.indices(Tensor(a) self, SymInt[] indices, int dim=0) -> Tensor(a)[]", split_at);
  ops.composite("aten::tensor_split(Tensor(a) self, Tensor tensor_indices_or_sections, int dim=0) -> Tensor(a)[]",
                split_by_tensor);
  define_fixed_split(ops, "vsplit", 0);
  define_fixed_split(ops, "hsplit", 1);
  define_fixed_split(ops, "dsplit", 2);
}

}  // namespace rush::ops
