#pragma once

#include <optional>
#include <span>
#include <vector>

#include "core/binding.h"
#include "ops/dispatch/table.h"
#include "program/interpreter/trace.h"
#include "program/ir/graph.h"

namespace rush::interpret {

/// The values of one call, by register.
using Registers = Values;

/// Runs stretches of a block in the interpreter's stead.
class RegionRunner {
 public:
  struct Progress {
    size_t next;             ///< The first node that hasn't run. The interpreter executes it, and asks again.
    size_t plain_until = 0;  ///< The nodes before this one are to be interpreted, with all that they call.
  };

  /// Runs as many nodes from `begin` on as it can, and leaves the registers as the interpreter would. If it throws,
  /// `trace` says where.
  virtual Progress run(const ir::Block& block, size_t begin, Registers& registers, Trace& trace) = 0;

 protected:
  ~RegionRunner() = default;
};

/// The one evaluator of graphs. It serves one call on one thread. A conversion runs it over symbolic tensors, and
/// overrides the few places where it touches anything that outlives the call.
class Interpreter {
 public:
  /// The modules of an executor other than `home` are left to run themselves.
  explicit Interpreter(const ops::OperatorTable& operators, const ir::Executor* home = nullptr,
                       RegionRunner* runner = nullptr)
      : operators_(operators), home_(home), runner_(runner) {}
  virtual ~Interpreter() = default;

  /// Takes one argument for each parameter, after `self` if it is a method.
  Value call(const ir::Function& function, Values arguments);

  /// The calls in progress. After an error they are left as they were.
  const Trace& trace() const { return trace_; }

 protected:
  void use_runner(RegionRunner& runner) { runner_ = &runner; }

  /// Runs one node of the innermost call, and drops the values that are no longer needed.
  void execute(const ir::Node& node, Registers& registers);

  virtual Value call_operator(const ir::Node& node, CallArguments arguments);
  virtual Value constant(const Value& value) { return value; }
  virtual Value get_attr(const Value& object, const std::string& name);
  virtual void set_attr(const Value& object, const std::string& name, Value value);
  /// Calls a module that has hooks, is hand-written, or belongs to another model.
  virtual Value call_foreign(nn::Module& module, std::string_view method, const Arguments& arguments);
  /// Comes before the interpreter itself looks at these values, or puts them in a container.
  virtual void inspect(std::span<const Value> /*values*/) {}
  virtual void begin_trip(int64_t /*trip*/, int64_t /*most_trips*/) {}

  /// Called only if `hears_of_nodes_` is set. The node's inputs and outputs are both in the registers.
  virtual void after_node(const ir::Node& /*node*/, const Registers& /*registers*/) {}

  Trace trace_;
  bool hears_of_nodes_ = false;

 private:
  using Args = ops::Args;

  Value run_function(const ir::Function& function, Registers& registers);
  Value evaluate(const ir::Node& node, const Registers& registers);
  Value evaluate_operator(const ir::Node& node, Args inputs);
  Value read_attribute(const ir::Node& node, const Value& object);
  Value invoke(const ir::Function& function, Args inputs, size_t receivers, const ir::Node& node);
  const ir::Function* own_method(const Value& object, std::string_view name) const;
  Value call_method(std::string_view name, Args inputs, const ir::Node& node);
  void run_block(const ir::Block& block, Registers& registers);
  void run_branch(const ir::Node& node, const ir::Block& branch, Registers& registers);
  void run_loop(const ir::Node& node, Registers& registers);
  void run_with(const ir::Node& node, Registers& registers);
  Value sort_objects(const ir::Node& node, Args inputs);

  const ops::OperatorTable& operators_;
  const ir::Executor* home_;
  RegionRunner* runner_;
  std::optional<DType> autocast_;  // Inside `with torch.autocast("cpu")`, the dtype in which products are computed.
};

}  // namespace rush::interpret
