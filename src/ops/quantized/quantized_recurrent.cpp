// Recurrent layers with dynamic quantization. As in PyTorch, the input of all time steps is quantized at once, and the
// hidden state anew at each step.

#include <algorithm>

#include "core/quantization.h"
#include "kernels/int8/bytewise.h"
#include "kernels/recurrent.h"
#include "ops/aten/nn/stacked_cells.h"
#include "ops/dispatch/define.h"
#include "ops/quantized/weights.h"

namespace rush::ops {
namespace {

/// With a cell state it is an LSTM, and without one a GRU. Gives all hidden states, and then the last states.
void prepare_dynamic_steps(Step& step, const Tensor& gates, const Tensor& hidden, const Tensor& cell,
                           const Tensor& weight, const Tensor& scales, const Tensor& bias, bool reduce_range,
                           bool reverse) {
  const bool lstm = cell.defined();
  check(hidden.dim() == 2 && gates.dim() == 3 && gates.size(1) == hidden.size(0) &&
            (!lstm || cell.sizes() == hidden.sizes()),
        "the state {} doesn't suit the input, whose gates are {}", hidden.sizes(), gates.sizes());
  const int64_t steps = gates.size(0), batch = hidden.size(0), size = hidden.size(1), width = gates.size(2);
  check(weight.sizes() == Dims{width, size} && width == (lstm ? 4 : 3) * size,
        "the weight {} doesn't suit the state {}", weight.sizes(), hidden.sizes());
  const Operand all = step.output(DType::Float32, {steps, batch, size});
  const Operand last = step.output(DType::Float32, hidden.sizes());
  const Operand last_cell = lstm ? step.output(DType::Float32, hidden.sizes()) : Operand();
  if (!step.needs_kernel()) return;

  const Operand from_input = step.input(gates, DType::Float32);
  const Operand first = step.input(hidden, DType::Float32);
  const Operand first_cell = step.input(cell, DType::Float32);
  const Operand factors = step.input(scales, TensorType::contiguous(DType::Float32, {width}));
  const Operand offsets = step.input(bias, TensorType::contiguous(DType::Float32, {width}));
  const Operand bytes = step.scratch(batch * size);
  const Operand from_hidden = step.scratch(batch * width * sizeof(float));
  const IntegerProduct product(step, {batch, size, width}, weight, kernels::largest_dynamic_byte(reduce_range));
  step.flops *= steps;
  step.run([=](const Memory& m) {
    const float* previous = m.get<float>(first);
    float* c = m.get<float>(last_cell);
    float* sums = m.get<float>(from_hidden);
    if (lstm) std::copy_n(m.get<float>(first_cell), batch * size, c);
    for (int64_t i = 0; i < steps; ++i) {
      const int64_t row = (reverse ? steps - 1 - i : i) * batch;
      const float* inputs = m.get<float>(from_input) + row * width;
      float* h = m.get<float>(all) + row * size;
      const kernels::Grid grid =
          kernels::quantize_dynamically(previous, reduce_range, m.get<uint8_t>(bytes), batch * size);
      const kernels::Epilogue tail{m.get<float>(factors), m.get<float>(offsets), lstm ? inputs : nullptr};
      product.run(m, m.get<uint8_t>(bytes), grid.zero_point,
                  [&](const kernels::Sums& part) { kernels::dequantize(part, {grid.scale, tail, {sums}, width}); });
      for (int64_t b = 0; b < batch; ++b) {
        if (lstm) {
          kernels::lstm_cell(sums + b * width, c + b * size, h + b * size, size);
        } else {
          kernels::gru_cell(inputs + b * width, sums + b * width, previous + b * size, h + b * size, size);
        }
      }
      previous = h;
    }
    std::copy_n(previous, batch * size, m.get<float>(last));
  });
}

StackedCell stacked(Cell::Kind kind, const PackedCell& p) {
  if (!is_quantized(p.input.weight.dtype()))
    return StackedCell::of({kind, p.input.weight, p.hidden.weight, p.input.bias, p.hidden.bias});
  const auto project = [p](const Tensor& x) { return dynamic_linear(x, p.input, p.reduce_range); };
  return {project, [kind, p](const Tensor& gates, Cell::State& state, bool reverse) {
            check(state.size() == (kind == Cell::Kind::Lstm ? 2 : 1), "this kind of layer doesn't have {} states",
                  state.size());
            const Tensor& weight = p.hidden.weight;
            const auto results =
                call<Cell::State>("rush::dynamic_steps", gates, state[0], state.size() == 2 ? state[1] : Tensor(),
                                  centred_integers(weight), output_scales(weight, weight.size(0)), p.hidden.bias,
                                  p.reduce_range, reverse);
            state.assign(results.begin() + 1, results.end());
            return results[0];
          }};
}

/// Before PyTorch 1.6, the list held the two linear halves of each cell.
std::vector<StackedCell> stacked_cells(Cell::Kind kind, const List& parameters) {
  std::vector<StackedCell> cells;
  const Value items = parameters;
  for (size_t i = 0; i < parameters.items().size(); ++i) {
    const bool half = is_packed(items[i]) && items[i].tuple().names()->type == PackedLinear::kClass;
    cells.push_back(stacked(kind, half ? PackedCell{PackedLinear::of(items[i]), PackedLinear::of(items[i + 1])}
                                       : PackedCell::of(items[i])));
    if (half) ++i;
  }
  return cells;
}

Value run_one_step(Cell::Kind kind, const Tensor& x, const Value& hx, const PackedCell& p) {
  check(x.dim() == 2, "the input {} must be [batch, feature]", x.sizes());
  Cell::State state = state_from(hx);
  if (kind == Cell::Kind::Tanh || kind == Cell::Kind::Relu) {
    const Tensor sums = dynamic_linear(x, p.input, p.reduce_range) + dynamic_linear(state[0], p.hidden, p.reduce_range);
    return kind == Cell::Kind::Tanh ? tanh(sums) : relu(sums);
  }
  const StackedCell cell = stacked(kind, p);
  cell.recur(cell.project(unsqueeze(x, 0)), state, false);
  return state.size() == 1 ? Value(state[0]) : Tuple{state[0], state[1]};
}

void define_dynamic_layer(Definitions& ops, std::string_view name, Cell::Kind kind) {
  const bool lstm = kind == Cell::Kind::Lstm;
  const std::string settings = fmt::format(
      "Tensor{} hx, t[] params, bool has_biases, int num_layers, float dropout, bool train, bool bidirectional",
      lstm ? "[]" : "");
  const std::string_view ending =
      lstm ? ", *, ScalarType? dtype=None, bool use_dynamic=False) -> (Tensor, Tensor, Tensor)"
           : ") -> (Tensor, Tensor)";
  // `at` is the position of the state.
  const auto stack = [kind](Args args, size_t at) {
    return CellStack{stacked_cells(kind, args[at + 1].list()), args[at + 3].to_int(), args[at + 4].to_float(),
                     args[at + 5].to_bool(), args[at + 6].to_bool()};
  };
  ops.untyped(Operator::Kind::Composite,
              fmt::format("aten::quantized_{}.input(Tensor input, {}, bool batch_first{}", name, settings, ending),
              [stack](Args args) {
                return stack(args, 1).run_padded(args[0].tensor(), state_from(args[1]), args[8].to_bool());
              });
  ops.untyped(Operator::Kind::Reader,
              fmt::format("aten::quantized_{}.data(Tensor data, Tensor batch_sizes, {}{}", name, settings, ending),
              [stack](Args args) {
                return stack(args, 2).run_packed(args[0].tensor(), args[1].tensor(), state_from(args[2]));
              });
}

void define_dynamic_cell(Definitions& ops, std::string_view name, Cell::Kind kind) {
  const bool lstm = kind == Cell::Kind::Lstm;
  ops.composite(fmt::format("quantized::quantized_{0}_cell_dynamic(Tensor input, Tensor{1} hx, {2} w_ih, {2} w_hh, "
                            "Tensor? {3}_ih, Tensor? {3}_hh) -> {4}",
                            name, lstm ? "[]" : "", PackedLinear::kClass, lstm ? "bias" : "b",
                            lstm ? "(Tensor, Tensor)" : "Tensor"),
                [kind](const Tensor& x, const Value& hx, const Value& input, const Value& hidden, Unused, Unused) {
                  return run_one_step(kind, x, hx,
                                      {PackedLinear::of(input), PackedLinear::of(hidden), /*reduce_range=*/true});
                });
}

}  // namespace

void define_quantized_recurrent(Definitions& ops) {
  ops.primitive(
      "rush::dynamic_steps(Tensor gates, Tensor hidden, Tensor? cell, Tensor weight, Tensor scales, Tensor? bias, "
      "bool reduce_range, bool reverse) -> Tensor[]",
      prepare_dynamic_steps);
  define_dynamic_layer(ops, "lstm", Cell::Kind::Lstm);
  define_dynamic_layer(ops, "gru", Cell::Kind::Gru);
  define_dynamic_cell(ops, "lstm", Cell::Kind::Lstm);
  define_dynamic_cell(ops, "gru", Cell::Kind::Gru);
  define_dynamic_cell(ops, "rnn_tanh", Cell::Kind::Tanh);
  define_dynamic_cell(ops, "rnn_relu", Cell::Kind::Relu);
  // The biases that count are those inside the two halves.
  ops.composite(
      fmt::format("quantized::make_quantized_cell_params_dynamic({0} w_ih, {0} w_hh, Tensor? bias_ih, Tensor? bias_hh, "
                  "bool reduce_range=False) -> {1}",
                  PackedLinear::kClass, PackedCell::kClass),
      [](const Value& input, const Value& hidden, Unused, Unused, bool reduce_range) {
        return PackedCell{PackedLinear::of(input), PackedLinear::of(hidden), reduce_range}.value();
      });
  ops.composite(fmt::format("quantized::make_quantized_cell_params_fp16({0} w_ih, {0} w_hh) -> {1}",
                            PackedLinear::kClass, PackedCell::kClass),
                [](const Value& input, const Value& hidden) {
                  return PackedCell{PackedLinear::of(input), PackedLinear::of(hidden)}.value();
                });
}

}  // namespace rush::ops
