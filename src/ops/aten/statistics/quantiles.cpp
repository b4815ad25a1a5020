// What the order of a sample tells: its quantiles and its mode.

#include "ops/dispatch/define.h"

namespace rush::ops {
namespace {

/// The values along `dim`, or all of them, as the last dimension.
Tensor samples_of(const Tensor& x, std::optional<int64_t> dim) {
  const Tensor rows = dim && x.dim() > 0 ? movedim(x, *dim, -1) : flatten(x);
  check(rows.size(-1) > 0, "the input {} has no values to choose from", x.sizes());
  return rows;
}

/// The shape of a result with one value for each of those rows.
Dims reduced_sizes(const Tensor& x, std::optional<int64_t> dim, bool keepdim) {
  if (!dim || x.dim() == 0) return Dims::filled(keepdim ? x.dim() : 0, 1);
  Dims sizes = x.sizes().with(wrap_dim(*dim, x.dim()), 1);
  if (!keepdim) sizes.erase(wrap_dim(*dim, x.dim()));
  return sizes;
}

/// The values at positions of the sorted rows that may be fractional.
Tensor interpolated(const Tensor& sorted, const Tensor& positions, const std::string& method) {
  const auto at = [&](std::string_view rounding) {
    return gather(sorted, -1, to(call(rounding, positions), DType::Int64));
  };
  if (method == "lower") return at("aten::floor");
  if (method == "higher") return at("aten::ceil");
  if (method == "nearest") return at("aten::round");
  check(method == "linear" || method == "midpoint",
        "interpolation must be 'linear', 'lower', 'higher', 'midpoint' or 'nearest', but it is '{}'", method);
  const Value weight = method == "linear" ? Value(to(call("aten::frac", positions), sorted.dtype())) : 0.5;
  return call("aten::lerp", at("aten::floor"), at("aten::ceil"), weight);
}

Tensor quantiles(const Tensor& x, const Value& q, std::optional<int64_t> dim, bool keepdim, const std::string& method,
                 bool skip_nan) {
  require_floating(x, "input");
  const Tensor shares = as_tensor(q, x.dtype());
  check(shares.dim() <= 1, "q must be a number or a vector, but it is {}", shares.type());
  if (q.is_number()) check(q.to_float() >= 0 && q.to_float() <= 1, "q must be from 0 to 1, but it is {}", q.to_float());

  const Tensor rows = samples_of(x, dim);
  const int64_t last = rows.size(-1) - 1;
  // NaNs are sorted to the end, so the last position is where a result that must be NaN comes from.
  const Tensor nans = sum(ne(rows, rows), {-1}, true);
  const Tensor positions =
      skip_nan ? flatten(shares) * relu(last - nans) : where(gt(nans, 0), last, flatten(shares) * last);
  const Tensor found = interpolated(call<Value>("aten::sort", rows)[0].tensor(), positions, method);
  return reshape(movedim(found, -1, 0), shares.sizes() + reduced_sizes(x, dim, keepdim));
}

/// The least of the commonest values, and the last place where it occurs.
Tuple commonest(const Tensor& x, int64_t dim, bool keepdim) {
  const auto order = call<std::vector<Tensor>>("aten::sort", samples_of(x, dim));
  const Tensor ends = call("aten::searchsorted", order[0], order[0], kw("right", true));
  const Tensor counts = ends - call("aten::searchsorted", order[0], order[0]);
  const Tensor place = gather(ends, -1, call("aten::argmax", counts, -1, true)) - 1;
  const Dims sizes = reduced_sizes(x, dim, keepdim);
  return {reshape(gather(order[0], -1, place), sizes), reshape(gather(order[1], -1, place), sizes)};
}

}  // namespace

void define_quantiles(Definitions& ops) {
  for (const bool skip_nan : {false, true}) {
    ops.composite(fmt::format("aten::{}quantile(Tensor self, Tensor|Scalar q, int? dim=None, bool keepdim=False, *, "
                              "str interpolation='linear') -> Tensor",
                              skip_nan ? "nan" : ""),
                  [skip_nan](const Tensor& x, const Value& q, std::optional<int64_t> dim, bool keepdim,
                             const std::string& method) { return quantiles(x, q, dim, keepdim, method, skip_nan); });
  }
  ops.composite("aten::mode(Tensor self, int dim=-1, bool keepdim=False) -> (Tensor values, Tensor indices)",
                commonest);
}

}  // namespace rush::ops
