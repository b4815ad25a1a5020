#pragma once

#include <span>
#include <vector>

#include "compiler/capture/guards.h"

namespace rush::compiler {

/// How to make, after a run, one value that leaves the region.
struct Reconstruction {
  enum class Kind : uint8_t {
    Fixed,       ///< It is `like`.
    Found,       ///< It is what the read `index` found.
    InputView,   ///< It is a view, laid out as `like`, of the tensor that the read `index` found.
    OutputView,  ///< It is a view, laid out as `like`, of the output `index`.
    Assembled,   ///< It is a container or an object of `like`'s kind, made of earlier values.
  };

  Kind kind;
  Value like;
  size_t index = 0;
  std::vector<size_t> parts;  ///< For a dict, keys and values in turn.
  bool is_detached = false;   ///< A view of an input doesn't share that one's gradients.
};

/// What a region leaves behind, apart from its writes to tensors. Values that were one in the conversion are
/// made once, and views share an output, so that they alias as they would in the interpreter.
struct Effects {
  // Values are given by their positions in `values`.
  struct Binding {
    ir::Register target;
    size_t value;
  };
  /// A change to an object or a container from outside the region.
  struct Assignment {
    const ops::Operator* edit;  ///< If null, the first argument's `slot` gets the second.
    std::vector<size_t> arguments;
    size_t slot;
    uint32_t position;  ///< That of the next instruction in the program's order.
  };

  std::vector<Reconstruction> values;
  std::vector<Binding> bindings;
  std::vector<Assignment> assignments;
  std::vector<ir::Register> releases;
  bool grad_enabled = true;

  using Outputs = std::span<const std::shared_ptr<Storage>>;

  /// Makes the values. `found` points into slots, registers and containers, so this comes before any of those change.
  void reconstruct(const Found& found, Outputs outputs, std::vector<Value>& made) const;
  /// Puts them in their places, and leaves `made` empty.
  void apply(std::vector<Value>& made, interpret::Registers& registers) const;
  /// For a run that failed: makes the assignments that come before the instruction at that position.
  void assign_before(uint32_t position, const std::vector<Value>& made) const;
};

}  // namespace rush::compiler
