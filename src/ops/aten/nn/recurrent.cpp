#include "ops/aten/nn/stacked_cells.h"
#include "ops/dispatch/define.h"

namespace rush::ops {
namespace {

using State = Cell::State;

std::vector<StackedCell> cells_of(Cell::Kind kind, const std::vector<Tensor>& parameters, bool has_biases,
                                  const State& first) {
  const bool projected = !first.empty() && first.front().size(-1) != first.back().size(-1);
  const size_t each = 2 + (has_biases ? 2 : 0) + (projected ? 1 : 0);
  check(parameters.size() % each == 0, "each cell takes {} parameters, but there are {}", each, parameters.size());
  auto next = parameters.begin();
  const auto take = [&](bool present) { return present ? *next++ : Tensor(); };
  std::vector<StackedCell> cells;
  while (next != parameters.end()) {
    cells.push_back(
        StackedCell::of({kind, take(true), take(true), take(has_biases), take(has_biases), take(projected)}));
  }
  return cells;
}

Value run_once(const Cell& cell, const Tensor& x, State state) {
  check(x.dim() == 2, "the input {} must be [batch, feature]", x.sizes());
  cell.recur(cell.project(unsqueeze(x, 0)), state, false);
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
        const State first = state_from(hx);
        return CellStack{cells_of(kind, parameters, has_biases, first), layers, dropout, training, bidirectional}
            .run_padded(x, first, batch_first);
      });
  ops.reader(
      fmt::format("aten::{}.data(Tensor data, Tensor batch_sizes, {}, {}) -> {}", name, state, network, results),
      [kind](const Tensor& data, const Tensor& batch_sizes, const Value& hx, const std::vector<Tensor>& parameters,
             bool has_biases, int64_t layers, double dropout, bool training, bool bidirectional) {
        const State first = state_from(hx);
        return CellStack{cells_of(kind, parameters, has_biases, first), layers, dropout, training, bidirectional}
            .run_packed(data, batch_sizes, first);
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
