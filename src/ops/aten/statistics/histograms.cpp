// Histograms in one dimension and in several.

#include <algorithm>
#include <cmath>

#include "base/budget.h"
#include "ops/dispatch/define.h"

namespace rush::ops {
namespace {

using Edges = std::vector<Tensor>;
using Range = std::optional<std::vector<double>>;

std::pair<double, double> extremes_of(const Tensor& x) {
  return {call<double>("aten::item", call("aten::min", x)), call<double>("aten::item", call("aten::max", x))};
}

void check_bins(int64_t bins, double min, double max) {
  check(bins > 0, "the number of bins must be positive, but it is {}", bins);
  check(min <= max && std::isfinite(max - min), "the range from {} to {} must be finite and rise", min, max);
}

/// Equal bounds stand for those of the data, and a range of one value is widened by 1 each way.
Tensor count_in_equal_bins(const Tensor& input, int64_t bins, double min, double max) {
  require_floating(input, "input");
  const Tensor x = flatten(input);
  if (min == max && x.numel() > 0) std::tie(min, max) = extremes_of(x);
  if (min == max) min -= 1, max += 1;
  check_bins(bins, min, max);
  // Rounding decides the bin of a value on an edge, so each step is in the input's dtype, unless that would overflow.
  constexpr double kHalfRange = 32768;
  const bool overflows = x.dtype() == DType::Float16 && std::max({-min, max, (max - min + 1) * bins}) > kHalfRange;
  const auto number = [dtype = overflows ? DType::Float32 : x.dtype()](double value) {
    return full({1}, value, dtype);
  };
  const Tensor low = number(min);
  const Tensor high = number(max);
  const Tensor inside = ge(x, low) & le(x, high);
  const Tensor place = where(inside & gt(high, low), (x - low) * number(bins) / (high - low), 0);
  const Tensor bin = minimum(to(place, DType::Int64), bins - 1);
  return to(call("aten::index_add", zeros({bins}, DType::Int64), 0, bin, to(inside, DType::Int64)), input.dtype());
}

/// A matrix with a row for each point.
Tensor points_in(const Tensor& x, int64_t coordinates) {
  require_floating(x, "input");
  check(x.dim() >= 2 && x.size(-1) == coordinates, "the input {} must hold points with {} coordinates", x.sizes(),
        coordinates);
  return flatten(x, 0, -2);
}

Edges even_edges(const Tensor& x, const Dims& bins, const Range& range) {
  const Tensor points = points_in(x, bins.size());
  check(!range || std::ssize(*range) == 2 * bins.size(), "the range must have {} numbers", 2 * bins.size());
  Edges edges;
  for (int64_t d = 0; d < bins.size(); ++d) {
    auto [min, max] = range                 ? std::pair((*range)[2 * d], (*range)[2 * d + 1])
                      : points.size(0) == 0 ? std::pair(0.0, 1.0)
                                            : extremes_of(select(points, 1, d));
    check_bins(bins[d], min, max);
    if (min == max) min -= 0.5, max += 0.5;
    edges.push_back(call("aten::linspace", min, max, checked_add(bins[d], 1), kw("dtype", x.dtype())));
  }
  return edges;
}

/// A bin includes its lower edge, and the last one its upper edge too.
Tensor count_between(const Tensor& x, const Edges& edges, const Tensor& weight, bool density) {
  const Tensor points = points_in(x, std::ssize(edges));
  require_same_dtype(x, weight, "weight");
  Tensor weights = weight.defined() ? reshape(weight, {points.size(0)}) : ones({points.size(0)}, x.dtype());
  Tensor bins = zeros({points.size(0)}, DType::Int64);
  Tensor volumes = ones({}, x.dtype());
  for (int64_t d = 0; d < points.size(1); ++d) {
    const Tensor& own = edges[d];
    check(own.dim() == 1 && own.numel() > 1, "the edges {} must be a vector of at least two", own.sizes());
    require_same_dtype(x, own, "tensor of edges");
    const Tensor values = select(points, 1, d);
    const Tensor bin = call("aten::searchsorted", slice(own, 0, 1, -1), values, kw("right", true));
    bins = bins * (own.numel() - 1) + bin;
    weights = where(ge(values, select(own, 0, 0)) & le(values, select(own, 0, -1)), weights, 0);
    volumes = unsqueeze(volumes, -1) * call("aten::diff", own);
  }
  const Tensor counts =
      view(call("aten::index_add", zeros({volumes.numel()}, x.dtype()), 0, bins, weights), volumes.sizes());
  return density ? counts / sum(counts) / volumes : counts;
}

/// `bins` is one count for all coordinates, or a list of counts or of edges.
Tuple histogram_of_points(const Tensor& x, const Value& bins, const Range& range, const Tensor& weight, bool density) {
  Edges edges;
  if (bins.is_int() || bins.items().empty() || bins[0].is_int()) {
    edges = even_edges(
        x, bins.is_int() ? Dims::filled(check_allocatable(x.size(-1), 8), bins.to_int()) : unbox<Dims>(bins), range);
  } else {
    for (const Value& given : bins.items()) edges.push_back(clone(given.tensor()));
  }
  return {count_between(x, edges, weight, density), edges};
}

Tuple histogram_of_values(const Tensor& x, const Value& bins, const Range& range, const Tensor& weight, bool density) {
  const Value results = histogram_of_points(reshape(x, {x.numel(), 1}), List({bins}), range, weight, density);
  return {results[0], results[1][0]};
}

}  // namespace

void define_histograms(Definitions& ops) {
  ops.composite("aten::histc(Tensor self, int bins=100, Scalar min=0, Scalar max=0) -> Tensor", count_in_equal_bins);

  constexpr std::string_view kWeights = "Tensor? weight=None, bool density=False";
  ops.composite(
      fmt::format("aten::histogram.bins_tensor(Tensor self, Tensor bins, *, {}) -> (Tensor hist, Tensor bin_edges)",
                  kWeights),
      [](const Tensor& x, const Value& edges, const Tensor& weight, bool density) {
        return histogram_of_values(x, edges, {}, weight, density);
      });
  ops.composite(fmt::format("aten::histogram.bin_ct(Tensor self, int bins=100, *, float[]? range=None, {}) -> "
                            "(Tensor hist, Tensor bin_edges)",
                            kWeights),
                histogram_of_values);
  for (const char* bins : {"int[]", "int", "Tensor[]"}) {
    ops.composite(fmt::format("aten::histogramdd(Tensor self, {} bins, float[]? range=None, {}) -> (Tensor hist, "
                              "Tensor[] bin_edges)",
                              bins, kWeights),
                  histogram_of_points);
  }

  // What `histogramdd` decomposes into.
  ops.composite(
      fmt::format("aten::_histogramdd_bin_edges(Tensor self, int[] bins, *, float[]? range=None, {}) -> Tensor[]",
                  kWeights),
      [](const Tensor& x, const Dims& bins, const Range& range, Unused, Unused) { return even_edges(x, bins, range); });
  ops.composite(
      fmt::format("aten::_histogramdd_from_bin_cts(Tensor self, int[] bins, *, float[]? range=None, {}) -> Tensor",
                  kWeights),
      [](const Tensor& x, const Dims& bins, const Range& range, const Tensor& weight, bool density) {
        return count_between(x, even_edges(x, bins, range), weight, density);
      });
  ops.composite(
      fmt::format("aten::_histogramdd_from_bin_tensors(Tensor self, Tensor[] bins, *, {}) -> Tensor", kWeights),
      count_between);
}

}  // namespace rush::ops
