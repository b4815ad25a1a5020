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
};

/// What a region leaves behind, apart from its writes to tensors. Values that were one in the conversion are
/// made once, and views share an output, so that they alias as they would in the interpreter.
struct Effects {
  // Values are given by their positions in `values`.
  struct Binding {
    ir::Register target;
    size_t value;
  };
  struct Assignment {
    size_t object;
    size_t slot;
    size_t value;
    uint32_t position;  ///< That of the next instruction in the program's order.
  };

  std::vector<Reconstruction> values;
  std::vector<Binding> bindings;
  std::vector<Assignment> assignments;
  std::vector<ir::Register> releases;
  bool grad_enabled = true;

  using Outputs = std::span<const std::shared_ptr<Storage>>;

  /// `made` is working space, and is left empty.
  void apply(const Found& found, Outputs outputs, interpret::Registers& registers, std::vector<Value>& made) const;
  /// For a run that failed: makes the assignments that come before the instruction at that position.
  void assign_before(uint32_t position, const Found& found, Outputs outputs) const;
};

}  // namespace rush::compiler
