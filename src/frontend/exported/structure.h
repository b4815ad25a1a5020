#pragma once

#include <memory>
#include <string>
#include <vector>

#include "program/source/builder.h"
#include "rushlight/core/type.h"

namespace rush::archive::exported {

/// One of the tensors or scalars in a call's arguments.
struct Leaf {
  std::string path;          ///< As Python reaches it, such as "batch['rgb']".
  std::vector<Value> steps;  ///< The same as names, keys and positions.
  ir::Register value;
};

/// How a graph's flat inputs or outputs nest, which PyTorch calls a tree spec. A dataclass or a model's own output
/// class is a dict of its fields.
struct Structure {
  enum class Kind : uint8_t { Leaf, Tuple, List, Dict };

  Kind kind = Kind::Leaf;
  std::vector<Structure> children;
  std::vector<Value> keys;                  ///< Of a dict.
  std::shared_ptr<const TupleNames> names;  ///< Of a named tuple.
  Type type;                                ///< Worked out by `set_types`.

  /// Reads the root module's "in_spec" or "out_spec".
  static Structure of_root(const Value& graph_module, std::string_view spec);

  // `next_leaf` is asked for each leaf in order.
  const Type& set_types(FunctionRef<Type()> next_leaf);
  ir::Register assemble(scripting::Builder& builder, FunctionRef<ir::Register()> next_leaf) const;

  /// Takes `whole` apart, with nodes that fail if it has another structure.
  void flatten(scripting::Builder& builder, const Leaf& whole, std::vector<Leaf>& leaves) const;
};

}  // namespace rush::archive::exported
