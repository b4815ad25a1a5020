// One direction of one recurrent layer. Each time step is a kernel, after a product where the batch is large.
#include "backends/cuda/lowering/elementwise.h"
#include "backends/cuda/lowering/products.h"
#include "rushlight/ops/functions.h"

namespace rush::cuda {
namespace {

constexpr std::string_view kSums = R"(
  Quad<float> sums = {};
  for (int k = team.member; has_weight && k < size; k += team.size) {
#pragma unroll
    for (int gate = 0; gate < kGates; ++gate) sums.of[gate] += float(row[k * row_step]) * weight[gate * size * size + k];
  }
  sums = team.reduce(sums, [](Quad<float> a, Quad<float> b) {
    return Quad<float>{a.of[0] + b.of[0], a.of[1] + b.of[1], a.of[2] + b.of[2], a.of[3] + b.of[3]};
  });
  if (!is_live || team.member != 0) return;
  // A gate has a share from the hidden state, and one from the input.
  const auto h = [&](int gate) {
    return (has_weight ? sums.of[gate] : products[gate * size]) + (has_bias ? float(bias[gate * size * bias_step]) : 0);
  };
  const auto x = [&](int gate) { return float(gates[gate * size * gates_step]); };)";

constexpr std::string_view kLstmCell = R"(
  *cell = sigmoid(x(1) + h(1)) * float(*previous) + sigmoid(x(0) + h(0)) * tanh(x(2) + h(2));
  *hidden = sigmoid(x(3) + h(3)) * tanh(*cell);)";

constexpr std::string_view kGruCell = R"(
  const float candidate = tanh(x(2) + sigmoid(x(0) + h(0)) * h(2));
  *hidden = candidate + sigmoid(x(1) + h(1)) * (float(*previous) - candidate);)";

void lower_time_loop(Program& program, const Instruction& call) {
  // Up to here, reading the weights again for each sample costs less than a second launch.
  constexpr int64_t kLargestFusedBatch = 8;
  const bool is_lstm = call.is("rush::lstm");
  const Tensor& gates = call["gates"].tensor();
  const Tensor bias = tensor_in(call["bias"]);
  Tensor hidden = call["hidden"].tensor();
  Tensor cell = is_lstm ? call["cell"].tensor() : Tensor();
  const Dims sizes = hidden.sizes();
  const auto floats = [](const Dims& shape) { return TensorType::contiguous(DType::Float32, shape); };
  const bool is_fused = sizes[0] <= kLargestFusedBatch;

  const Tensor weight = for_library(program, call["weight"].tensor(), floats(call["weight"].tensor().sizes()));
  const Tensor all = compiler::new_buffer(floats(call.results[0].sizes()));
  const Tensor last_cell = is_lstm ? compiler::new_buffer(floats(sizes)) : Tensor();
  const Tensor products = is_fused ? Tensor() : compiler::new_buffer(floats(gates.sizes().slice(1)));
  if (is_fused) program.count_flops(2.0 * gates.numel() * sizes[1]);
  if (!is_fused) hidden = for_library(program, hidden, floats(sizes));

  for (int64_t i = 0; i < gates.size(0); ++i) {
    const int64_t time = call["reverse"].to_bool() ? gates.size(0) - 1 - i : i;
    if (!is_fused) multiply(program, products, hidden, transpose(weight, 0, 1), {});
    const Tensor next = select(all, 0, time);
    const int64_t bias_step = bias.defined() && bias.numel() > 1 ? bias.stride(0) : 0;
    Kernel kernel(is_lstm ? "lstm" : "gru", sizes);
    kernel.in_teams(is_fused ? sizes[1] / 2 : 0, /*are_adjacent=*/true)
        .array("hidden", next)
        .array("cell", last_cell)
        .array("previous", is_lstm ? cell : hidden)
        .array("row", hidden, {hidden.stride(0), 0})
        .array("weight", is_fused ? weight : Tensor(), {0, sizes[1]})
        .array("products", products, {gates.size(2), 1})
        .array("bias", bias, {0, bias_step})
        .array("gates", select(gates, 0, time), gates.strides().slice(1))
        .integer("size", sizes[1])
        .integer("row_step", hidden.stride(1))
        .integer("bias_step", bias_step)
        .integer("gates_step", gates.stride(2))
        .constant("kGates", is_lstm ? 4 : 3);
    program.launch(kernel.code(kSums).code(is_lstm ? kLstmCell : kGruCell));
    hidden = next;
    cell = last_cell;
  }
  copy(program, call.results[0], all);
  copy(program, call.results[1], hidden);
  if (is_lstm) copy(program, call.results[2], cell);
}

constexpr Lowering kTimeLoops[] = {{"lstm gru", lower_time_loop}};

}  // namespace

std::span<const Lowering> recurrent_lowerings() { return kTimeLoops; }

}  // namespace rush::cuda
