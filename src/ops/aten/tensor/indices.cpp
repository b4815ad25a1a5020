#include "ops/aten/tensor/indices.h"

#include <algorithm>
#include <numeric>

#include "base/context.h"
#include "core/format.h"
#include "core/layout.h"
#include "core/storage.h"
#include "ops/dispatch/dispatch.h"
#include "rushlight/ops/functions.h"

namespace rush::ops {
namespace {

/// One index for each dimension of `x`. A mask with no dimensions adds one to `x`, which it keeps or empties.
std::vector<Tensor> without_masks(Tensor& x, const std::vector<Tensor>& indices) {
  std::vector<Tensor> plain;
  for (Tensor index : indices) {
    const int64_t first = plain.size();
    if (is_mask(index) && index.dim() == 0) {
      x = unsqueeze(x, first);
      index = unsqueeze(index, 0);
    }
    const int64_t end = first + (is_mask(index) ? index.dim() : 1);
    check(end <= x.dim(), "there are too many indices for the shape {}", x.sizes());
    if (!is_mask(index)) {
      plain.push_back(index);
      continue;
    }
    check(index.sizes() == x.sizes().slice(first, end), "the mask {} doesn't match {} from dimension {} on",
          index.sizes(), x.sizes(), first);
    const Tensor coordinates = call("aten::nonzero", index);
    for (int64_t d = 0; d < index.dim(); ++d) plain.push_back(select(coordinates, 1, d));
  }
  plain.resize(x.dim());
  return plain;
}

/// Whether an index holds its positions as it stands. Only an eager call on the host can look, and for one of those
/// looking costs less than a primitive.
bool holds_positions(const Tensor& index, int64_t size) {
  const Context& now = context();
  if (now.recorder != nullptr || now.tracer != nullptr || now.device != nullptr || index.storage()->device() != nullptr)
    return false;
  if (index.dtype() != DType::Int64 || !index.is_contiguous()) return false;
  const std::span positions(index.data<int64_t>(), index.numel());
  return std::ranges::all_of(positions, [size](int64_t position) { return position >= 0 && position < size; });
}

}  // namespace

void refuse_index(int64_t index, int64_t size) {
  fail("index {} is out of range for a dimension of size {}", index, size);
}

void require_index_dtype(const Tensor& index) {
  check(index.dtype() == DType::Int64 || index.dtype() == DType::Int32,
        "indices must be int64 or int32, but they are {}", index.type());
}

void require_distinct_elements(const Tensor& target) {
  check(!is_expanded(target.type()), "several elements of the {} tensor to write share one place. Clone it first",
        target.type());
}

bool is_mask(const Tensor& index) {
  return index.defined() && (index.dtype() == DType::Bool || index.dtype() == DType::UInt8);
}

Tensor ravel_index(const std::vector<Tensor>& indices, const Dims& sizes, const Dims& strides) {
  return call("rush::ravel_index", indices, sizes, strides.empty() ? contiguous_strides(sizes) : strides);
}

FlatIndex::FlatIndex(const Tensor& x, const std::vector<Tensor>& indices, Merge merge) : sizes_(x.sizes()) {
  Tensor source = x;
  const std::vector<Tensor> plain = without_masks(source, indices);
  Dims indexed;
  Dims whole;
  std::vector<Tensor> given;
  for (int64_t d = 0; d < source.dim(); ++d) {
    (plain[d].defined() ? indexed : whole).push_back(d);
    if (plain[d].defined()) given.push_back(plain[d]);
  }
  if (!indexed.empty() && indexed.back() - indexed[0] + 1 == indexed.size()) dim = indexed[0];
  if (given.size() == 1) {  // There is nothing to merge.
    flat = source;
    set_positions(holds_positions(given[0], source.size(dim)) ? given[0] : ravel_index(given, {source.size(dim)}));
    return;
  }
  order_ = whole.slice(0, dim) + indexed + whole.slice(dim);

  const Tensor permuted = permute(source, order_);
  permuted_sizes_ = permuted.sizes();
  const Dims before = permuted_sizes_.slice(0, dim);
  const Dims merged = permuted_sizes_.slice(dim, dim + indexed.size());
  const Dims after = permuted_sizes_.slice(dim + indexed.size());
  Dims steps;
  if (merge == Merge::Reshape || x.numel() == 0) {
    flat = reshape(permuted, before + Dims{merged.product()} + after);
  } else {
    const Dims& strides = permuted.strides();
    steps = strides.slice(dim, dim + indexed.size());
    int64_t unit = 0;
    for (int64_t d = 0; d < merged.size(); ++d) unit = merged[d] > 1 ? std::gcd(unit, steps[d]) : unit;
    unit = std::max<int64_t>(unit, 1);
    for (int64_t& step : steps) step /= unit;
    flat =
        permuted.view_at(before + Dims{extent({x.dtype(), merged, steps})} + after,
                         strides.slice(0, dim) + Dims{unit} + strides.slice(dim + indexed.size()), permuted.offset());
  }
  set_positions(ravel_index(given, merged, steps));
}

void FlatIndex::set_positions(const Tensor& raveled) {
  positions = raveled.dim() == 1 ? raveled : view(raveled, {raveled.numel()});
  result_sizes = flat.sizes().slice(0, dim) + raveled.sizes() + flat.sizes().slice(dim + 1);
}

Tensor FlatIndex::unflatten(const Tensor& like_flat) const {
  if (order_.empty()) return view(like_flat, sizes_);
  Dims inverse = order_;
  for (int64_t d = 0; d < order_.size(); ++d) inverse[order_[d]] = d;
  return view(permute(view(like_flat, permuted_sizes_), inverse), sizes_);
}

}  // namespace rush::ops
