// `torch.gradient`: derivatives of sampled functions, by finite differences.

#include "ops/dispatch/define.h"

namespace rush::ops {
namespace {

/// Along the last dimension. `spacing` is the distance between two samples, or a vector of their positions.
Tensor finite_differences(const Tensor& y, const Value& spacing, int64_t edge_order) {
  const int64_t count = y.size(-1);
  check(count > edge_order, "edges of order {} need more than {} samples", edge_order, count);
  if (spacing.is_tensor()) {
    check(spacing.tensor().sizes() == Dims{count}, "the positions {} don't suit {} samples", spacing.tensor().sizes(),
          count);
  }
  const Value steps = spacing.is_tensor() ? call("aten::diff", spacing) : spacing;
  const Tensor slopes = (slice(y, -1, 1, {}) - slice(y, -1, {}, -1)) / steps;
  const Tensor left = slice(slopes, -1, {}, -1);
  const Tensor change = slice(slopes, -1, 1, {}) - left;

  // The parabola through three samples has each chord's slope at the middle of that chord, and a linear slope between.
  Value share = 0.5;
  if (steps.is_tensor()) {
    const Tensor before = slice(steps.tensor(), 0, {}, -1);
    share = before / (before + slice(steps.tensor(), 0, 1, {}));
  }
  const Tensor to_middle = change * share;
  Tensor first = slice(slopes, -1, {}, 1);
  Tensor last = slice(slopes, -1, -1, {});
  if (edge_order == 2) {
    first = first - slice(to_middle, -1, {}, 1);
    last = last + slice(change, -1, -1, {}) - slice(to_middle, -1, -1, {});
  }
  return cat({first, left + to_middle, last}, -1);
}

Value derivatives(const Tensor& y, const Value& spacing, const Value& dim, int64_t edge_order) {
  check(edge_order == 1 || edge_order == 2, "the edge order must be 1 or 2, but it is {}", edge_order);
  const Dims dims = dim.is_none() ? Dims::range(y.dim()) : dim.is_int() ? Dims{dim.to_int()} : unbox<Dims>(dim);
  check(!spacing.is_sequence() || std::ssize(spacing.items()) == dims.size(),
        "there must be one spacing for each of the dimensions {}", dims);
  std::vector<Tensor> results;
  for (int64_t i = 0; i < dims.size(); ++i) {
    const Value own = spacing.is_sequence() ? spacing[i] : spacing.is_none() ? 1 : spacing;
    results.push_back(contiguous(movedim(finite_differences(movedim(y, dims[i], -1), own, edge_order), -1, dims[i])));
  }
  return results;
}

}  // namespace

void define_differences(Definitions& ops) {
  for (const char* spacing : {"Scalar? spacing=None", "Scalar[] spacing", "Tensor[] spacing"}) {
    for (const char* dim : {"int? dim=None", "int[] dim"}) {
      ops.composite(fmt::format("aten::gradient(Tensor self, *, {}, {}, int edge_order=1) -> Tensor[]", spacing, dim),
                    derivatives);
    }
  }
}

}  // namespace rush::ops
