#include "ops/aten/tensor/segmented_copy.h"

#include <algorithm>
#include <cstring>

#include "base/check.h"
#include "core/copy.h"
#include "kernels/transpose.h"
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

// A band of rows this large stays in the first-level cache from one segment to the next.
constexpr int64_t kSegmentedBandBytes = 8192;

/// Copies one segment of each of `rows` rows, which are a stride apart on each side.
template <typename T>
void copy_segment(const Segment& segment, const T* from, int64_t from_stride, T* to, int64_t to_stride, int64_t rows) {
  constexpr int64_t kShortestRun = 8;
  constexpr int64_t kFloats = sizeof(T) / sizeof(float);
  const int64_t count = segment.count;
  const int64_t step = segment.blank ? 0 : segment.step;
  if (step == 1 && count >= kShortestRun) {
    return kernels::copy_rows(reinterpret_cast<const float*>(from), from_stride * kFloats, reinterpret_cast<float*>(to),
                              to_stride * kFloats, rows, count * kFloats);
  }
  for (int64_t i = 0; i < count; ++i) {
    for (int64_t row = 0; row < rows; ++row)
      std::memcpy(to + row * to_stride + i, from + row * from_stride + i * step, sizeof(T));
  }
}

/// Copies a box whose rows are still to be cut. A pass over the whole box for each segment would fetch the cache lines
/// at the rows' ends twice.
struct RowCopy {
  StridedLoop starts;  ///< Of the rows, in the result and in the input.
  int64_t to;
  int64_t from;

  template <typename T>
  void run(const std::vector<Segment>& segments, int64_t length, T* y, const T* x, const T* filler) const {
    const int64_t band = kSegmentedBandBytes / sizeof(T) / length;
    starts.visit_in_parallel(length, [&](const int64_t* at, int64_t rows) {
      for (int64_t row = 0; row < rows; row += band) {
        T* target = y + to + at[0] + row * starts.step(0);
        for (const Segment& segment : segments) {
          if (segment.count == 0) continue;
          const T* source = segment.blank ? filler : x + (from + at[1] + row * starts.step(1) + segment.from);
          if (source != target)
            copy_segment(segment, source, segment.blank ? 0 : starts.step(1), target, starts.step(0),
                         std::min(band, rows - row));
          target += segment.count;
        }
      }
    });
  }
};

/// Whether the last dimension is consecutive values on both sides, and has only short segments beside its plain runs.
bool suits_row_copies(const Tensor& x, const Segmentation& segments, const TensorType& written) {
  constexpr int64_t kLongestEdge = 16;
  const int64_t size = size_of(x.dtype());
  const auto is_quick = [](const Segment& s) { return (s.step == 1 && !s.blank) || s.count <= kLongestEdge; };
  return x.dim() > 1 && (size == 4 || size == 8) && x.stride(-1) == 1 && written.strides.back() == 1 &&
         written.sizes.back() <= kSegmentedBandBytes / size &&
         std::ranges::count(segments.back(), 0, &Segment::count) + 1 < std::ssize(segments.back()) &&
         std::ranges::all_of(segments.back(), is_quick);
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
  const bool by_rows = suits_row_copies(x, segments, written);
  const int64_t cuts = x.dim() - (by_rows ? 1 : 0);
  for (int64_t d = 0; d < cuts; ++d) boxes = cut(boxes, d, segments[d], written.strides[d]);

  struct BoxCopy {
    StridedCopy copy;
    int64_t to;
    int64_t from;
    bool blank;
  };
  const DType dtype = x.dtype();
  std::vector<BoxCopy> copies;
  std::vector<RowCopy> row_copies;
  for (const Box& box : boxes) {
    if (by_rows && !box.blank) {
      const StridedLoop starts(box.sizes.slice(0, cuts),
                               {written.strides.slice(0, cuts), box.from_strides.slice(0, cuts)});
      row_copies.push_back({starts, box.to, box.from});
      continue;
    }
    const TensorType source = box.blank ? TensorType{dtype} : TensorType{dtype, box.sizes, box.from_strides};
    copies.push_back({StridedCopy({dtype, box.sizes, written.strides}, source), box.to * size_of(dtype),
                      box.from * size_of(dtype), box.blank});
  }
  Complex number;  // Room for an element of any dtype.
  std::memcpy(static_cast<void*>(&number), scalar_tensor(filler, dtype).bytes(), size_of(dtype));
  const Operand from = step.input(x, x.type());
  step.run([=, copies = std::move(copies), row_copies = std::move(row_copies),
            in_row = by_rows ? segments.back() : std::vector<Segment>(),
            length = by_rows ? written.sizes.back() : 0](const Memory& m) {
    for (const RowCopy& rows : row_copies) {
      const auto run = [&]<typename T>(T) {
        rows.run(in_row, length, m.get<T>(to), m.get<T>(from), reinterpret_cast<const T*>(&number));
      };
      size_of(dtype) == 4 ? run(int32_t()) : run(int64_t());
    }
    for (const BoxCopy& box_copy : copies) {
      const void* source = box_copy.blank ? static_cast<const void*>(&number) : m.get<std::byte>(from) + box_copy.from;
      std::byte* target = m.get<std::byte>(to) + box_copy.to;
      if (target != source) box_copy.copy(target, source);
    }
  });
}

}  // namespace rush::ops
