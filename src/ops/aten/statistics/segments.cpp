// Reductions of runs of neighbouring elements.

#include <cmath>

#include "ops/aten/tensor/indices.h"
#include "ops/dispatch/define.h"

namespace rush::ops {
namespace {

bool holds_everywhere(const Tensor& condition) { return call<bool>("aten::is_nonzero", call("aten::all", condition)); }

/// Where the segments start, and after those where the last one ends.
Tensor offsets_from(const Tensor& lengths, int64_t size, bool unchecked) {
  const Tensor offsets = call("aten::constant_pad_nd", call("aten::cumsum", lengths, -1), Dims{1, 0});
  check(unchecked || (holds_everywhere(ge(lengths, 0)) && holds_everywhere(eq(select(offsets, -1, -1), size))),
        "the lengths must not be negative, and must add up to {}", size);
  return offsets;
}

Tensor segment_reduce(const Tensor& x, const std::string& reduce, const Tensor& lengths, const Tensor& indices,
                      const Tensor& given_offsets, int64_t axis, bool unchecked, const Value& initial) {
  require_floating(x, "input");
  check<UnsupportedError>(!indices.defined(), "indices are unsupported. Give lengths or offsets");
  const Tensor& bounds = given_offsets.defined() ? given_offsets : lengths;
  check(bounds.defined(), "either lengths or offsets must be given");
  require_index_dtype(bounds);
  const int64_t size = x.size(axis);
  axis = wrap_dim(axis, x.dim());
  check(bounds.dim() == axis + 1 && bounds.sizes().slice(0, axis) == x.sizes().slice(0, axis),
        "the lengths or offsets {} must match the input {} up to the axis {}", bounds.sizes(), x.sizes(), axis);
  const Tensor offsets = given_offsets.defined() ? given_offsets : offsets_from(lengths, size, unchecked);
  const auto lined_up = [&](const Tensor& t) { return view(t, t.sizes() + Dims::filled(x.dim() - t.dim(), 1)); };

  // What lies before the first segment or after the last goes to a spare one at that end.
  const Tensor positions = expand(arange(size), x.sizes().slice(0, axis + 1));
  const Tensor segments = call("aten::searchsorted", offsets, positions, kw("right", true));
  const double neutral = reduce == "prod" ? 1 : reduce == "max" ? -HUGE_VAL : reduce == "min" ? HUGE_VAL : 0;
  const Tensor start =
      full(x.sizes().with(axis, offsets.size(-1) + 1), initial.is_none() ? neutral : initial, x.dtype());
  const Tensor all = call("aten::scatter_reduce", start, axis, expand(lined_up(segments), x.sizes()), x,
                          reduce == "mean" ? "sum" : reduce);
  const Tensor totals = slice(all, axis, 1, -1);
  if (reduce != "mean") return contiguous(totals);
  const Tensor counts = lined_up(call("aten::diff", offsets));
  return totals / (initial.is_none() ? counts : maximum(counts, 1));
}

}  // namespace

void define_segments(Definitions& ops) {
  ops.composite(
      "aten::segment_reduce(Tensor data, str reduce, *, Tensor? lengths=None, Tensor? indices=None, "
      "Tensor? offsets=None, int axis=0, bool unsafe=False, Scalar? initial=None) -> Tensor",
      segment_reduce);
}

}  // namespace rush::ops
