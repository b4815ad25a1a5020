#include <algorithm>

#include "base/parallel.h"
#include "core/layout.h"
#include "core/strided_loop.h"
#include "ops/aten/tensor/indices.h"
#include "ops/dispatch/compute.h"
#include "ops/dispatch/define.h"
#include "ops/dispatch/taping.h"

namespace rush::ops {
namespace {

/// `to[i] = from[i * step + positions[i] * stride]`, where the positions must be below `size`.
template <typename T>
void gather_row(T* to, const T* from, int64_t step, const int64_t* positions, int64_t size, int64_t stride,
                int64_t count) {
  if (step == 0 && stride == 1) {
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; ++i) to[i] = from[checked_index(positions[i], size)];
    return;
  }
  for (int64_t i = 0; i < count; ++i) to[i] = from[i * step + checked_index(positions[i], size) * stride];
}

/// The same for slices of `width` consecutive elements.
template <typename T>
void gather_slices(T* to, const T* from, const int64_t* positions, int64_t size, int64_t width, int64_t count) {
  constexpr int64_t kWidestWithoutCall = 4;
  constexpr int64_t kLookahead = 8;
  if (width == 1) return gather_row(to, from, 0, positions, size, 1, count);
  for (int64_t i = 0; i < count; ++i, to += width) {
    const T* slice = from + checked_index(positions[i], size) * width;
    if (width > kWidestWithoutCall) {
      // The processor can't guess where the slices to come lie. Within a long one, it follows by itself.
      const int64_t ahead = std::clamp<int64_t>(positions[std::min(i + kLookahead, count - 1)], 0, size - 1);
      __builtin_prefetch(from + ahead * width);
      __builtin_prefetch(from + ahead * width + std::min<int64_t>(width - 1, 64 / sizeof(T)));
      std::copy_n(slice, width, to);
    } else {
      for (int64_t j = 0; j < kWidestWithoutCall && j < width; ++j) to[j] = slice[j];
    }
  }
}

void prepare_index_select(Step& step, const Tensor& x, int64_t dim, const Tensor& index) {
  require_index_dtype(index);
  check(index.dim() <= 1, "the index {} has more than one dimension", index.sizes());
  check(x.dim() > 0 || index.numel() == 1, "a tensor with no dimensions takes one index, not {}", index.numel());
  dim = wrap_dim(dim, x.dim());
  const Dims sizes = x.dim() == 0 ? Dims{1} : x.sizes();
  const int64_t outer = sizes.slice(0, dim).product();
  const int64_t size = sizes[dim];
  const int64_t inner = sizes.slice(dim + 1).product();
  const int64_t count = index.numel();

  const Operand from = step.input(x);
  const Operand positions = step.input(index, DType::Int64);
  const Operand to = step.output(x.dtype(), x.dim() == 0 ? Dims{} : sizes.with(dim, count));
  step.run(visit_width(x.dtype(), [&]<typename T>() -> Step::Kernel {
    return [=](const Memory& m) {
      parallel_for(outer * count, inner, [&](int64_t begin, int64_t end) {
        for (int64_t row = begin, run = 0; row < end; row += run) {
          run = std::min(count - row % count, end - row);
          gather_slices(m.get<T>(to) + row * inner, m.get<T>(from) + row / count * size * inner,
                        m.get<int64_t>(positions) + row % count, size, inner, run);
        }
      });
    };
  }));
}

/// Whether the index is a vector that has been expanded, as in the gradient of a sum over the edges of a graph.
bool names_whole_slices(const Tensor& x, int64_t dim, const Tensor& index) {
  return x.dim() > 1 && index.dim() == x.dim() && index.numel() > 0 && x.is_contiguous() &&
         index.sizes().with(dim, x.size(dim)) == x.sizes() && distinct_sizes(index.type()).with(dim, 1).product() == 1;
}

void prepare_gather(Step& step, const Tensor& x, int64_t dim, const Tensor& index, Unused) {
  dim = wrap_dim(dim, x.dim());
  if (names_whole_slices(x, dim, index))
    return prepare_index_select(step, x, dim, index.view_at({index.size(dim)}, {index.stride(dim)}, index.offset()));
  const Operand to = step.output(x.dtype(), index.sizes());
  if (index.numel() == 0) return;
  require_index_dtype(index);
  const Tensor source = x.dim() == 0 ? unsqueeze(x, 0) : x;
  const Dims sizes = index.dim() == 0 ? Dims{1} : index.sizes();
  for (int64_t d = 0; d < source.dim(); ++d) {
    check(sizes.size() == source.dim() && (d == dim || sizes[d] <= source.size(d)),
          "the index {} doesn't fit the input {} outside dimension {}", index.sizes(), x.sizes(), dim);
  }

  const Operand from = step.input(source, source.type());
  const Operand positions = step.input(index, DType::Int64);
  const StridedLoop loop(sizes, {contiguous_strides(sizes), source.strides().with(dim, 0)});
  const int64_t size = source.size(dim);
  const int64_t stride = source.stride(dim);
  step.run(visit_width(x.dtype(), [&]<typename T>() -> Step::Kernel {
    return [=](const Memory& m) {
      loop.visit_in_parallel(2, [&](const int64_t* at, int64_t count) {
        gather_row(m.get<T>(to) + at[0], m.get<T>(from) + at[1], loop.step(1), m.get<int64_t>(positions) + at[0], size,
                   stride, count);
      });
    };
  }));
}

/// Row-major positions in an array of `sizes`, from one index for each dimension. Negative ones count from the end.
void prepare_ravel_index(Step& step, const std::vector<Tensor>& indices, const Dims& sizes, const Dims& strides) {
  check(indices.size() == sizes.size(), "{} indices don't fit the shape {}", indices.size(), sizes);
  Dims shape;
  for (const Tensor& index : indices) {
    require_index_dtype(index);
    shape = broadcast_sizes(shape, index.sizes());
  }
  std::vector<Operand> inputs;
  inputs.reserve(indices.size());
  for (const Tensor& index : indices) inputs.push_back(step.input(index, TensorType::contiguous(DType::Int64, shape)));
  const Operand out = step.output(DType::Int64, shape);
  step.run([=, count = shape.product()](const Memory& m) {
    int64_t* const positions = m.get<int64_t>(out);
    if (sizes.empty()) *positions = 0;
    for (int64_t d = 0; d < sizes.size(); ++d) {
      const int64_t* const indices_along = m.get<int64_t>(inputs[d]);
      const int64_t size = sizes[d];
      const int64_t stride = strides[d];
      for (int64_t i = 0, end = count; i < end; ++i) {
        const int64_t index = indices_along[i];
        const int64_t wrapped = index + (index < 0 ? size : 0);
        if (static_cast<uint64_t>(wrapped) >= static_cast<uint64_t>(size)) refuse_index(index, size);
        positions[i] = (d > 0 ? positions[i] : 0) + stride * wrapped;
      }
    }
  });
}

Tensor index_with(const Tensor& x, const std::vector<Tensor>& indices) {
  const FlatIndex index(x, indices);
  return view(index_select(index.flat, index.dim, index.positions), index.result_sizes);
}

/// Where `mask` isn't set, the result is `filler`, and the indices may be out of range.
Tensor masked_index(const Tensor& x, const Tensor& mask, std::vector<Tensor> indices, const Value& filler) {
  Dims sizes = x.sizes();
  for (int64_t d = 0; d < std::ssize(indices); ++d) {
    if (!indices[d].defined()) continue;
    const int64_t size = std::max<int64_t>(x.size(d), 1);
    sizes[d] = size;
    indices[d] = clamp(indices[d], -size, size - 1);
  }
  const Tensor source = x.numel() == 0 ? autograd::tied_to(x, full(sizes, filler, x.dtype())) : x;
  return call("aten::masked_fill", index_with(source, indices), ~mask, filler);
}

Tensor take(const Tensor& x, const Tensor& index) {
  require_index_dtype(index);
  return index_with(flatten(x), {index});
}

Tensor take_along(const Tensor& x, const Tensor& index, std::optional<int64_t> along) {
  if (!along) return take(x, flatten(index));
  check(x.dim() == index.dim(), "the input {} and the indices {} differ in rank", x.sizes(), index.sizes());
  if (x.dim() == 0) return gather(x, *along, index);
  const int64_t dim = wrap_dim(*along, x.dim());
  const Dims sizes = broadcast_sizes(x.sizes().with(dim, 1), index.sizes());
  return gather(expand(x, sizes.with(dim, x.size(dim))), dim, expand(ravel_index({index}, {x.size(dim)}), sizes));
}

}  // namespace

void define_gathers(Definitions& ops) {
  ops.primitive("aten::index_select(Tensor self, int dim, Tensor index) -> Tensor", prepare_index_select);
  ops.primitive("aten::gather(Tensor self, int dim, Tensor index, *, bool sparse_grad=False) -> Tensor",
                prepare_gather);
  ops.primitive("rush::ravel_index(Tensor[] indices, int[] size, int[] stride) -> Tensor", prepare_ravel_index);
  ops.composite("aten::index(Tensor self, Tensor?[] indices) -> Tensor", index_with);
  ops.composite("aten::_unsafe_index(Tensor self, Tensor?[] indices) -> Tensor", index_with);
  ops.composite("aten::_unsafe_masked_index(Tensor self, Tensor mask, Tensor?[] indices, Scalar fill) -> Tensor",
                masked_index);
  ops.composite("aten::take(Tensor self, Tensor index) -> Tensor", take);
  ops.composite("aten::take_along_dim(Tensor self, Tensor indices, int? dim=None) -> Tensor", take_along);
}

}  // namespace rush::ops
