// Attention and recurrent layers. Their gradients have kernels, which can't be differentiated again. So a pass that is
// itself taped computes the layer once more in ordinary operators, and differentiates that.

#include "base/function_ref.h"
#include "ops/aten/nn/cells.h"
#include "ops/autograd/formulas/common.h"
#include "rushlight/autograd/autograd.h"

namespace rush::autograd {
namespace {

using Tensors = std::vector<Tensor>;

/// The gradient of each input of the function, given those of its results. Undefined ones are left out on both sides.
Tuple by_recomputing(Tensors inputs, const Tensors& given, FunctionRef<Tensors(const Tensors&)> function) {
  Tensors targets;
  for (Tensor& x : inputs) {
    // In a view of its own, an input gets none of the gradient that reaches it through another.
    if (x.defined() && x.requires_grad()) targets.push_back(x = call("aten::alias", x));
  }
  const Tensors results = function(inputs);
  Tensors outputs;
  Options options{.create_graph = true, .allow_unused = true};
  for (size_t i = 0; i < results.size(); ++i) {
    if (!given[i].defined() || !results[i].requires_grad()) continue;
    outputs.push_back(results[i]);
    options.gradients.push_back(given[i]);
  }
  const Tensors found = grad(outputs, targets, options);
  std::vector<Value> gradients;
  auto next = found.begin();
  for (const Tensor& x : inputs) gradients.emplace_back(x.defined() && x.requires_grad() ? *next++ : Tensor());
  return Tuple(std::move(gradients));
}

Value of_attention(const Tensor& g, const Tensor& q, const Tensor& k, const Tensor& v, const Tensor& mask, bool causal,
                   double scale) {
  if (!is_grad_enabled()) return call<Value>("rush::attention_gradient", g, q, k, v, mask, causal, scale);
  return by_recomputing({q, k, v}, {g}, [&](const Tensors& x) {
    return Tensors{
        call("rush::attention_in_steps", x[0], x[1], x[2], mask, 0.0, causal, scale, k.size(1) != q.size(1))};
  });
}

/// The inputs are the gates, the weight, the bias and then the state.
Tuple of_unrolled(ops::Cell::Kind kind, const Tensors& inputs, const Tensors& given, bool reverse) {
  return by_recomputing(inputs, given, [&](const Tensors& x) {
    Tensors state(x.begin() + 3, x.end());
    const Tensor all = ops::Cell{.kind = kind, .hidden_weight = x[1], .hidden_bias = x[2]}.unroll(x[0], state, reverse);
    state.insert(state.begin(), all);
    return state;
  });
}

Tensor or_zeros(const Tensor& g, const Dims& sizes) { return g.defined() ? g : expand(zeros({}), sizes); }

/// One product over all time steps, from the gradient of the hidden state's share of the gates.
Tensor of_hidden_weight(const Tensor& of_gates, const Tensor& previous) {
  return matmul(transpose(flatten(of_gates, 0, 1), 0, 1), flatten(previous, 0, 1));
}

Tuple of_lstm(const Tensor& of_all, const Tensor& of_last, const Tensor& of_last_cell, const Tensor& gates,
              const Tensor& weight, const Tensor& bias, const Tensor& hidden, const Tensor& cell, bool reverse,
              const Tensor& previous, const Tensor& saved, const Tensor& cells, const Dims& wanted) {
  if (is_grad_enabled()) {
    return of_unrolled(ops::Cell::Kind::Lstm, {gates, weight, bias, hidden, cell}, {of_all, of_last, of_last_cell},
                       reverse);
  }
  const auto g =
      call<Tensors>("rush::lstm_gradient", or_zeros(of_all, previous.sizes()), or_zeros(of_last, cell.sizes()),
                    or_zeros(of_last_cell, cell.sizes()), saved, cells, cell, weight, reverse);
  return {g[0], wanted[1] != 0 ? of_hidden_weight(g[0], previous) : Tensor(), g[0], g[1], g[2]};
}

Tuple of_gru(const Tensor& of_all, const Tensor& of_last, const Tensor& gates, const Tensor& weight, const Tensor& bias,
             const Tensor& hidden, bool reverse, const Tensor& previous, const Tensor& saved, const Dims& wanted) {
  if (is_grad_enabled())
    return of_unrolled(ops::Cell::Kind::Gru, {gates, weight, bias, hidden}, {of_all, of_last}, reverse);
  const auto g = call<Tensors>("rush::gru_gradient", or_zeros(of_all, previous.sizes()),
                               or_zeros(of_last, hidden.sizes()), saved, previous, weight, reverse);
  return {g[2], wanted[1] != 0 ? of_hidden_weight(g[0], previous) : Tensor(), g[0], g[1]};
}

}  // namespace

void define_sequence_formulas(Rules& rules) {
  rules.primitive("rush::attention", {{"query key value: grad query key value mask causal scale", of_attention}});
  rules.primitive("rush::saving_lstm",
                  {{"gates weight bias hidden cell: grad grad1 grad2 gates weight bias hidden cell reverse result3 "
                    "result4 result5 wanted",
                    of_lstm}});
  rules.primitive(
      "rush::saving_gru",
      {{"gates weight bias hidden: grad grad1 gates weight bias hidden reverse result2 result3 wanted", of_gru}});
}

}  // namespace rush::autograd
