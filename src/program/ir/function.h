#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/mutex.h"
#include "program/ir/graph.h"
#include "rushlight/core/signature.h"

namespace rush::scripting {
class Library;
class SourceWriter;
struct Definition;
struct Stmt;
}  // namespace rush::scripting

namespace rush::ir {

/// A function or a method. Its graph is built on first use, so code that never runs costs little and can't fail.
class Function {
 public:
  /// `qualified_name` is for messages, as in "ResNet.forward". A method's `signature` leaves out `self`, which is
  /// its graph's first parameter.
  Function(std::string qualified_name, std::string file, Signature signature, std::function<Graph()> lower);

  const std::string& qualified_name() const { return qualified_name_; }
  const std::string& file() const { return file_; }
  const Signature& signature() const { return signature_; }

  /// Any thread may ask.
  const Graph& graph() const;

  /// Where its text is, if it has any. Such a function is saved as that text, and any other is printed from its graph.
  struct Source {
    /// An expression in the text that is saved as another.
    struct Replacement {
      std::string_view span;
      std::function<std::string(scripting::SourceWriter&)> spell;
    };

    scripting::Library* library = nullptr;
    const scripting::Definition* owner = nullptr;
    const scripting::Stmt* def = nullptr;
    std::vector<Replacement> replacements;
  };
  Source source;

 private:
  std::string qualified_name_;
  std::string file_;
  Signature signature_;
  std::function<Graph()> lower_;
  mutable Mutex lowering_;
  mutable std::atomic<bool> lowered_{false};
  mutable Graph graph_;
};

}  // namespace rush::ir
