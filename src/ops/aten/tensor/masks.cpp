#include <algorithm>
#include <cstring>

#include "ops/dispatch/define.h"

namespace rush::ops {
namespace {

/// As in PyTorch, the result is column-major, so that the coordinates of each dimension are a contiguous index.
Tensor nonzero(const Tensor& x) {
  const Tensor mask = x.dense_copy(DType::Bool);
  const bool* first = mask.data<bool>();
  const bool* last = first + mask.numel();
  const int64_t count = std::count(first, last, true);
  Tensor result = Tensor::empty({DType::Int64, {count, x.dim()}, {1, count}});
  if (result.numel() == 0) return result;

  int64_t* coordinates = result.mutable_data<int64_t>();
  // Each position is written and only a set one is kept, which leaves no branch to mispredict.
  for (int64_t position = 0, found = 0; found < count; found += first[position++]) coordinates[found] = position;
  for (int64_t d = x.dim() - 1; d > 0; --d) {
    const int64_t size = x.size(d);
    for (int64_t i = 0; i < count; ++i) {
      coordinates[d * count + i] = coordinates[i] % size;
      coordinates[i] /= size;
    }
  }
  return result;
}

Value nonzero_by_dimension(const Tensor& x) {
  return call<Value>("aten::unbind", call("aten::nonzero", x.dim() == 0 ? unsqueeze(x, 0) : x), 1);
}

void require_mask(const Tensor& mask) {
  check(mask.dtype() == DType::Bool, "the mask must be bool, but it is {}", mask.type());
}

Tensor masked_select(const Tensor& x, const Tensor& mask) {
  require_mask(mask);
  const Dims sizes = broadcast_sizes(x.sizes(), mask.sizes());
  return index_select(flatten(expand(x, sizes)), 0, select(call("aten::nonzero", flatten(expand(mask, sizes))), 1, 0));
}

void prepare_masked_scatter(Step& step, const Tensor& x, const Tensor& mask, const Tensor& source) {
  require_mask(mask);
  require_same_dtype(x, source, "source");
  const Dims sizes = broadcast_sizes(x.sizes(), mask.sizes());
  const Operand kept = step.input(x, TensorType::contiguous(x.dtype(), sizes));
  const Operand chosen = step.input(mask, TensorType::contiguous(DType::Bool, sizes));
  const Operand from = step.input(source);
  const Operand to = step.output(x.dtype(), sizes);
  step.run([=, count = sizes.product(), available = source.numel(), width = size_of(x.dtype())](const Memory& m) {
    const uint8_t* flags = m.get<uint8_t>(chosen);
    for (int64_t begin = 0, used = 0; begin < count;) {
      const bool set = flags[begin] != 0;
      const int64_t length =
          std::find_if(flags + begin, flags + count, [&](uint8_t flag) { return (flag != 0) != set; }) -
          (flags + begin);
      check(!set || length <= available - used, "the mask selects more than the source's {} elements", available);
      const std::byte* run = set ? m.get<std::byte>(from) + used * width : m.get<std::byte>(kept) + begin * width;
      std::memcpy(m.get<std::byte>(to) + begin * width, run, length * width);
      used += set ? length : 0;
      begin += length;
    }
  });
}

/// The first `count` coordinates, or as many rows of `filler` as are lacking. A sort finds them without ending a plan.
Tensor nonzero_static(const Tensor& x, int64_t count, int64_t filler) {
  check(count >= 0, "the size must not be negative, but it is {}", count);
  const Tensor blank = cat({eq(flatten(x), 0), ones({count}, DType::Bool)});
  const Tensor positions = narrow(call("aten::argsort", blank), 0, 0, count);
  if (x.numel() == 0 || x.dim() == 0) return full({count, x.dim()}, filler, DType::Int64);
  const auto row = [](const Dims& dims) { return Tensor::from(std::vector(dims.begin(), dims.end())); };
  const Tensor coordinates =
      call("aten::remainder", call("aten::floor_divide", unsqueeze(positions, 1), row(contiguous_strides(x.sizes()))),
           row(x.sizes()));
  return where(unsqueeze(index_select(blank, 0, positions), 1), filler, coordinates);
}

}  // namespace

void define_masks(Definitions& ops) {
  ops.reader("aten::nonzero(Tensor self) -> Tensor", nonzero);
  ops.alias("aten::argwhere", "aten::nonzero");
  ops.composite("aten::nonzero_numpy(Tensor self) -> Tensor[]", nonzero_by_dimension);
  ops.composite("aten::where(Tensor condition) -> Tensor[]", nonzero_by_dimension);
  ops.composite("aten::masked_select(Tensor self, Tensor mask) -> Tensor", masked_select);
  ops.primitive("aten::masked_scatter(Tensor self, Tensor mask, Tensor source) -> Tensor", prepare_masked_scatter);
  ops.composite("aten::nonzero_static(Tensor self, *, SymInt size, int fill_value=-1) -> Tensor", nonzero_static);
}

}  // namespace rush::ops
