#include "base/function_ref.h"
#include "ops/define.h"
#include "ops/nn/cells.h"

namespace rush::ops {
namespace {

using State = Cell::State;

/// Layers on top of each other, each with one cell or, if bidirectional, two.
struct Network {
  Cell::Kind kind;
  std::vector<Tensor> parameters;
  bool has_biases;
  int64_t layers;
  double dropout;
  bool training;
  bool bidirectional;
};

using CellRunner = FunctionRef<Tensor(const Cell& cell, const Tensor& x, State& state, bool reverse)>;

/// An LSTM takes a list of two states, and the others take one tensor.
State state_from(const Value& hx) { return hx.is_tensor() ? State{hx.tensor()} : unbox<State>(hx); }

std::vector<Cell> cells_of(const Network& network, const State& first) {
  const int64_t count = checked_mul(network.layers, network.bidirectional ? 2 : 1);
  check(count > 0 && !first.empty(), "there must be at least one layer and one state");
  for (const Tensor& state : first) {
    check(state.dim() == 3 && state.size(0) == count, "the state {} must be [{}, batch, size]", state.sizes(), count);
  }
  const bool projected = first.front().size(2) != first.back().size(2);
  const int64_t needed = checked_mul(count, 2 + (network.has_biases ? 2 : 0) + (projected ? 1 : 0));
  check(network.parameters.size() == needed, "these layers take {} parameters, but there are {}", needed,
        network.parameters.size());

  auto next = network.parameters.begin();
  const auto take = [&](bool present) { return present ? *next++ : Tensor(); };
  std::vector<Cell> cells;
  while (next != network.parameters.end()) {
    cells.push_back(
        {network.kind, take(true), take(true), take(network.has_biases), take(network.has_biases), take(projected)});
  }
  return cells;
}

/// The last layer's output, and then the final states.
std::vector<Value> run_layers(const Network& network, Tensor x, const State& first, CellRunner run) {
  const std::vector<Cell> cells = cells_of(network, first);
  std::vector<std::vector<Tensor>> last(first.size());
  const auto run_cell = [&](int64_t number, bool reverse) {
    State state;
    for (const Tensor& part : first) state.push_back(select(part, 0, number));
    Tensor y = run(cells[number], x, state, reverse);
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

Tuple run_padded(const Network& network, const Tensor& x, const State& first, bool batch_first) {
  check(x.dim() == 3 && x.size(batch_first ? 1 : 0) > 0, "the input {} must have 3 dimensions and a time step",
        x.sizes());
  std::vector<Value> results = run_layers(network, batch_first ? transpose(x, 0, 1) : x, first,
                                          [](const Cell& cell, const Tensor& input, State& state, bool reverse) {
                                            return cell.run(input, state, reverse);
                                          });
  if (batch_first) results[0] = transpose(results[0].tensor(), 0, 1);
  return Tuple(std::move(results));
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

/// Each stretch is an ordinary sequence for the samples that last through it. The others keep their states.
Tuple run_packed(const Network& network, const Tensor& data, const Tensor& batch_sizes, const State& first) {
  const std::vector<Stretch> stretches = stretches_of(data, batch_sizes);
  return Tuple(run_layers(network, data, first, [&](const Cell& cell, const Tensor& x, State& state, bool reverse) {
    std::vector<Tensor> outputs(stretches.size());
    for (size_t i = 0; i < stretches.size(); ++i) {
      const size_t number = reverse ? stretches.size() - 1 - i : i;
      const auto [first_row, steps, batch] = stretches[number];
      State active;
      for (const Tensor& part : state) active.push_back(narrow(part, 0, 0, batch));
      const Tensor input = reshape(narrow(x, 0, first_row, steps * batch), {steps, batch, x.size(1)});
      outputs[number] = flatten(cell.run(input, active, reverse), 0, 1);
      for (size_t s = 0; s < state.size(); ++s) state[s] = cat({active[s], slice(state[s], 0, batch, std::nullopt)});
    }
    return cat(outputs);
  }));
}

Value run_once(const Cell& cell, const Tensor& x, State state) {
  check(x.dim() == 2, "the input {} must be [batch, feature]", x.sizes());
  cell.run(unsqueeze(x, 0), state, false);
  return state.size() == 1 ? Value(state[0]) : Tuple{state[0], state[1]};
}

void define_for_kind(Definitions& ops, std::string_view name, Cell::Kind kind) {
  const bool lstm = kind == Cell::Kind::Lstm;
  const std::string_view state = lstm ? "Tensor[] hx" : "Tensor hx";
  const std::string_view results = lstm ? "(Tensor, Tensor, Tensor)" : "(Tensor, Tensor)";
  const std::string_view network =
      "Tensor[] params, bool has_biases, int num_layers, float dropout, bool train, bool bidirectional";
  ops.composite(
      fmt::format("aten::{}.input(Tensor input, {}, {}, bool batch_first) -> {}", name, state, network, results),
      [kind](const Tensor& x, const Value& hx, const std::vector<Tensor>& parameters, bool has_biases, int64_t layers,
             double dropout, bool training, bool bidirectional, bool batch_first) {
        return run_padded({kind, parameters, has_biases, layers, dropout, training, bidirectional}, x, state_from(hx),
                          batch_first);
      });
  ops.reader(
      fmt::format("aten::{}.data(Tensor data, Tensor batch_sizes, {}, {}) -> {}", name, state, network, results),
      [kind](const Tensor& data, const Tensor& batch_sizes, const Value& hx, const std::vector<Tensor>& parameters,
             bool has_biases, int64_t layers, double dropout, bool training, bool bidirectional) {
        return run_packed({kind, parameters, has_biases, layers, dropout, training, bidirectional}, data, batch_sizes,
                          state_from(hx));
      });
  ops.composite(
      fmt::format(
          "aten::{}_cell(Tensor input, {}, Tensor w_ih, Tensor w_hh, Tensor? b_ih=None, Tensor? b_hh=None) -> {}", name,
          state, lstm ? "(Tensor, Tensor)" : "Tensor"),
      [kind](const Tensor& x, const Value& hx, const Tensor& w_ih, const Tensor& w_hh, const Tensor& b_ih,
             const Tensor& b_hh) { return run_once({kind, w_ih, w_hh, b_ih, b_hh}, x, state_from(hx)); });
}

}  // namespace

void define_recurrent(Definitions& ops) {
  define_for_kind(ops, "lstm", Cell::Kind::Lstm);
  define_for_kind(ops, "gru", Cell::Kind::Gru);
  define_for_kind(ops, "rnn_tanh", Cell::Kind::Tanh);
  define_for_kind(ops, "rnn_relu", Cell::Kind::Relu);
}

}  // namespace rush::ops
