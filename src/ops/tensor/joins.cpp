#include <algorithm>

#include "base/integers.h"
#include "core/copy.h"
#include "ops/define.h"
#include "ops/tensor/memory_format.h"

namespace rush::ops {
namespace {

using Tensors = std::vector<Tensor>;

void prepare_cat(Step& step, Tensors tensors, int64_t dim) {
  check(!tensors.empty(), "there are no tensors to join");
  DType dtype = tensors[0].dtype();
  for (const Tensor& x : tensors) dtype = promote(dtype, x.dtype());
  // For old code's sake, a tensor of the shape [0] joins with anything.
  std::erase_if(tensors, [](const Tensor& x) { return x.sizes() == Dims{0}; });
  if (tensors.empty()) return void(step.output(dtype, {0}));

  check(tensors[0].dim() > 0, "tensors with no dimensions can't be joined");
  dim = wrap_dim(dim, tensors[0].dim());
  Dims sizes = tensors[0].sizes().with(dim, 0);
  for (const Tensor& x : tensors) {
    check(x.dim() == sizes.size() && x.sizes().with(dim, sizes[dim]) == sizes,
          "the shapes {} and {} differ outside dimension {}", tensors[0].sizes(), x.sizes(), dim);
    sizes[dim] = checked_add(sizes[dim], x.size(dim));
  }
  const auto interleaved = [](const Tensor& x) { return has_channels_innermost(x.type()); };
  const auto layout = [&](bool last) {
    return last ? channels_last(dtype, sizes) : TensorType::contiguous(dtype, sizes);
  };
  const TensorType written = layout(std::any_of(tensors.begin(), tensors.end(), interleaved));
  const bool image = sizes.size() == 4 || sizes.size() == 5;
  const Operand out = step.output(layout(image && std::all_of(tensors.begin(), tensors.end(), interleaved)), written);

  struct Part {
    Operand from;
    int64_t offset;
    StridedCopy copy;
  };
  std::vector<Part> parts;
  int64_t offset = 0;
  for (const Tensor& x : tensors) {
    parts.push_back({step.input(x, x.type()), offset, StridedCopy({dtype, x.sizes(), written.strides}, x.type())});
    offset += x.size(dim) * written.strides[dim] * size_of(dtype);
  }
  step.run([out, parts = std::move(parts)](const Memory& m) {
    for (const Part& part : parts) part.copy(m.get<std::byte>(out) + part.offset, m.get<void>(part.from));
  });
}

Tensor stack_along(Tensors tensors, int64_t dim) {
  for (const Tensor& x : tensors) {
    check(x.sizes() == tensors[0].sizes(), "the shapes {} and {} differ", tensors[0].sizes(), x.sizes());
  }
  for (Tensor& x : tensors) x = unsqueeze(x, dim);
  return cat(tensors, dim);
}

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
  Dims lengths = Dims::filled(size / length, length);
  if (size % length != 0) lengths.push_back(size % length);
  return split_into(x, lengths, dim);
}

Tensors chunk(const Tensor& x, int64_t count, int64_t dim) {
  check(count > 0, "the number of chunks must be positive, but it is {}", count);
  return x.size(dim) == 0 ? split_into(x, Dims::filled(count, 0), dim) : split_by(x, ceil_div(x.size(dim), count), dim);
}

Tensors unbind(const Tensor& x, int64_t dim) {
  Tensors parts(x.size(dim));
  for (int64_t i = 0; i < x.size(dim); ++i) parts[i] = select(x, dim, i);
  return parts;
}

}  // namespace

void define_joins(Definitions& ops) {
  ops.primitive("aten::cat(Tensor[] tensors, int dim=0) -> Tensor", prepare_cat);
  ops.alias("aten::concat", "aten::cat");
  ops.alias("aten::concatenate", "aten::cat");
  ops.composite("aten::stack(Tensor[] tensors, int dim=0) -> Tensor", stack_along);

  ops.composite("aten::split(Tensor(a) self, SymInt split_size, int dim=0) -> Tensor(a)[]", split_by);
  ops.composite("aten::split.sizes(Tensor(a) self, SymInt[] split_size, int dim=0) -> Tensor(a)[]", split_into);
  ops.composite("aten::split_with_sizes(Tensor(a) self, SymInt[] split_sizes, int dim=0) -> Tensor(a)[]", split_into);
  ops.composite("aten::chunk(Tensor(a) self, int chunks, int dim=0) -> Tensor(a)[]", chunk);
  ops.alias("aten::unsafe_split", "aten::split");
  ops.alias("aten::unsafe_chunk", "aten::chunk");
  ops.composite("aten::unbind(Tensor(a) self, int dim=0) -> Tensor(a)[]", unbind);
}

}  // namespace rush::ops
