#include <cmath>

#include "ops/aten/math/reduction.h"
#include "ops/autograd/formulas/common.h"

namespace rush::autograd {
namespace {

Tensor flipped(const Tensor& x, int64_t dim) { return call("aten::flip", x, Dims{dim}); }

/// `x` moved along its last dimension by `count`, towards the end if that is positive, with `filler` behind it.
Tensor shifted(const Tensor& x, int64_t count, int filler) {
  return x.size(-1) == 0 ? x : call("aten::constant_pad_nd", x, Dims{count, -count}, filler);
}

/// For each element, the product of those before it in the last dimension.
Tensor products_before(const Tensor& x) { return call("aten::cumprod", shifted(x, 1, 1), -1); }

/// Solves `s[i] = terms[i] + links[i] * s[i + 1]` along the last dimension, in strides that double.
Tensor linked_sums(Tensor terms, Tensor links) {
  for (int64_t stride = 1; stride < terms.size(-1); stride *= 2) {
    terms = terms + links * shifted(terms, -stride, 0);
    links = links * shifted(links, -stride, 0);
  }
  return terms;
}

Tensor of_sum(const Tensor& g, const Dims& sizes, const Dims& dims, bool average) {
  const Tensor kept = unreduced(g, sizes, dims);
  return average && kept.numel() > 0 ? kept / (sizes.product() / kept.numel()) : kept;
}

/// It never divides, so zeros need no special case.
Tensor of_product(const Tensor& g, const Tensor& x, const Dims& dims) {
  const ops::Reduction reduction(x, dims, false);
  const Dims order = reduction.kept + reduction.dims;
  const Tensor moved = permute(x, order);
  const Tensor rows = reshape(moved, {reduction.rows, reduction.length});
  const Tensor others = products_before(rows) * flipped(products_before(flipped(rows, -1)), -1);
  const Tensor gradient = reshape(reshape(g, {reduction.rows, 1}) * conjugate(others), moved.sizes());
  return x.dim() == 0 ? gradient : call("aten::movedim", gradient, Dims::range(x.dim()), order);
}

Tensor of_cumprod(const Tensor& g, const Tensor& x, int64_t dim) {
  if (x.dim() == 0) return g;
  const Tensor rows = conjugate(movedim(x, dim, -1));
  return movedim(products_before(rows) * linked_sums(movedim(g, dim, -1), shifted(rows, -1, 0)), -1, dim);
}

Tensor of_logcumsumexp(const Tensor& g, const Tensor& x, const Tensor& y, int64_t dim) {
  if (x.dim() == 0) return g;
  const auto share = [](const Tensor& part, const Tensor& whole) {
    return conjugate(exp(part - where(eq(whole, -HUGE_VAL), 0, whole)));
  };
  const Tensor totals = movedim(y, dim, -1);
  const Tensor links = shifted(share(shifted(totals, 1, 0), totals), -1, 0);
  return share(x, y) * movedim(linked_sums(movedim(g, dim, -1), links), -1, dim);
}

/// Shares `g` equally among the elements that are the result.
Tensor among_ties(const Tensor& g, const Tensor& x, const Tensor& y, const Dims& dims) {
  const Tensor chosen = unreduced(y, x.sizes(), dims);
  const Tensor ties = eq(x, chosen) | (ne(x, x) & ne(chosen, chosen));
  return unreduced(g, x.sizes(), dims) / sum(ties, dims, true) * ties;
}

Tensor among_all_ties(const Tensor& g, const Tensor& x, const Tensor& y) { return among_ties(g, x, y, {}); }

Tensor of_aminmax(const Tensor& g_min, const Tensor& g_max, const Tensor& x, const Tensor& min, const Tensor& max,
                  std::optional<int64_t> dim) {
  const auto part = [&](const Tensor& g, const Tensor& y) {
    return g.defined() ? among_ties(g, x, y, dim ? Dims{*dim} : Dims()) : flat(x);
  };
  return part(g_min, min) + part(g_max, max);
}

/// Of values that were picked from positions along `dim`, which they may have lost.
Tensor of_picked(const Tensor& g, const Tensor& positions, const Dims& sizes, int64_t dim) {
  const auto ranked = [&](const Tensor& x) { return x.dim() < sizes.size() ? unsqueeze(x, dim) : x; };
  return call("aten::scatter_add", zeros(sizes, g.dtype()), dim, ranked(positions), ranked(g));
}

Tensor of_moments(const Tensor& g_spread, const Tensor& g_mean, const Tensor& x, const Dims& dims, double correction,
                  bool root) {
  Tensor of_mean = g_mean.defined() ? of_sum(g_mean, x.sizes(), dims, true) : flat(x);
  if (!g_spread.defined()) return of_mean;
  const Value moments = call<Value>("rush::moments", x, dims, correction, true, root);
  Tensor g = unreduced(g_spread, x.sizes(), dims);
  g = root ? quotient_or_zero(g, moments[0].tensor()) : g * 2;
  const double freedom = std::max(ops::Reduction(x, dims, false).length - correction, 0.0);
  return (x - moments[1]) * (g / freedom) + of_mean;
}

Tensor of_norm(const Tensor& given, const Tensor& x, const Tensor& y, double p, const Dims& dims) {
  const Tensor g = unreduced(given, x.sizes(), dims);
  const Tensor norm = unreduced(y, x.sizes(), dims);
  if (p == 0) return flat(g);
  if (p == 2) return x * quotient_or_zero(g, norm);
  const Tensor signs = call("aten::sgn", x);
  if (p == 1) return g * signs;
  if (std::isinf(p)) return among_ties(given, abs(x), y, dims) * signs;
  return g * signs * pow(where(eq(x, 0), 1, abs(x)) / where(eq(norm, 0), 1, norm), p - 1) * ne(norm, 0);
}

void define_picks(Rules& rules) {
  for (const char* name :
       {"aten::sort", "aten::topk", "rush::kthvalue", "rush::median", "aten::cummax", "aten::cummin"}) {
    rules.primitive(name, {{"self: grad result1 self.shape dim", of_picked}});
  }
  // The forms that give no positions don't pick one of equal values, and so have rules of their own.
  rules.primitive("rush::extremes", {{"self: grad result1 self.shape dims",
                                      [](const Tensor& g, const Tensor& at, const Dims& sizes, const Dims& dims) {
                                        check<UnsupportedError>(dims.size() == 1, "its gradient takes one dimension");
                                        return of_picked(g, at, sizes, dims[0]);
                                      }}});
  for (const char* name : {"aten::max", "aten::min", "aten::median", "aten::nanmedian"}) {
    rules.composite(name, {{"self: grad self result", among_all_ties}});
  }
  for (const char* name : {"aten::amax", "aten::amin"})
    rules.composite(name, {{"self: grad self result dim", among_ties}});
  rules.composite("aten::aminmax", {{"self: grad grad1 self result result1 dim", of_aminmax}});
}

}  // namespace

void define_reduction_formulas(Rules& rules) {
  rules.primitive("rush::sum", {{"self: grad self.shape dims average", of_sum}});
  rules.primitive("rush::prod", {{"self: grad self dims", of_product}});
  rules.primitive("rush::logsumexp", {{"self: grad self result dims",
                                       [](const Tensor& g, const Tensor& x, const Tensor& y, const Dims& dims) {
                                         return unreduced(g, x.sizes(), dims) * exp(x - unreduced(y, x.sizes(), dims));
                                       }}});
  rules.primitive("rush::moments", {{"self: grad grad1 self dims correction root", of_moments}});
  rules.primitive("rush::norm", {{"self: grad self result p dims", of_norm}});

  rules.primitive("rush::cumsum", {{"self: grad dim", [](const Tensor& g, int64_t dim) {
                                      return flipped(call("aten::cumsum", flipped(g, dim), dim), dim);
                                    }}});
  rules.primitive("rush::cumprod", {{"self: grad self dim", of_cumprod}});
  rules.primitive("aten::logcumsumexp", {{"self: grad self result dim", of_logcumsumexp}});
  define_picks(rules);
}

}  // namespace rush::autograd
