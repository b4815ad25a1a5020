#pragma once

#include "rushlight/libtorch/nn/init.h"
#include "rushlight/libtorch/nn/layer.h"

// Recurrent layers, over a whole sequence or for one step.

namespace rush::libtorch::nn {

struct RNNOptions {
  using nonlinearity_t = std::variant<enumtype::kTanh, enumtype::kReLU>;

  RNNOptions(int64_t input_size, int64_t hidden_size) : input_size_(input_size), hidden_size_(hidden_size) {}
  TORCH_ARG(int64_t, input_size);
  TORCH_ARG(int64_t, hidden_size);
  TORCH_ARG(int64_t, num_layers) = 1;
  TORCH_ARG(nonlinearity_t, nonlinearity) = kTanh;
  TORCH_ARG(bool, bias) = true;
  TORCH_ARG(bool, batch_first) = false;
  TORCH_ARG(double, dropout) = 0;
  TORCH_ARG(bool, bidirectional) = false;
};
using LSTMOptions = RNNOptions;
using GRUOptions = RNNOptions;

template <typename Derived, int64_t kGates>
struct Recurrent : Layer<Derived, RNNOptions> {
  using Layer<Derived, RNNOptions>::options;

  explicit Recurrent(const RNNOptions& given) : Recurrent::Layer(given) { Recurrent::reset(); }
  Recurrent(int64_t input_size, int64_t hidden_size) : Recurrent(RNNOptions(input_size, hidden_size)) {}
  RUSH_TORCH_PRINTS(kGates == 4   ? "LSTM"
                    : kGates == 3 ? "GRU"
                                  : "RNN",
                    "(input_size=", options.input_size(), ", hidden_size=", options.hidden_size(),
                    ", num_layers=", options.num_layers(), ", bias=", options.bias(),
                    ", batch_first=", options.batch_first(), ", dropout=", options.dropout(),
                    ", bidirectional=", options.bidirectional(), ")")

  void reset() override {
    const int64_t hidden = options.hidden_size(), rows = kGates * hidden;
    for (int64_t layer = 0; layer < options.num_layers(); ++layer) {
      for (int64_t direction = 0; direction < directions(); ++direction) {
        const auto add = [&](const char* name, IntArrayRef sizes) {
          this->register_parameter(str(name, "_l", layer, direction == 1 ? "_reverse" : ""), empty(sizes));
        };
        add("weight_ih", {rows, layer == 0 ? options.input_size() : directions() * hidden});
        add("weight_hh", {rows, hidden});
        if (options.bias()) add("bias_ih", rows), add("bias_hh", rows);
      }
    }
    reset_parameters();
  }
  void reset_parameters() {
    const double bound = 1 / std::sqrt(static_cast<double>(options.hidden_size()));
    for (const Tensor& weight : all_weights()) init::uniform_(weight, -bound, bound);
  }
  std::vector<Tensor> all_weights() const { return this->parameters(false); }
  void flatten_parameters() {}

 protected:
  int64_t directions() const { return options.bidirectional() ? 2 : 1; }

  Tensor or_zeros(const Tensor& state, const Tensor& input) const {
    if (state.defined()) return state;
    const int64_t batch = input.size(options.batch_first() ? 0 : 1);
    return input.new_zeros({options.num_layers() * directions(), batch, options.hidden_size()});
  }

  template <typename Result, typename State>
  Result run(std::string_view name, const Tensor& input, const State& state) const {
    const std::vector<Tensor> weights = all_weights();
    return detail::call<Result>(
        name, {input, state, TensorList(weights), options.bias(), options.num_layers(), options.dropout(),
               this->is_training(), options.bidirectional(), options.batch_first()});
  }
};

struct RNNImpl : Recurrent<RNNImpl, 1> {
  using Recurrent::Recurrent;

  std::tuple<Tensor, Tensor> forward(const Tensor& input, const Tensor& state = {}) {
    const std::string name = str("aten::rnn_", enumtype::spelling_of(options.nonlinearity()));
    return run<std::tuple<Tensor, Tensor>>(name, input, or_zeros(state, input));
  }
};
TORCH_MODULE(RNN);

struct GRUImpl : Recurrent<GRUImpl, 3> {
  using Recurrent::Recurrent;

