#pragma once

#include <vector>

#include "rushlight/core/tensor.h"

namespace rush::ops {

/// One direction of one recurrent layer.
struct Cell {
  enum class Kind : uint8_t { Lstm, Gru, Tanh, Relu };

  /// The hidden state, and for an LSTM the cell state after it. Each has a row for every sample.
  using State = std::vector<Tensor>;

  /// The input's share of the gates, for all time steps at once.
  Tensor project(const Tensor& x) const;
  /// Runs over `[time, batch, gate]` shares. Replaces `state` with the last one, and returns every hidden state.
  Tensor recur(const Tensor& gates, State& state, bool reverse) const;

  /// The same in ordinary operators, which have gradients of every order.
  Tensor unroll(const Tensor& gates, State& state, bool reverse) const;

  Kind kind;
  Tensor input_weight;
  Tensor hidden_weight;
  Tensor input_bias;
  Tensor hidden_bias;
  Tensor projection;  ///< An LSTM may have one, which narrows its hidden state.
};

}  // namespace rush::ops
