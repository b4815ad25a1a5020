#pragma once

#include <functional>
#include <vector>

#include "ops/aten/nn/cells.h"
#include "rushlight/core/value.h"

namespace rush::ops {

/// One direction of one layer, whatever its weights are made of.
struct StackedCell {
  static StackedCell of(const Cell& cell);

  /// Sees the input of all time steps at once, even if it is packed.
  std::function<Tensor(const Tensor& x)> project;
  /// Like `Cell::recur`, on a stretch of what `project` gave.
  std::function<Tensor(const Tensor& projected, Cell::State& state, bool reverse)> recur;
};

/// An LSTM takes a list of two states, and the others take one tensor.
Cell::State state_from(const Value& hx);

/// Layers on top of each other, each with one cell or, if bidirectional, two.
struct CellStack {
  /// Both give the last layer's output, and then the final states.
  Tuple run_padded(const Tensor& x, const Cell::State& first, bool batch_first) const;
  Tuple run_packed(const Tensor& data, const Tensor& batch_sizes, const Cell::State& first) const;

  std::vector<StackedCell> cells;
  int64_t layers;
  double dropout;
  bool training;
  bool bidirectional;
};

}  // namespace rush::ops
