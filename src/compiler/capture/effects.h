#pragma once

#include <span>
#include <vector>

#include "compiler/capture/guards.h"

namespace rush::convert {

/// How to make, after a run, one value that leaves the region.
struct Recipe {
  enum class Kind : uint8_t {
    Fixed,       ///< It is `like`.
    Found,       ///< It is what the read `index` found.
    InputView,   ///< It is a view, laid out as `like`, of the tensor that the read `index` found.
    OutputView,  ///< It is a view, laid out as `like`, of the output `index`.
    Assembled,   ///< It is a container or an object of `like`'s kind, made of earlier recipes' values.
  };

  Kind kind;
  Value like;
  size_t index = 0;
  std::vector<size_t> parts;  ///< For a dict, keys and values in turn.
};

/// What a region leaves behind, apart from its writes to tensors. Values that were one in the conversion share a
/// recipe, and views share an output, so that they alias as they would in the interpreter.
struct Effects {
  struct Binding {
    ir::Register target;
    size_t recipe;
  };
  struct Assignment {
    size_t object;  ///< A recipe.
    size_t slot;
    size_t recipe;
  };

  std::vector<Recipe> recipes;
  std::vector<Binding> bindings;
  std::vector<Assignment> assignments;
  std::vector<ir::Register> releases;
  bool grad_enabled = true;

  /// `made` is working space, and is left empty.
  void apply(const Found& found, std::span<const std::shared_ptr<Storage>> outputs, interpret::Registers& registers,
             std::vector<Value>& made) const;
};

}  // namespace rush::convert
