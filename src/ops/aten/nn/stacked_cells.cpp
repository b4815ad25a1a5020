#include "ops/aten/nn/stacked_cells.h"

#include "base/function_ref.h"
#include "ops/dispatch/define.h"

namespace rush::ops {
namespace {

using CellRunner = FunctionRef<Tensor(const StackedCell& cell, const Tensor& gates, Cell::State& state, bool reverse)>;

/// The last layer's output, and then the final states.
std::vector<Value> run_layers(const CellStack& network, Tensor x, const Cell::State& first, CellRunner run) {
  const int64_t count = checked_mul(network.layers, network.bidirectional ? 2 : 1);
  check(count > 0 && network.cells.size() == count, "these layers take {} cells, but there are {}", count,
        network.cells.size());
  check(!first.empty(), "there must be at least one state");
  for (const Tensor& state : first) {
    check(state.dim() == 3 && state.size(0) == count, "the state {} must be [{}, batch, size]", state.sizes(), count);
  }
  std::vector<std::vector<Tensor>> last(first.size());
  const auto run_cell = [&](int64_t number, bool reverse) {
    Cell::State state;
    for (const Tensor& part : first) state.push_back(select(part, 0, number));
    Tensor y = run(network.cells[number], network.cells[number].project(x), state, reverse);
    for (size_t i = 0; i < state.size(); ++i) last[i].push_back(state[i]);
    return y;
  };
  for (int64_t layer = 0; layer < network.layers; ++layer) {
    if (layer > 0 && network.training && network.dropout != 0) x = call("aten::dropout", x, network.dropout, true);
    x = network.bidirectional ? cat({run_cell(2 * layer, false), run_cell(2 * layer + 1, true)}, -1)
                              : run_cell(layer, false);
  }
  std::vector<Value> results{x};
  for (const std::vector<Tensor>& parts : last) {
    results.emplace_back(parts.size() == 1 ? unsqueeze(parts[0], 0) : stack(parts));
  }
  return results;
}

/// A run of time steps in a packed sequence during which no sample ends.
struct Stretch {
  int64_t first_row;
  int64_t steps;
  int64_t batch;
};

std::vector<Stretch> stretches_of(const Tensor& data, const Tensor& batch_sizes) {
  std::vector<Stretch> stretches;
  int64_t rows = 0;
  for (const int64_t batch : batch_sizes.to_vector<int64_t>()) {
    check(batch > 0 && (stretches.empty() || batch <= stretches.back().batch),
          "the batch sizes must be positive and never grow, but one is {}", batch);
    if (stretches.empty() || batch != stretches.back().batch) stretches.push_back({rows, 0, batch});
    ++stretches.back().steps;
    rows = checked_add(rows, batch);
  }
  check(data.dim() == 2 && data.size(0) == rows && rows > 0,
        "the data {} must be the {} rows that the batch sizes count", data.sizes(), rows);
  return stretches;
}

}  // namespace

StackedCell StackedCell::of(const Cell& cell) {
  return {std::bind_front(&Cell::project, cell), std::bind_front(&Cell::recur, cell)};
}

Cell::State state_from(const Value& hx) { return hx.is_tensor() ? Cell::State{hx.tensor()} : unbox<Cell::State>(hx); }

Tuple CellStack::run_padded(const Tensor& x, const Cell::State& first, bool batch_first) const {
  check(x.dim() == 3 && x.size(batch_first ? 1 : 0) > 0, "the input {} must have 3 dimensions and a time step",
        x.sizes());
  const auto run = [](const StackedCell& cell, const Tensor& gates, Cell::State& state, bool reverse) {
    return cell.recur(gates, state, reverse);
  };
  std::vector<Value> results = run_layers(*this, batch_first ? transpose(x, 0, 1) : x, first, run);
  if (batch_first) results[0] = transpose(results[0].tensor(), 0, 1);
  return Tuple(std::move(results));
}

// Each stretch is an ordinary sequence for the samples that last through it. The others keep their states.
Tuple CellStack::run_packed(const Tensor& data, const Tensor& batch_sizes, const Cell::State& first) const {
  const std::vector<Stretch> stretches = stretches_of(data, batch_sizes);
  const auto run = [&](const StackedCell& cell, const Tensor& gates, Cell::State& state, bool reverse) {
    std::vector<Tensor> outputs(stretches.size());
    for (size_t i = 0; i < stretches.size(); ++i) {
      const size_t number = reverse ? stretches.size() - 1 - i : i;
      const auto [first_row, steps, batch] = stretches[number];
      Cell::State active;
      for (const Tensor& part : state) active.push_back(narrow(part, 0, 0, batch));
      const Tensor input = reshape(narrow(gates, 0, first_row, steps * batch), {steps, batch, gates.size(1)});
      outputs[number] = flatten(cell.recur(input, active, reverse), 0, 1);
      for (size_t s = 0; s < state.size(); ++s) state[s] = cat({active[s], slice(state[s], 0, batch, std::nullopt)});
    }
    return cat(outputs);
  };
  return Tuple(run_layers(*this, data, first, run));
}

}  // namespace rush::ops
