#include "ops/aten/nn/cells.h"

#include <algorithm>

#include "base/budget.h"
#include "ops/aten/nn/backward_kernels.h"
#include "ops/dispatch/define.h"
#include "ops/dispatch/taping.h"

namespace rush::ops {
namespace {

using Kind = Cell::Kind;

void check_shapes(const Cell& cell, const Tensor& x, const Cell::State& state) {
  require_floating(x, "input");
  require_same_dtype(x, cell.hidden_weight, "hidden weight");
  const size_t states = cell.kind == Kind::Lstm ? 2 : 1;
  check(state.size() == states, "there must be {} states, but there are {}", states, state.size());
  for (const Tensor& part : state) {
    require_same_dtype(x, part, "state");
    check(part.dim() == 2 && part.size(0) == x.size(1), "the state {} doesn't suit a batch of {}", part.sizes(),
          x.size(1));
  }
  const int64_t gate_count = cell.kind == Kind::Lstm ? 4 : cell.kind == Kind::Gru ? 3 : 1;
  const int64_t gates = checked_mul(gate_count, state.back().size(1));
  check(cell.hidden_weight.sizes() == Dims{gates, state[0].size(1)} && cell.input_weight.size(0) == gates,
        "the weights {} and {} don't suit the state {}", cell.input_weight.sizes(), cell.hidden_weight.sizes(),
        state.back().sizes());
}

/// One time step in ordinary operators, for what has no kernel.
Cell::State advance(const Cell& cell, const Tensor& input_gates, const Cell::State& state) {
  const Tensor hidden_gates = linear(state[0], cell.hidden_weight, cell.hidden_bias);
  const Tensor sums = input_gates + hidden_gates;
  const int64_t size = state.back().size(1);
  const auto gate = [size](const Tensor& gates, int64_t number) { return narrow(gates, 1, number * size, size); };
  if (cell.kind == Kind::Lstm) {
    const Tensor c = sigmoid(gate(sums, 1)) * state[1] + sigmoid(gate(sums, 0)) * tanh(gate(sums, 2));
    const Tensor h = sigmoid(gate(sums, 3)) * tanh(c);
    return {cell.projection.defined() ? linear(h, cell.projection) : h, c};
  }
  if (cell.kind == Kind::Gru) {
    const Tensor candidate = tanh(gate(input_gates, 2) + sigmoid(gate(sums, 0)) * gate(hidden_gates, 2));
    return {candidate + sigmoid(gate(sums, 1)) * (state[0] - candidate)};
  }
  return {cell.kind == Kind::Tanh ? tanh(sums) : relu(sums)};
}

}  // namespace

Tensor Cell::project(const Tensor& x) const { return linear(x, input_weight, input_bias); }

Tensor Cell::recur(const Tensor& gates, State& state, bool reverse) const {
  check_shapes(*this, gates, state);
  const bool has_kernel = compute_dtype(gates.dtype()) == DType::Float32 && !projection.defined() &&
                          (kind == Kind::Lstm || kind == Kind::Gru);
  const bool is_taped = autograd::must_tape({gates, state, hidden_weight, hidden_bias});
  // A single step would gain nothing from a loop, and its operators fuse with their neighbours.
  if (!has_kernel || (is_taped && (gates.size(0) == 1 || !has_backward_kernels(gates))))
    return unroll(gates, state, reverse);
  const State results = kind == Kind::Lstm ? call<State>(is_taped ? "rush::saving_lstm" : "rush::lstm", gates, state[0],
                                                         state[1], hidden_weight, hidden_bias, reverse)
                                           : call<State>(is_taped ? "rush::saving_gru" : "rush::gru", gates, state[0],
                                                         hidden_weight, hidden_bias, reverse);
  std::copy_n(results.begin() + 1, state.size(), state.begin());
  return results[0];
}

Tensor Cell::unroll(const Tensor& gates, State& state, bool reverse) const {
  std::vector<Tensor> outputs(check_allocatable(gates.size(0), sizeof(Tensor)));
  for (int64_t i = 0; i < gates.size(0); ++i) {
    const int64_t time = reverse ? gates.size(0) - 1 - i : i;
    state = advance(*this, select(gates, 0, time), state);
    outputs[time] = state[0];
  }
  return stack(outputs);
}

}  // namespace rush::ops
