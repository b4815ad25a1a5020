#include "ops/tensor/patchwork.h"

#include <cstring>

#include "base/check.h"
#include "core/copy.h"
#include "ops/compute.h"

namespace rush::ops {
namespace {

struct Box {
  Dims sizes;
  Dims from_strides;
  int64_t to = 0;
  int64_t from = 0;
  bool blank = false;
};

/// Cuts each box along `dim`. A blank box needs no further cuts.
std::vector<Box> cut(const std::vector<Box>& boxes, int64_t dim, const std::vector<Stretch>& stretches,
                     int64_t to_stride) {
  std::vector<Box> parts;
  for (const Box& box : boxes) {
    if (box.blank) {
      parts.push_back(box);
      continue;
    }
    const int64_t from_stride = box.from_strides[dim];
    int64_t position = 0;
    for (const Stretch& stretch : stretches) {
      if (stretch.count == 0) continue;
      parts.push_back({box.sizes.with(dim, stretch.count), box.from_strides.with(dim, stretch.step * from_stride),
                       box.to + position * to_stride, box.from + stretch.from * from_stride, stretch.blank});
      position += stretch.count;
    }
  }
  constexpr size_t kMostBoxes = 1 << 16;
  check<UnsupportedError>(parts.size() <= kMostBoxes, "rearranging {} dimensions at once is unsupported", dim + 1);
  return parts;
}

}  // namespace

Patchwork whole(const Tensor& x) {
  Patchwork stretches;
  for (const int64_t size : x.sizes()) stretches.push_back({{size}});
  return stretches;
}

void prepare_patchwork(Step& step, const Tensor& x, const Patchwork& stretches, Operand to, const TensorType& written,
                       const Value& filler) {
  if (step.is_empty()) return;
  std::vector<Box> boxes = {{written.sizes, x.strides()}};
  for (int64_t d = 0; d < x.dim(); ++d) boxes = cut(boxes, d, stretches[d], written.strides[d]);

  struct Patch {
    StridedCopy copy;
    int64_t to;
    int64_t from;
    bool blank;
  };
  const DType dtype = x.dtype();
  std::vector<Patch> patches;
  for (const Box& box : boxes) {
    const TensorType source = box.blank ? TensorType{dtype} : TensorType{dtype, box.sizes, box.from_strides};
    patches.push_back({StridedCopy({dtype, box.sizes, written.strides}, source), box.to * size_of(dtype),
                       box.from * size_of(dtype), box.blank});
  }
  Complex number;  // Room for an element of any dtype.
  std::memcpy(static_cast<void*>(&number), scalar_tensor(filler, dtype).bytes(), size_of(dtype));
  const Operand from = step.input(x, x.type());
  step.run([=, patches = std::move(patches)](const Memory& m) {
    for (const Patch& patch : patches) {
      const void* source = patch.blank ? static_cast<const void*>(&number) : m.get<std::byte>(from) + patch.from;
      patch.copy(m.get<std::byte>(to) + patch.to, source);
    }
  });
}

}  // namespace rush::ops
