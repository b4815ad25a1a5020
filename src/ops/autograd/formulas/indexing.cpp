// Operators that move elements to or from the places that a tensor names.

#include "ops/autograd/formulas/common.h"
#include "ops/dispatch/modes.h"

namespace rush::autograd {
namespace {

using ops::BagMode;
using ops::Combine;

/// `x` cropped, or filled up with zeros, at the end of each dimension.
Tensor resized(const Tensor& x, const Dims& sizes) {
  if (x.sizes() == sizes) return x;
  Dims pad;
  for (int64_t d = x.dim() - 1; d >= 0; --d) pad = std::move(pad) + Dims{0, sizes[d] - x.size(d)};
  return call("aten::constant_pad_nd", x, pad);
}

Tensor scattered(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source, Combine mode) {
  return call("rush::scatter", x, dim, index, source, static_cast<int64_t>(mode));
}

/// Zeros are counted and not multiplied, so that nothing is divided by one.
Tuple of_scattered_products(const Tensor& g, const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source) {
  const Tensor is_zero = to(eq(source, 0), g.dtype());
  const Tensor factors = source + is_zero;
  const Tensor zero_counts = scattered(zeros(x.sizes(), g.dtype()), dim, index, is_zero, Combine::Sum);
  const Tensor others = gather(scattered(x, dim, index, factors, Combine::Product), dim, index) / factors;
  return {g * conjugate(scattered(ones(x.sizes(), g.dtype()), dim, index, source, Combine::Product)),
          where(eq(gather(zero_counts, dim, index), is_zero), gather(g, dim, index) * conjugate(others), 0)};
}

Tuple of_scattered_extremes(const Tensor& g, const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source,
                            Combine mode) {
  const Tensor y = scattered(x, dim, index, source, mode);
  const Tensor kept = to(eq(x, y), g.dtype());
  const Tensor won = to(eq(source, gather(y, dim, index)), g.dtype());
  const Tensor shares = g / scattered(kept, dim, index, won, Combine::Sum);
  return {kept * shares, won * gather(shares, dim, index)};
}

Tuple of_combined(const Tensor& g, const Tensor& x, int64_t dim, const Tensor& index, const Tensor& given,
                  Combine mode) {
  const Tensor source = resized(given, index.sizes());
  const Tuple both = mode == Combine::Product ? of_scattered_products(g, x, dim, index, source)
                                              : of_scattered_extremes(g, x, dim, index, source, mode);
  return {both.items()[0], resized(both.items()[1].tensor(), given.sizes())};
}

void define_scatters(Rules& rules) {
  // Replacing and adding need no values, and so mustn't save them.
  const auto is_linear = [](ops::Args args) { return ops::unbox<Combine>(args.back()) <= Combine::Sum; };
  rules.primitive(
      "rush::scatter",
      {Formula("self: grad dim index combine",
               [](const Tensor& g, int64_t dim, const Tensor& index, Combine mode) {
                 return mode == Combine::Sum ? g : call("aten::scatter", g, dim, index, 0);
               })
           .only_if(is_linear),
       Formula("source: grad dim index source.shape",
               [](const Tensor& g, int64_t dim, const Tensor& index, const Dims& sizes) {
                 return resized(gather(g, dim, index), sizes);
               })
           .only_if(is_linear),
       Formula("self source: grad self dim index source combine", of_combined).only_if(std::not_fn(is_linear))});
  rules.primitive("aten::masked_scatter",
                  {{"self: grad mask", [](const Tensor& g, const Tensor& mask) { return where(mask, 0, g); }},
                   {"source: grad mask source.shape", [](const Tensor& g, const Tensor& mask, const Dims& sizes) {
                      return reshape(resized(call("aten::masked_select", g, mask), {sizes.product()}), sizes);
                    }}});
}

Tensor of_selected(const Tensor& g, const Dims& sizes, int64_t dim, const Tensor& index) {
  return call("aten::index_add", zeros(sizes, g.dtype()), dim, index, g);
}

Tensor of_embedding(const Tensor& g, const Dims& sizes, const Tensor& given, int64_t padding, bool by_frequency) {
  const Tensor indices = flatten(given);
  Tensor rows = reshape(g, {indices.numel(), sizes[1]});
  if (padding >= 0) rows = where(unsqueeze(eq(indices, padding), 1), 0, rows);
  Tensor table = of_selected(rows, sizes, 0, indices);
  if (!by_frequency) return table;
  return table / clamp(of_selected(ones({indices.numel(), 1}, g.dtype()), {sizes[0], 1}, 0, indices), 1, {});
}

/// The gradient of each entry's row, before its weight. Entries after the last offset belong to no bag.
Tensor of_entries(const Tensor& g, const Tensor& bags, const Tensor& indices, const Tensor& offsets,
                  bool has_last_offset, int64_t padding) {
  Tensor counted = ne(indices, padding);
  if (has_last_offset) counted = counted & lt(arange(indices.numel()), select(offsets, 0, -1));
  return g.size(0) == 0 ? zeros({indices.numel(), g.size(1)}, g.dtype())
                        : where(unsqueeze(counted, 1), index_select(g, 0, bags), 0);
}

Tensor of_bagged_table(const Tensor& g, const Dims& sizes, const Tensor& bags, const Tensor& counts,
                       const Tensor& winners, const Tensor& indices, const Tensor& offsets, bool has_last_offset,
                       int64_t padding, BagMode mode, const Tensor& weights, bool by_frequency) {
  const Tensor bag_sizes = unsqueeze(counts, 1);
  if (mode == BagMode::Max) return call("aten::scatter_add", zeros(sizes, g.dtype()), 0, winners, g * gt(bag_sizes, 0));
  const Tensor rows = of_entries(mode == BagMode::Mean ? g / clamp(bag_sizes, 1, {}) : g, bags, indices, offsets,
                                 has_last_offset, padding);
  return of_embedding(weights.defined() ? rows * unsqueeze(weights, 1) : rows, sizes, indices, -1, by_frequency);
}

Tensor of_bag_weights(const Tensor& g, const Tensor& table, const Tensor& bags, const Tensor& indices,
                      const Tensor& offsets, bool has_last_offset, int64_t padding) {
  return sum(of_entries(g, bags, indices, offsets, has_last_offset, padding) * index_select(table, 0, indices), {1});
}

}  // namespace

void define_indexing_formulas(Rules& rules) {
  rules.primitive("aten::index_select", {{"self: grad self.shape dim index", of_selected}});
  rules.primitive("aten::gather", {{"self: grad self.shape dim index",
                                    [](const Tensor& g, const Dims& sizes, int64_t dim, const Tensor& index) {
                                      return call("aten::scatter_add", zeros(sizes, g.dtype()), dim, index, g);
                                    }}});
  define_scatters(rules);
  // A position that is listed twice is filled once.
  rules.composite("aten::index_fill",
                  {{"self value: grad dim index", [](const Tensor& g, int64_t dim, const Tensor& index) {
                      const Tensor kept = call("aten::index_fill", g, dim, index, 0);
                      return Tuple{kept, sum(g - kept)};
                    }}});
  rules.composite("aten::embedding",
                  {{"weight: grad weight.shape indices padding_idx scale_grad_by_freq",
                    [](const Tensor& g, const Dims& sizes, const Tensor& indices, int64_t padding, bool by_frequency) {
                      return call("aten::embedding_dense_backward", g, indices, sizes[0], padding, by_frequency);
                    }}});
  // As in PyTorch, frequencies don't count here. A second derivative meets them when it reaches the embedding.
  rules.composite(
      "aten::embedding_dense_backward",
      {{"grad_output: grad indices padding_idx", [](const Tensor& g, const Tensor& indices, int64_t padding) {
          return where(unsqueeze(eq(indices, padding), -1), 0, call("aten::embedding", g, indices));
        }}});
  rules.primitive(
      "aten::_embedding_bag",
      {{"weight: grad weight.shape result1 result2 result3 indices offsets include_last_offset padding_idx mode "
        "per_sample_weights scale_grad_by_freq",
        of_bagged_table},
       {"per_sample_weights: grad weight result1 indices offsets include_last_offset padding_idx", of_bag_weights}});
}

void define_indexing_backwards(ops::Definitions& ops) {
  ops.composite(
      "aten::embedding_dense_backward(Tensor grad_output, Tensor indices, SymInt num_weights, SymInt padding_idx, "
      "bool scale_grad_by_freq) -> Tensor",
      [](const Tensor& g, const Tensor& indices, int64_t rows, int64_t padding, bool by_frequency) {
        return of_embedding(g, {rows, g.size(-1)}, indices, padding, by_frequency);
      });
  ops.composite("aten::select_backward(Tensor grad_output, SymInt[] input_sizes, int dim, SymInt index) -> Tensor",
                [](const Tensor& g, const Dims& sizes, int64_t dim, int64_t index) {
                  return call("aten::select_scatter", zeros(sizes, g.dtype()), g, dim, index);
                });
  ops.composite(
      "aten::slice_backward(Tensor grad_output, SymInt[] input_sizes, int dim, SymInt start, SymInt end, SymInt step) "
      "-> Tensor",
      [](const Tensor& g, const Dims& sizes, int64_t dim, int64_t start, int64_t end, int64_t step) {
        return call("aten::slice_scatter", zeros(sizes, g.dtype()), g, dim, start, end, step);
      });
}

}  // namespace rush::autograd
