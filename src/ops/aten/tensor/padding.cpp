#include <algorithm>

#include "ops/aten/tensor/memory_format.h"
#include "ops/aten/tensor/segmented_copy.h"
#include "ops/dispatch/define.h"

namespace rush::ops {
namespace {

enum class Mode : uint8_t { Constant, Reflect, Replicate, Circular };

/// A dimension of `size` with `before` and `after` more positions at its ends. A negative number crops.
std::vector<Segment> padded(int64_t size, int64_t before, int64_t after, Mode mode) {
  // In the input's coordinates, the result runs from `begin` up to `end`, and holds the input from `low` up to `high`.
  const int64_t begin = checked_mul(before, -1);
  const int64_t end = checked_add(size, after);
  // A constant padding crops before it pads, so what it adds at one end can't make up for the other.
  const int64_t kept = mode == Mode::Constant
                           ? checked_add(size + std::min<int64_t>(before, 0), std::min<int64_t>(after, 0))
                           : checked_add(end, before);
  check(kept >= 0, "the padding ({}, {}) crops more than a dimension of {} has", before, after, size);
  const int64_t low = std::clamp<int64_t>(0, begin, end);
  const int64_t high = std::clamp(size, begin, end);
  const int64_t left = low - begin;
  const int64_t right = end - high;
  const Segment middle{high - low, low};
  switch (mode) {
    case Mode::Reflect:
      check(before < size && after < size, "the padding ({}, {}) must be less than the size {} that it reflects",
            before, after, size);
      return {{left, before, -1}, middle, {right, size - 2 - (high - size), -1}};
    case Mode::Replicate:
      check(size > 0, "a dimension of size 0 has no edge to replicate");
      return {{left, 0, 0}, middle, {right, size - 1, 0}};
    case Mode::Circular:
      check(std::max(left, right) <= middle.count, "the padding ({}, {}) wraps more than once around a size of {}",
            before, after, size);
      return {{left, high - left}, middle, {right, low}};
    default:
      return {{.count = left, .blank = true}, middle, {.count = right, .blank = true}};
  }
}

/// `pad` holds a pair for each of the last dimensions, from the very last one backwards.
void prepare_pad(Step& step, const Tensor& x, const Dims& pad, Mode mode, const Value& filler) {
  const int64_t count = pad.size() / 2;
  check(pad.size() % 2 == 0 && count <= x.dim(),
        "the padding {} must hold a pair for each of the last dimensions of {}", pad, x.sizes());
  Segmentation segments = whole(x);
  Dims sizes = x.sizes();
  for (int64_t i = 0; i < count; ++i) {
    const int64_t d = x.dim() - 1 - i;
    segments[d] = padded(sizes[d], pad[2 * i], pad[2 * i + 1], mode);
    sizes[d] = sizes[d] + pad[2 * i + 1] + pad[2 * i];
  }
  const TensorType plain = TensorType::contiguous(x.dtype(), sizes);
  const TensorType written = has_channels_innermost(x.type()) ? channels_last(x.dtype(), sizes) : plain;
  const bool keeps_format = mode == Mode::Constant || (mode != Mode::Circular && x.dim() == count + 2);
  const Operand out = step.output(keeps_format ? image_like(x.type(), sizes) : plain, written);
  prepare_segmented_copy(step, x, segments, out, written, filler);
}

Tensor pad_as(const Tensor& x, const Dims& pad, const std::string& mode, std::optional<double> value) {
  if (mode == "constant") return call("aten::constant_pad_nd", x, pad, value.value_or(0));
  check(mode == "reflect" || mode == "replicate" || mode == "circular",
        "the mode must be 'constant', 'reflect', 'replicate' or 'circular', but it is '{}'", mode);
  check(value.value_or(0) == 0, "the mode '{}' takes no value", mode);
  if (mode == "circular") return call("aten::_pad_circular", x, pad);
  check(pad.size() == 2 || pad.size() == 4 || pad.size() == 6, "the mode '{}' pads 1 to 3 dimensions, but got {}", mode,
        pad);
  return call(fmt::format("aten::{}_pad{}d", mode == "reflect" ? "reflection" : "replication", pad.size() / 2), x, pad);
}

void define_edge_pad(Definitions& ops, std::string_view name, Mode mode, int64_t rank) {
  ops.primitive(fmt::format("aten::{}_pad{}d(Tensor self, SymInt[{}] padding) -> Tensor", name, rank, 2 * rank),
                [=](Step& step, const Tensor& x, const Dims& pad) {
                  check(pad.size() == 2 * rank, "the padding {} must hold {} numbers", pad, 2 * rank);
                  check(x.dim() == rank + 1 || x.dim() == rank + 2, "the input {} must have {} or {} dimensions",
                        x.sizes(), rank + 1, rank + 2);
                  prepare_pad(step, x, pad, mode, 0);
                });
}

}  // namespace

void define_padding(Definitions& ops) {
  ops.composite("aten::pad(Tensor self, SymInt[] pad, str mode='constant', float? value=None) -> Tensor", pad_as);
  ops.primitive("aten::constant_pad_nd(Tensor self, SymInt[] pad, Scalar value=0) -> Tensor",
                [](Step& step, const Tensor& x, const Dims& pad, const Value& filler) {
                  prepare_pad(step, x, pad, Mode::Constant, filler);
                });
  ops.primitive("aten::_pad_circular(Tensor self, SymInt[] pad) -> Tensor",
                [](Step& step, const Tensor& x, const Dims& pad) { prepare_pad(step, x, pad, Mode::Circular, 0); });
  for (const int64_t rank : {1, 2, 3}) {
    define_edge_pad(ops, "reflection", Mode::Reflect, rank);
    define_edge_pad(ops, "replication", Mode::Replicate, rank);
  }
}

}  // namespace rush::ops
