#pragma once

#include <vector>

#include "rushlight/core/tensor.h"

namespace rush::ops {

/// One direction of one recurrent layer.
struct Cell {
  enum class Kind : uint8_t { Lstm, Gru, Tanh, Relu };

  /// The hidden state, and for an LSTM the cell state after it. Each has a row for every sample.
  using State = std::vector<Tensor>;

  /// Runs over a `[time, batch, feature]` input. Replaces `state` with the last one, and returns every hidden state.
  Tensor run(const Tensor& x, State& state, bool reverse) const;

  Kind kind;
  Tensor input_weight;
  Tensor hidden_weight;
  Tensor input_bias;
  Tensor hidden_bias;
  Tensor projection;  ///< An LSTM may have one, which narrows its hidden state.
};

}  // namespace rush::ops
