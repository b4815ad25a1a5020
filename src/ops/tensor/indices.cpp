#include "ops/tensor/indices.h"

#include "core/format.h"
#include "ops/dispatch.h"
#include "rushlight/ops/functions.h"

namespace rush::ops {
namespace {

/// One index for each dimension of `x` that `indices` covers.
std::vector<Tensor> without_masks(const Tensor& x, const std::vector<Tensor>& indices) {
  std::vector<Tensor> plain;
  for (const Tensor& index : indices) {
    const bool mask = index.defined() && (index.dtype() == DType::Bool || index.dtype() == DType::UInt8);
    const int64_t first = plain.size();
    const int64_t end = first + (mask ? index.dim() : 1);
    check(end <= x.dim(), "there are too many indices for the shape {}", x.sizes());
    if (!mask) {
      plain.push_back(index);
      continue;
    }
    check<UnsupportedError>(index.dim() > 0, "a mask with no dimensions is unsupported as an index");
    check(index.sizes() == x.sizes().slice(first, end), "the mask {} doesn't match {} from dimension {} on",
          index.sizes(), x.sizes(), first);
    const Tensor coordinates = call("aten::nonzero", index);
    for (int64_t d = 0; d < index.dim(); ++d) plain.push_back(select(coordinates, 1, d));
  }
  plain.resize(x.dim());
  return plain;
}

}  // namespace

void require_index_dtype(const Tensor& index) {
  check(index.dtype() == DType::Int64 || index.dtype() == DType::Int32,
        "indices must be int64 or int32, but they are {}", index.type());
}

FlatIndex flatten_index(const Tensor& x, const std::vector<Tensor>& indices) {
  const std::vector<Tensor> plain = without_masks(x, indices);
  Dims indexed;
  Dims whole;
  Dims sizes;
  std::vector<Tensor> given;
  for (int64_t d = 0; d < x.dim(); ++d) {
    (plain[d].defined() ? indexed : whole).push_back(d);
    if (!plain[d].defined()) continue;
    sizes.push_back(x.size(d));
    given.push_back(plain[d]);
  }
  const bool adjacent = !indexed.empty() && indexed.back() - indexed[0] + 1 == indexed.size();
  return {indexed + whole, indexed.size(), call("rush::ravel_index", given, sizes), adjacent ? indexed[0] : 0};
}

}  // namespace rush::ops