  std::tuple<Tensor, Tensor> forward(const Tensor& input, const Tensor& state = {}) {
    return run<std::tuple<Tensor, Tensor>>("aten::gru", input, or_zeros(state, input));
  }
};
TORCH_MODULE(GRU);

/// The hidden state and the cell's.
using LSTMState = std::tuple<Tensor, Tensor>;

struct LSTMImpl : Recurrent<LSTMImpl, 4> {
  using Recurrent::Recurrent;

  std::tuple<Tensor, LSTMState> forward(const Tensor& input, const std::optional<LSTMState>& state = {}) {
    const auto [h, c] = state.value_or(LSTMState());
    const auto [output, next_h, next_c] = run<std::tuple<Tensor, Tensor, Tensor>>(
        "aten::lstm", input, TensorList{or_zeros(h, input), or_zeros(c, input)});
    return {output, {next_h, next_c}};
  }
};
TORCH_MODULE(LSTM);

struct CellOptions {
  CellOptions(int64_t input_size, int64_t hidden_size) : input_size_(input_size), hidden_size_(hidden_size) {}
  TORCH_ARG(int64_t, input_size);
  TORCH_ARG(int64_t, hidden_size);
  TORCH_ARG(bool, bias) = true;
};
using LSTMCellOptions = CellOptions;
using GRUCellOptions = CellOptions;

template <typename Derived, int64_t kGates>
struct Cell : Layer<Derived, CellOptions> {
  using Layer<Derived, CellOptions>::options;

  explicit Cell(const CellOptions& given) : Cell::Layer(given) { Cell::reset(); }
  Cell(int64_t input_size, int64_t hidden_size) : Cell(CellOptions(input_size, hidden_size)) {}
  RUSH_TORCH_PRINTS(kGates == 4 ? "LSTMCell(" : "GRUCell(", options.input_size(), ", ", options.hidden_size(),
                    print_if(!options.bias(), ", bias=false"), ")")

  void reset() override {
    const int64_t rows = kGates * options.hidden_size();
    weight_ih = this->register_parameter("weight_ih", empty({rows, options.input_size()}));
    weight_hh = this->register_parameter("weight_hh", empty({rows, options.hidden_size()}));
    bias_ih = this->register_parameter("bias_ih", options.bias() ? empty(rows) : Tensor(), options.bias());
    bias_hh = this->register_parameter("bias_hh", options.bias() ? empty(rows) : Tensor(), options.bias());
    const double bound = 1 / std::sqrt(static_cast<double>(options.hidden_size()));
    for (const Tensor& weight : this->parameters()) init::uniform_(weight, -bound, bound);
  }

  Tensor weight_ih, weight_hh, bias_ih, bias_hh;

 protected:
  /// The operators take a batch, and a cell takes one sample too.
  Tensor as_batch(const Tensor& state, const Tensor& input) const {
    return state.defined() ? atleast_2d(state) : input.new_zeros({atleast_2d(input).size(0), options.hidden_size()});
  }
  static Tensor like(const Tensor& input, const Tensor& result) { return input.dim() == 1 ? result[0] : result; }
};

struct GRUCellImpl : Cell<GRUCellImpl, 3> {
  using Cell::Cell;

  Tensor forward(const Tensor& input, const Tensor& state = {}) {
    return like(input, gru_cell(atleast_2d(input), as_batch(state, input), weight_ih, weight_hh, bias_ih, bias_hh));
  }
};
TORCH_MODULE(GRUCell);

struct LSTMCellImpl : Cell<LSTMCellImpl, 4> {
  using Cell::Cell;

  LSTMState forward(const Tensor& input, const std::optional<LSTMState>& state = {}) {
    const auto [h, c] = state.value_or(LSTMState());
    const auto [next_h, next_c] =
        lstm_cell(atleast_2d(input), {as_batch(h, input), as_batch(c, input)}, weight_ih, weight_hh, bias_ih, bias_hh);
    return {like(input, next_h), like(input, next_c)};
  }
};
TORCH_MODULE(LSTMCell);

}  // namespace rush::libtorch::nn
