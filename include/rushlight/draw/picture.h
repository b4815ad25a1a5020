#pragma once

#include <optional>
#include <string>
#include <vector>

#include "rushlight/jit/script_module.h"

namespace rush::draw {

enum class Stage : uint8_t {
  Source,     ///< The operators that the model's code calls.
  Converted,  ///< The primitives that those come down to.
  Fused,      ///< The steps of its plans.
};

struct Options {
  std::string method = "forward";
  Stage stage = Stage::Source;
  /// A module this many levels down is one box. 0 opens them all.
  int depth = 0;
  /// The call to draw. By default, the model's own example. With neither, the source is drawn without shapes.
  std::optional<Arguments> example;
};

/// How tensors flow through one call of a model. Drawing changes neither the model nor the example.
class Picture {
 public:
  struct Node {
    enum class Kind : uint8_t { Input, Operator, Module, Output };

    Kind kind;
    std::string label;   ///< For an input or an output, its key, such as "batch['rgb']".
    std::string module;  ///< The dotted path of the module that it lies in.
    std::optional<TensorType> type;
    std::vector<size_t> inputs;
  };

  explicit Picture(const ScriptModule& model, const Options& options = {});

  const std::vector<Node>& nodes() const { return nodes_; }
  std::string dot() const;
  /// Runs Graphviz's `dot`, and says so if that is missing.
  std::string svg() const;
  /// Writes the format that the extension names: `.dot` or `.svg`.
  void save(const std::string& path) const;
  /// Adds an event file for TensorBoard's Graphs tab to the folder.
  void save_for_tensorboard(const std::string& folder) const;

 private:
  std::string title_;
  std::vector<Node> nodes_;
};

}  // namespace rush::draw
