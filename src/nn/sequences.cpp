#include "rushlight/nn/sequences.h"

#include <cmath>

#include "base/check.h"
#include "core/format.h"
#include "ops/dispatch/dispatch.h"
#include "rushlight/ops/functions.h"

namespace rush::nn {
namespace {

constexpr const char* kRecurrence =
    R"(def forward(self, input: Tensor, hx: Optional[{state}]=None) -> Tuple[Tensor, {state}]:
  single = torch.eq(torch.dim(input), 2)
  axis = 1
  if self.batch_first:
    axis = 0
  if single:
    input = torch.unsqueeze(input, axis)
  if torch.__is__(hx, None):
    h = torch.new_zeros(input, [{cells}, torch.size(input, axis), self.hidden_size])
    c = h
  else:
    h, c = {given}
    if single:
      h, c = torch.unsqueeze(h, 1), torch.unsqueeze(c, 1)
  output, {made} = torch.{kind}(input, {first}, [{weights}], {bias}, self.num_layers, self.dropout, self.training, self.bidirectional, self.batch_first)
  if single:
    output, h, c = torch.squeeze(output, axis), torch.squeeze(h, 1), torch.squeeze(c, 1)
  return (output, ({made})))";

constexpr const char* kAttention =
    R"(def forward(self, query: Tensor, key: Tensor, value: Tensor, key_padding_mask: Optional[Tensor]=None, need_weights: bool=True, attn_mask: Optional[Tensor]=None, average_attn_weights: bool=True, is_causal: bool=False) -> Tuple[Tensor, Optional[Tensor]]:
  time = 0
  if self.batch_first:
    time = -2
  wq, wk, wv = torch.chunk(self.in_proj_weight, 3)
  bq, bk, bv = {biases}
  heads = [self.num_heads, -1]
  q = torch.transpose(torch.unflatten(torch.linear(torch.transpose(query, time, -2), wq, bq), -1, heads), -3, -2)
  k = torch.transpose(torch.unflatten(torch.linear(torch.transpose(key, time, -2), wk, bk), -1, heads), -3, -2)
  v = torch.transpose(torch.unflatten(torch.linear(torch.transpose(value, time, -2), wv, bv), -1, heads), -3, -2)
  scores = torch.matmul(torch.div(q, torch.sqrt(float(torch.size(q, -1)))), torch.transpose(k, -2, -1))
  masks = annotate(List[Tensor], [])
  if torch.__isnot__(key_padding_mask, None):
    _0 = torch.append(masks, torch.unsqueeze(torch.unsqueeze(unchecked_cast(Tensor, key_padding_mask), -2), -2))
  if torch.__isnot__(attn_mask, None):
    given = unchecked_cast(Tensor, attn_mask)
    if torch.eq(torch.dim(given), 3):
      given = torch.reshape(given, torch.size(scores))
    _1 = torch.append(masks, given)
  elif is_causal:
    ops.prim.RaiseException("is_causal is only a hint that attn_mask is causal, so attn_mask must be given")
  for i in range(torch.len(masks)):
    if torch.is_floating_point(masks[i]):
      scores = torch.add(scores, masks[i])
    else:
      scores = torch.masked_fill(scores, masks[i], float("-inf"))
  weights = torch.dropout(torch.softmax(scores, -1), self.dropout, self.training)
  output = self.out_proj.forward(torch.flatten(torch.transpose(torch.matmul(weights, v), -3, -2), -2))
  if average_attn_weights:
    weights = torch.mean(weights, [-3])
  shown : Optional[Tensor] = None
  if need_weights:
    shown = weights
  return (torch.transpose(output, time, -2), shown))";

}  // namespace

detail::Recurrence::Recurrence(int64_t gates, int64_t input_size, int64_t hidden_size, const RnnOptions& options)
    : input_size(input_size), hidden_size(hidden_size), options(options) {
  check(hidden_size > 0 && options.num_layers > 0, "the hidden size {} and the number of layers {} must be positive",
        hidden_size, options.num_layers);
  const int64_t directions = options.bidirectional ? 2 : 1;
  for (int64_t cell = 0; cell < options.num_layers * directions; ++cell) {
    const auto add = [&](std::string_view name, const Dims& rest) {
      weights.emplace_back(fmt::format("{}_l{}{}", name, cell / directions, cell % directions == 0 ? "" : "_reverse"),
                           uniform_parameter(Dims{gates * hidden_size} + rest, hidden_size));
    };
    add("weight_ih", {cell < directions ? input_size : hidden_size * directions});
    add("weight_hh", {hidden_size});
    if (options.bias) add("bias_ih", {});
    if (options.bias) add("bias_hh", {});
  }
}

void detail::Recurrence::list(Fields& f) {
  f("input_size", input_size);
  f("hidden_size", hidden_size);
  f("num_layers", options.num_layers);
  f("batch_first", options.batch_first);
  f("dropout", options.dropout);
  f("bidirectional", options.bidirectional);
  for (auto& [name, weight] : weights) f(name, weight);
}

std::string detail::Recurrence::code_of(bool lstm) const {
  const std::string_view state = lstm ? "Tuple[Tensor, Tensor]" : "Tensor";
  const std::string given = fmt::format("unchecked_cast({}, hx)", state);
  return fmt::format(fmt::runtime(kRecurrence), fmt::arg("state", state), fmt::arg("kind", lstm ? "lstm" : "gru"),
                     fmt::arg("cells", options.num_layers * (options.bidirectional ? 2 : 1)),
                     fmt::arg("given", lstm ? given : given + ", input"), fmt::arg("first", lstm ? "[h, c]" : "h"),
                     fmt::arg("made", lstm ? "h, c" : "h"), fmt::arg("bias", repr(options.bias)),
                     fmt::arg("weights", join(weights, [](const auto& weight) { return "self." + weight.first; })));
}

MultiheadAttention::MultiheadAttention(int64_t embed_dim, int64_t num_heads, double dropout, bool bias,
                                       bool batch_first)
    : embed_dim(embed_dim),
      num_heads(num_heads),
      dropout(dropout),
      batch_first(batch_first),
      out_proj(Linear(embed_dim, embed_dim, bias)) {
  check(embed_dim > 0 && num_heads > 0 && embed_dim % num_heads == 0, "{} features can't be split into {} heads",
        embed_dim, num_heads);
  const double xavier_bound = std::sqrt(6.0 / (4 * embed_dim));
  in_proj_weight = ops::call("aten::uniform", zeros({3 * embed_dim, embed_dim}), -xavier_bound, xavier_bound);
  if (!bias) return;
  in_proj_bias = zeros({3 * embed_dim});
  out_proj->bias = zeros({embed_dim});
}

void MultiheadAttention::fields(Fields& f) {
  f("embed_dim", embed_dim);
  f("num_heads", num_heads);
  f("dropout", dropout);
  f("batch_first", batch_first);
  f("in_proj_weight", in_proj_weight);
  f("in_proj_bias", in_proj_bias);
  f("out_proj", out_proj);
}

std::string MultiheadAttention::code() const {
  return fmt::format(
      fmt::runtime(kAttention),
      fmt::arg("biases", in_proj_bias.defined() ? "torch.chunk(self.in_proj_bias, 3)" : "None, None, None"));
}

}  // namespace rush::nn
