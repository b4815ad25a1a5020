#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "program/ir/instance.h"

namespace rush::archive::exported {

/// An input of the graph that is an attribute of the module.
struct LiftedTensor {
  std::string path;
  ir::Field::Role role;
  bool is_persistent = true;  ///< False for a buffer that state dicts leave out.
};

/// Nothing if the InputSpec is that of an argument or a token.
std::optional<LiftedTensor> lifted_tensor(const Value& input_spec);

/// The names in a dotted path.
std::vector<std::string> split_path(std::string_view path);

/// Rebuilds the modules that export flattened, to hold the `tensors`. Only the root has a method, `forward`.
std::shared_ptr<ir::Instance> build_module_tree(const Value& graph_module, const Dict& tensors,
                                                const ir::Function& forward);

/// The qualified name of the exported module's class.
std::string root_class_name(const Value& graph_module);

}  // namespace rush::archive::exported
