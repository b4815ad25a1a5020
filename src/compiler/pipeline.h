#pragma once

#include <set>
#include <string>

#include "compiler/backend.h"
#include "compiler/dataflow/kept.h"

namespace rush::compiler {

/// Switches for finding a fault in the compiler.
struct Diagnostics {
  bool verify = false;  ///< Verifies each dataflow after capture and after each pass.
  bool print = false;   ///< Prints each graph, dataflow and set of guards on stderr.
  bool resizes = true;  ///< If not, each new shape is converted afresh.
  std::set<std::string, std::less<>> disabled_passes;

  /// Reads the variable RUSHLIGHT_COMPILER, a list such as "verify,print,no-fuse_epilogues".
  static Diagnostics from_environment(const Target& target);
};

/// A dataflow, and how many of the pipeline's passes it has been through.
struct Progress {
  Dataflow dataflow;
  size_t passes_done = 0;
  std::vector<Value> evaluated;  ///< The constants whose elements those have read.
};

/// Takes a captured dataflow to an executable. For a device with memory of its own, that is one in parts.
class Pipeline {
 public:
  Pipeline(const Target& target, const Diagnostics& diagnostics, ConstantPool& pool, PlanConstants& constants)
      : target_(target), diagnostics_(diagnostics), pool_(pool), constants_(constants) {}

  /// `resizable`, if not null, receives the furthest that it got with only passes that outlast resizing.
  std::unique_ptr<Executable> compile(Progress progress, Kept& kept, Progress* resizable) const;

 private:
  void run(const Pass& pass, Dataflow& dataflow, std::vector<Value>* evaluated = nullptr) const;
  std::unique_ptr<Executable> lower(const Backend& backend, Dataflow dataflow) const;

  const Target& target_;
  const Diagnostics& diagnostics_;
  ConstantPool& pool_;
  PlanConstants& constants_;
};

}  // namespace rush::compiler
