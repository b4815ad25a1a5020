#include "ops/aten/tensor/segmented_copy.h"

#include <cstring>

#include "base/check.h"
#include "core/copy.h"
#include "ops/dispatch/compute.h"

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
std::vector<Box> cut(const std::vector<Box>& boxes, int64_t dim, const std::vector<Segment>& segments,
                     int64_t to_stride) {
  std::vector<Box> parts;
  for (const Box& box : boxes) {
    if (box.blank) {
      parts.push_back(box);
      continue;
    }
    const int64_t from_stride = box.from_strides[dim];
    int64_t position = 0;
    for (const Segment& segment : segments) {
      if (segment.count == 0) continue;
      parts.push_back({box.sizes.with(dim, segment.count), box.from_strides.with(dim, segment.step * from_stride),
                       box.to + position * to_stride, box.from + segment.from * from_stride, segment.blank});
      position += segment.count;
    }
  }
  constexpr size_t kMostBoxes = 1 << 16;
  check<UnsupportedError>(parts.size() <= kMostBoxes, "rearranging {} dimensions at once is unsupported", dim + 1);
  return parts;
}

}  // namespace

Segmentation whole(const Tensor& x) {
  Segmentation segments;
  for (const int64_t size : x.sizes()) segments.push_back({{size}});
  return segments;
}

void prepare_segmented_copy(Step& step, const Tensor& x, const Segmentation& segments, Operand to,
                            const TensorType& written, const Value& filler) {
  if (!step.needs_kernel()) return;
  std::vector<Box> boxes = {{written.sizes, x.strides()}};
  for (int64_t d = 0; d < x.dim(); ++d) boxes = cut(boxes, d, segments[d], written.strides[d]);

  struct BoxCopy {
    StridedCopy copy;
    int64_t to;
    int64_t from;
    bool blank;
  };
  const DType dtype = x.dtype();
  std::vector<BoxCopy> copies;
  for (const Box& box : boxes) {
    const TensorType source = box.blank ? TensorType{dtype} : TensorType{dtype, box.sizes, box.from_strides};
    copies.push_back({StridedCopy({dtype, box.sizes, written.strides}, source), box.to * size_of(dtype),
                      box.from * size_of(dtype), box.blank});
  }
  Complex number;  // Room for an element of any dtype.
  std::memcpy(static_cast<void*>(&number), scalar_tensor(filler, dtype).bytes(), size_of(dtype));
  const Operand from = step.input(x, x.type());
  step.run([=, copies = std::move(copies)](const Memory& m) {
    for (const BoxCopy& box_copy : copies) {
      const void* source = box_copy.blank ? static_cast<const void*>(&number) : m.get<std::byte>(from) + box_copy.from;
      box_copy.copy(m.get<std::byte>(to) + box_copy.to, source);
    }
  });
}

}  // namespace rush::ops
