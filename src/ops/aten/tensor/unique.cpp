#include <algorithm>

#include "ops/dispatch/define.h"

namespace rush::ops {
namespace {

/// The distinct slices of a tensor, which of them each slice is, and how often each occurs.
struct Unique {
  Tensor values;
  Tensor inverse;
  Tensor counts;
};

/// The order of a matrix's rows as words. A stable sort by each column, from the last, gives that.
Tensor lexical_order(const Tensor& rows) {
  Tensor order = arange(rows.size(0));
  for (int64_t column = rows.size(1) - 1; column >= 0; --column) {
    order = index_select(order, 0, call("aten::argsort", index_select(select(rows, 1, column), 0, order)));
  }
  return order;
}

Unique find_unique(const Tensor& x, int64_t dim, bool consecutive) {
  const int64_t count = x.size(dim);
  if (count == 0) return {clone(x), zeros({0}, DType::Int64), zeros({0}, DType::Int64)};
  check(x.numel() > 0, "the input {} is empty outside dimension {}", x.sizes(), dim);
  const Tensor slices = movedim(x, dim, 0);
  const Tensor rows = reshape(slices, {count, -1});
  const Tensor order = consecutive ? arange(count) : lexical_order(rows);
  const Tensor sorted = consecutive ? rows : index_select(rows, 0, order);
  const auto changes = sum(ne(slice(sorted, 0, 1, {}), slice(sorted, 0, {}, -1)), {1}).to_vector<int64_t>();

  std::vector<int64_t> firsts;
  std::vector<int64_t> counts;
  std::vector<int64_t> inverse(count);
  const int64_t* positions = order.data<int64_t>();
  for (int64_t i = 0; i < count; ++i) {
    if (i == 0 || changes[i - 1] > 0) {
      firsts.push_back(positions[i]);
      counts.push_back(0);
    }
    ++counts.back();
    inverse[positions[i]] = std::ssize(firsts) - 1;
  }
  return {movedim(index_select(slices, 0, Tensor::from(firsts)), 0, dim), Tensor::from(inverse), Tensor::from(counts)};
}

Value unique_slices(const Tensor& x, int64_t dim, bool consecutive) {
  const auto [values, inverse, counts] = find_unique(x, dim, consecutive);
  return Tuple{values, inverse, counts};
}

/// A result that isn't asked for is empty.
Value unique_elements(const Tensor& x, bool consecutive, bool with_inverse, bool with_counts) {
  const auto [values, inverse, counts] = find_unique(flatten(x), 0, consecutive);
  return Tuple{values, with_inverse ? view(inverse, x.sizes()) : zeros({0}, DType::Int64),
               with_counts ? counts : zeros({0}, DType::Int64)};
}

Tensor bincount(const Tensor& x, const Tensor& weights, int64_t least_length) {
  check(x.dim() == 1 && is_integer(x.dtype()), "the input must be a vector of integers, but it is {}", x.type());
  check(least_length >= 0, "minlength must not be negative, but it is {}", least_length);
  if (x.numel() == 0) return zeros({least_length}, DType::Int64);
  const Tensor bins = x.dense_copy(DType::Int64);
  const auto [low, high] = std::ranges::minmax(std::span(bins.data<int64_t>(), bins.numel()));
  check(low >= 0, "the input holds the negative number {}", low);
  const Tensor amounts = !weights.defined()                  ? expand(ones({}, DType::Int64), x.sizes())
                         : weights.dtype() == DType::Float32 ? weights
                                                             : to(weights, DType::Float64);
  return call("aten::index_add", zeros({std::max(checked_add(high, 1), least_length)}, amounts.dtype()), 0, bins,
              amounts);
}

}  // namespace

// As in PyTorch on the CPU, the values are sorted whether or not that is asked for.
void define_unique(Definitions& ops) {
  ops.reader(
      "aten::_unique2(Tensor self, bool sorted=True, bool return_inverse=False, bool return_counts=False) -> "
      "(Tensor, Tensor, Tensor)",
      [](const Tensor& x, Unused, bool inverse, bool counts) { return unique_elements(x, false, inverse, counts); });
  ops.reader("aten::_unique(Tensor self, bool sorted=True, bool return_inverse=False) -> (Tensor, Tensor)",
             [](const Tensor& x, Unused, bool inverse) {
               const Value results = unique_elements(x, false, inverse, false);
               return Tuple{results[0], results[1]};
             });
  ops.reader(
      "aten::unique_dim(Tensor self, int dim, bool sorted=True, bool return_inverse=False, bool return_counts=False) "
      "-> (Tensor, Tensor, Tensor)",
      [](const Tensor& x, int64_t dim, Unused, Unused, Unused) { return unique_slices(x, dim, false); });
  ops.reader(
      "aten::unique_consecutive(Tensor self, bool return_inverse=False, bool return_counts=False, int? dim=None) -> "
      "(Tensor, Tensor, Tensor)",
      [](const Tensor& x, bool inverse, bool counts, std::optional<int64_t> dim) {
        return !dim || (x.dim() == 1 && dim == 0) ? unique_elements(x, true, inverse, counts)
                                                  : unique_slices(x, *dim, true);
      });
  ops.reader(
      "aten::unique_dim_consecutive(Tensor self, int dim, bool return_inverse=False, bool return_counts=False) -> "
      "(Tensor, Tensor, Tensor)",
      [](const Tensor& x, int64_t dim, Unused, Unused) { return unique_slices(x, dim, true); });
  ops.reader("aten::bincount(Tensor self, Tensor? weights=None, SymInt minlength=0) -> Tensor", bincount);
}

}  // namespace rush::ops
