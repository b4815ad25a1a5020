#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numeric>

#include "base/blocks.h"
#include "base/integers.h"
#include "base/parallel.h"
#include "ops/aten/tensor/memory_format.h"
#include "ops/dispatch/compute.h"
#include "ops/dispatch/define.h"

namespace rush::ops {
namespace {

/// Which places of a row's order are wanted. NaN is the greatest value, and equal values keep their order.
struct Ranks {
  enum class From : uint8_t { Fixed, Median, MedianOfNumbers };

  int64_t first = 0;
  int64_t count = 1;
  bool descending = false;
  From from = From::Fixed;

  int64_t first_for(int64_t length, int64_t nans) const {
    if (from == From::Fixed) return first;
    return from == From::Median && nans > 0 ? length - nans : (length - nans - 1) / 2;
  }
};

/// An unsigned integer that is ordered as `x` is.
template <typename T>
auto sort_key(T x) {
  using Key = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
  constexpr Key kSign = Key{1} << (8 * sizeof(T) - 1);
  if constexpr (std::is_integral_v<T>) {
    return static_cast<Key>(x) ^ kSign;
  } else {
    const auto bits = std::bit_cast<Key>(x + T{0});  // The sum turns -0 into 0.
    return std::isnan(x) ? ~Key{0} : (bits & kSign) != 0 ? ~bits : bits | kSign;
  }
}

/// A key in the upper half and its position in the lower, so that one comparison of integers gives a stable order.
template <typename T>
using Entry = std::conditional_t<sizeof(T) == 4, uint64_t, __uint128_t>;

constexpr int64_t kLongestShortlist = 256;

template <typename E>
void order_part(E* begin, E* first, E* last, E* end) {
  // A heap of the best few turns most entries away with one comparison.
  if ((last - begin) * 64 <= end - begin) return std::partial_sort(begin, last, end);
  if (last != end) std::nth_element(begin, last, end);
  if (first != begin) std::nth_element(begin, first, last);
  std::sort(first, last);
}

/// Sorts entries that are in the order of their positions, by each byte in which their keys differ, from the lowest.
/// It gives back where they then lie, or null if comparing them would be faster.
template <typename E>
E* radix_sort(E* entries, E* spare, int64_t length) {
  constexpr int kKeyBits = 4 * sizeof(E);
  constexpr int64_t kShortestForOneByte = 48;
  uint64_t differing = 0;
  for (int64_t i = 1; i < length; ++i) differing |= (entries[i] ^ entries[0]) >> kKeyBits;
  const auto differs_at = [&](int bit) { return (differing >> bit & 0xff) != 0; };
  int64_t passes = 0;
  for (int bit = 0; bit < kKeyBits; bit += 8) passes += differs_at(bit) ? 1 : 0;
  if (length < passes * kShortestForOneByte) return nullptr;
  for (int bit = 0; bit < kKeyBits; bit += 8) {
    if (!differs_at(bit)) continue;
    const auto digit = [bit](E entry) { return static_cast<uint64_t>(entry >> kKeyBits) >> bit & 0xff; };
    int64_t places[256] = {};
    for (int64_t i = 0; i < length; ++i) ++places[digit(entries[i])];
    std::exclusive_scan(places, places + 256, places, int64_t{0});
    for (int64_t i = 0; i < length; ++i) spare[places[digit(entries[i])]++] = entries[i];
    std::swap(entries, spare);
  }
  return entries;
}

/// Makes entries for few more than the first `count` of a row's order, and returns their number. The row is dealt into
/// twice as many groups, and no wanted value can come after the best of the group that ranks `count` among those.
template <typename T, typename Key>
int64_t shortlist(const T* row, int64_t length, int64_t count, Key flip, Entry<T>* entries) {
  const int64_t groups = round_up(2 * count, kBlock);
  const T sign = flip == 0 ? 1 : -1;
  const T worst = std::numeric_limits<T>::infinity();
  T best[2 * kLongestShortlist];
  std::fill_n(best, groups, worst);
  for (int64_t start = 0; start + groups <= length; start += groups) {
    fill_in_blocks(best, groups,
                   [&](int64_t i, int64_t j) { return std::min(best[i + j], sign * row[start + i + j]); });
  }
  std::nth_element(best, best + count - 1, best + groups);
  const T bound = best[count - 1];
  int64_t found = 0;
  for (int64_t i = 0; i < length; ++i) {
    entries[found] = i;
    found += sign * row[i] > bound ? 0 : 1;  // A NaN stays in.
  }
  for (Entry<T>& entry : std::span(entries, found)) entry |= Entry<T>{sort_key(row[entry]) ^ flip} << 8 * sizeof(Key);
  return found;
}

/// `entries` has room for the row, or twice that if all of its order is wanted.
template <typename T>
void rank_row(const T* row, int64_t length, const Ranks& ranks, Entry<T>* entries, T* values, int64_t* indices) {
  using Key = decltype(sort_key(T()));
  const Key flip = ranks.descending ? ~Key{0} : 0;
  int64_t listed = 0;
  if constexpr (std::is_floating_point_v<T>) {
    const int64_t wanted = ranks.first + ranks.count;
    if (ranks.from == Ranks::From::Fixed && wanted <= kLongestShortlist && length >= 8 * std::max(wanted, kBlock))
      listed = shortlist(row, length, wanted, flip, entries);
    if (listed < wanted) listed = 0;  // Another thread may be writing to the input.
  }
  int64_t nans = 0;
  for (int64_t i = 0; i < length && listed == 0; ++i) {
    entries[i] = Entry<T>{sort_key(row[i]) ^ flip} << 8 * sizeof(Key) | i;
    nans += std::isnan(row[i]) ? 1 : 0;
  }
  Entry<T>* first = ranks.count == length ? radix_sort(entries, entries + length, length) : nullptr;
  if (first == nullptr) {
    first = entries + ranks.first_for(length, nans);
    order_part(entries, first, first + ranks.count, entries + (listed > 0 ? listed : length));
  }
  for (int64_t i = 0; i < ranks.count; ++i) {
    indices[i] = static_cast<Key>(first[i]);
    values[i] = row[indices[i]];
  }
}

int64_t length_along(const Tensor& x, int64_t dim) { return x.dim() == 0 ? wrap_dim(dim, 0) + 1 : x.size(dim); }

/// The results are the values of `ranks` along `dim` and their positions, laid out in a memory format.
void prepare_ranks(Step& step, const Tensor& x, int64_t dim, const Ranks& ranks, MemoryFormat format = kContiguous) {
  const int64_t length = length_along(x, dim);
  dim = wrap_dim(dim, x.dim());
  const Dims sizes = x.dim() == 0 ? Dims{} : x.sizes().with(dim, ranks.count);
  const Dims strides = format == kPreserve && is_dense(x.type()) ? x.strides() : contiguous_strides(sizes);
  Dims order = Dims::range(x.dim());
  if (x.dim() > 0) std::rotate(order.begin() + dim, order.begin() + dim + 1, order.end());
  const auto in_rows = [&](DType dtype, const Dims& shape) {
    return TensorType{dtype, shape, dense_strides(shape, order)};
  };

  // The positions of a longer row wouldn't fit beside a 32-bit key.
  const bool widen = compute_dtype(x.dtype()) == DType::Float32 && length > std::numeric_limits<uint32_t>::max();
  Reals::visit(widen ? DType::Float64 : x.dtype(), [&]<typename T>() {
    const Operand in = step.input(x, in_rows(dtype_of<T>(), x.sizes()));
    const Operand values = step.output({x.dtype(), sizes, strides}, in_rows(dtype_of<T>(), sizes));
    const Operand indices = step.output({DType::Int64, sizes, strides}, in_rows(DType::Int64, sizes));
    const int64_t room = ranks.count == length ? 2 : 1;
    const Operand entries = step.scratch(checked_mul(x.numel(), room * sizeof(Entry<T>)));
    step.run([=, numel = x.numel()](const Memory& m) {
      parallel_for(numel / length, 16 * length, [&](int64_t begin, int64_t end) {
        for (int64_t row = begin; row < end; ++row) {
          rank_row(m.get<T>(in) + row * length, length, ranks, m.get<Entry<T>>(entries) + begin * length * room,
                   m.get<T>(values) + row * ranks.count, m.get<int64_t>(indices) + row * ranks.count);
        }
      });
    });
  });
}

void prepare_sort(Step& step, const Tensor& x, int64_t dim, bool descending) {
  prepare_ranks(step, x, dim, {.count = length_along(x, dim), .descending = descending}, kPreserve);
}

void prepare_topk(Step& step, const Tensor& x, int64_t k, int64_t dim, bool largest, Unused) {
  check(k >= 0 && k <= length_along(x, dim), "k = {} is out of range for dimension {} of {}", k, dim, x.sizes());
  prepare_ranks(step, x, dim, {.count = k, .descending = largest});
}

void prepare_kth(Step& step, const Tensor& x, int64_t k, int64_t dim) {
  check(k >= 1 && k <= length_along(x, dim), "k = {} is out of range for dimension {} of {}", k, dim, x.sizes());
  prepare_ranks(step, x, dim, {.first = k - 1});
}

void prepare_median(Step& step, const Tensor& x, int64_t dim, bool skip_nan) {
  check(length_along(x, dim) > 0, "dimension {} of {} is empty", dim, x.sizes());
  prepare_ranks(step, x, dim, {.from = skip_nan ? Ranks::From::MedianOfNumbers : Ranks::From::Median});
}

Value reduced(const Value& pair, int64_t dim, bool keepdim) {
  return keepdim ? pair : Tuple{squeeze(pair[0].tensor(), dim), squeeze(pair[1].tensor(), dim)};
}

Tensor sorted_part(const Tensor& x, int64_t dim, bool descending, int64_t part) {
  return call<Value>("aten::sort", x, dim, descending)[part].tensor();
}

void define_median(Definitions& ops, std::string_view name, bool skip_nan) {
  const auto along = [skip_nan](const Tensor& x, int64_t dim, bool keepdim) {
    return reduced(call<Value>("rush::median", x, dim, skip_nan), dim, keepdim);
  };
  ops.composite(fmt::format("aten::{}(Tensor self) -> Tensor", name), [along](const Tensor& x) {
    return x.numel() == 0 ? full({}, std::nan(""), x.dtype()) : along(flatten(x), 0, false)[0].tensor();
  });
  ops.composite(
      fmt::format("aten::{}.dim(Tensor self, int dim, bool keepdim=False) -> (Tensor values, Tensor indices)", name),
      along);
}

}  // namespace

void define_sorts(Definitions& ops) {
  ops.primitive("aten::sort(Tensor self, int dim=-1, bool descending=False) -> (Tensor values, Tensor indices)",
                prepare_sort);
  ops.composite(
      "aten::sort.stable(Tensor self, *, bool? stable, int dim=-1, bool descending=False) -> (Tensor values, Tensor "
      "indices)",
      [](const Tensor& x, Unused, int64_t dim, bool descending) {
        return call<Value>("aten::sort", x, dim, descending);
      });
  ops.composite(
      "aten::argsort(Tensor self, int dim=-1, bool descending=False, *, bool stable=False) -> Tensor",
      [](const Tensor& x, int64_t dim, bool descending, Unused) { return sorted_part(x, dim, descending, 1); });
  ops.composite("aten::msort(Tensor self) -> Tensor", [](const Tensor& x) { return sorted_part(x, 0, false, 0); });
  ops.primitive(
      "aten::topk(Tensor self, SymInt k, int dim=-1, bool largest=True, bool sorted=True) -> (Tensor values, Tensor "
      "indices)",
      prepare_topk);

  ops.primitive("rush::kthvalue(Tensor self, int k, int dim) -> (Tensor, Tensor)", prepare_kth);
  ops.composite(
      "aten::kthvalue(Tensor self, SymInt k, int dim=-1, bool keepdim=False) -> (Tensor values, Tensor indices)",
      [](const Tensor& x, int64_t k, int64_t dim, bool keepdim) {
        return reduced(call<Value>("rush::kthvalue", x, k, dim), dim, keepdim);
      });
  ops.primitive("rush::median(Tensor self, int dim, bool skip_nan) -> (Tensor, Tensor)", prepare_median);
  define_median(ops, "median", false);
  define_median(ops, "nanmedian", true);
}

}  // namespace rush::ops
