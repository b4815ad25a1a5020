#pragma once

#include <string>
#include <vector>

#include "base/budget.h"
#include "base/function_ref.h"
#include "compiler/cache/plan_cache.h"
#include "engine/precompile.h"
#include "program/interpreter/interpreter.h"
#include "program/ir/model_file.h"
#include "rushlight/base/settings.h"
#include "rushlight/jit/script_module.h"

namespace rush {

/// What the modules and methods of one loaded model share: its code, operators, options and plans.
class Engine final : public ir::Executor {
 public:
  /// Makes the model: reads a file, or builds what one would hold.
  using Source = FunctionRef<archive::ModelFile(const archive::Invoke&)>;

  explicit Engine(const LoadOptions& options);
  /// The root module of a new engine.
  static ScriptModule make_module(Source source, const LoadOptions& options);
  static Engine& of(const ir::Instance& module) { return static_cast<Engine&>(*module.executor); }

  /// Its root is null: modules own their engine, and not the other way round.
  const archive::ModelFile& file() const { return file_; }
  /// Whether the module is the file's root, or a clone of that.
  bool is_root(const ir::Instance& module) const { return module.class_name() == root_class_; }
  const LoadOptions& options() const { return options_; }
  const ops::OperatorTable& operators() const { return operators_; }
  int threads() const { return options_.follow_num_threads ? get_num_threads() : target_.threads; }
  bool is_realtime() const { return options_.realtime; }
  /// Null if the model isn't compiled.
  compiler::PlanCache* plans() { return plans_.get(); }
  /// What a call of one of the module's methods is compiled for. `module` may be null.
  compiler::Target target(const ir::Instance* module) const;
  /// The device that the model was loaded for.
  const Device& first_device() const { return first_device_; }

  /// Makes the plans of a call ahead of time, and changes nothing else. `arguments` starts with the module.
  void compile(const ir::Function& method, const Values& arguments);

  Value call(ir::Instance& self, std::string_view method, const Arguments& arguments) override;
  const ir::Function& adopt(std::shared_ptr<const ir::Function> function) override;

  /// Calls a function with one argument for each parameter, after `self`. It may compute its result in the tensors of
  /// `outputs`.
  Value run(const ir::Function& function, Values arguments, const Value* outputs = nullptr);
  /// The same, in an interpreter of the caller's.
  Value run(interpret::Interpreter& interpreter, const ir::Function& function, Values arguments);

 private:
  void list_missing_operators(Error& error, const nn::Module& root, const interpret::Trace& trace) const;

  compiler::Target target_;  // With the CPU as its back end.
  Device first_device_;
  LoadOptions options_;
  std::shared_ptr<Budget> budget_;
  ops::OperatorTable operators_;
  archive::ModelFile file_;
  std::string root_class_;  // Empty while the model is being loaded.
  std::vector<std::shared_ptr<const ir::Function>> adopted_;
  std::shared_ptr<compiler::PlanCache> plans_;  // The budget refers to it too.
  CompiledCalls compiled_calls_;
};

/// The error for an unknown name lists the methods that there are.
const ir::Function& method_named(const ir::Instance& module, std::string_view name);

}  // namespace rush
