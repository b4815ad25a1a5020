// Operators that move elements to places that their arguments' shapes fix.

#include "ops/autograd/formulas/common.h"

namespace rush::autograd {
namespace {

Value of_joined(const Tensor& g, const std::vector<Dims>& shapes, int64_t dim) {
  std::vector<Tensor> parts;
  int64_t start = 0;
  for (const Dims& sizes : shapes) {
    if (sizes == Dims{0}) {
      parts.push_back(zeros(sizes, g.dtype()));
      continue;
    }
    const int64_t length = sizes[wrap_dim(dim, g.dim())];
    parts.push_back(narrow(g, dim, start, length));
    start += length;
  }
  return parts;
}

Dims negated(Dims values) {
  for (int64_t& value : values) value = -value;
  return values;
}

/// Padding the numbers of the positions tells where each element came from.
void define_edge_padding(Rules& rules, const std::string& name, std::string_view parameter) {
  const auto formula = [name](const Tensor& g, const Dims& sizes, const Dims& pad) {
    const int64_t first = sizes.size() - pad.size() / 2;
    const int64_t count = sizes.slice(first).product();
    const Tensor sources = call(name, view(arange(count), Dims{1} + sizes.slice(first)), pad);
    const Dims batch = sizes.slice(0, first);
    const Tensor rows = reshape(g, batch + Dims{sources.numel()});
    return view(call("aten::index_add", zeros(batch + Dims{count}, g.dtype()), -1, flatten(sources), rows), sizes);
  };
  rules.primitive(name, {{fmt::format("self: grad self.shape {}", parameter), formula}});
}

/// For an operator of one tensor and one setting that `inverse` undoes, or transposes, with the same setting.
void define_transposed(Rules& rules, std::string_view name, std::string_view setting, const char* inverse) {
  rules.primitive(name, {{fmt::format("self: grad {}", setting),
                          [inverse](const Tensor& g, const Value& value) { return call(inverse, g, value); }}});
}

}  // namespace

void define_movement_formulas(Rules& rules) {
  rules.primitive("rush::copy", {{"self: grad", unchanged}});
  rules.primitive("aten::cat", {{"tensors: grad tensors.shape dim", of_joined}});

  define_transposed(rules, "aten::flip", "dims", "aten::flip");
  define_transposed(rules, "aten::tril", "diagonal", "aten::tril");
  define_transposed(rules, "aten::triu", "diagonal", "aten::triu");
  define_transposed(rules, "aten::pixel_shuffle", "upscale_factor", "aten::pixel_unshuffle");
  define_transposed(rules, "aten::pixel_unshuffle", "downscale_factor", "aten::pixel_shuffle");
  rules.primitive("rush::roll", {{"self: grad shifts dims", [](const Tensor& g, const Dims& shifts, const Dims& dims) {
                                    return call("rush::roll", g, negated(shifts), dims);
                                  }}});
  rules.primitive("aten::channel_shuffle",
                  {{"self: grad groups", [](const Tensor& g, int64_t groups) {
                      return g.numel() == 0 ? g : call("aten::channel_shuffle", g, g.size(1) / groups);
                    }}});

  rules.primitive("aten::constant_pad_nd", {{"self: grad pad", [](const Tensor& g, const Dims& pad) {
                                               return call("aten::constant_pad_nd", g, negated(pad));
                                             }}});
  define_edge_padding(rules, "aten::_pad_circular", "pad");
  for (const int rank : {1, 2, 3}) {
    define_edge_padding(rules, fmt::format("aten::reflection_pad{}d", rank), "padding");
    define_edge_padding(rules, fmt::format("aten::replication_pad{}d", rank), "padding");
  }
}

}  // namespace rush::autograd
