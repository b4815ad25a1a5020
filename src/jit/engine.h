#pragma once

#include <string>
#include <vector>

#include "archive/model_file.h"
#include "base/function_ref.h"
#include "base/thread_pool.h"
#include "interpret/interpreter.h"
#include "runtime/plan_cache.h"
#include "rushlight/jit/script_module.h"

namespace rush {

/// What the modules and methods of one loaded model share: its code, operators, threads and plans.
class Engine {
 public:
  /// Makes the model: reads a file, or builds what one would hold.
  using Source = FunctionRef<archive::ModelFile(const archive::Invoke&)>;

  Engine(Source source, const LoadOptions& options);
  static ScriptModule root_of(const std::shared_ptr<Engine>& engine);

  const archive::ModelFile& file() const { return file_; }
  const ops::OperatorTable& operators() const { return operators_; }
  int threads() const { return pool_.size(); }
  /// Null if the model isn't compiled.
  runtime::PlanCache* plans() { return compile_ ? &plans_ : nullptr; }

  /// Calls a function with one argument for each parameter, after `self`.
  Value run(const ir::Function& function, std::vector<Value> arguments);
  /// The same, in an interpreter of the caller's.
  Value run(interpret::Interpreter& interpreter, const ir::Function& function, std::vector<Value> arguments);

 private:
  void list_missing_operators(Error& error, const interpret::Trace& trace) const;

  bool compile_;
  bool winograd_;
  DType default_dtype_;
  ops::OperatorTable operators_;
  ThreadPool pool_;
  archive::ModelFile file_;
  runtime::PlanCache plans_;
};

/// The root module of a new engine.
ScriptModule make_module(Engine::Source source, const LoadOptions& options);

}  // namespace rush
