#pragma once

#include <map>
#include <optional>
#include <string>

#include "compiler/capture/call_log.h"
#include "compiler/capture/effects.h"
#include "compiler/capture/emitter.h"
#include "compiler/capture/guards.h"
#include "compiler/capture/importer.h"
#include "compiler/capture/tape_capture.h"
#include "compiler/capture/value_guards.h"
#include "compiler/dataflow/dataflow.h"
#include "program/interpreter/interpreter.h"

namespace rush::compiler {

/// The nodes of a block from `begin` on, and the values that the interpreter holds as it reaches them.
struct Region {
  const ir::Block& block;
  size_t begin;
  const interpret::Registers& registers;
  const interpret::Site& site;
};

/// What the conversions of one model have in common.
struct Environment {
  const ops::OperatorTable& operators;
  ConstantPool& pool;
  const ir::Executor* home = nullptr;  ///< The modules of any other executor are left to run themselves.
};

/// Why a conversion stops short of its block's end, and where that reason arose.
struct Obstacle : PlanEnd {
  interpret::Site site;
};

/// Leaving a node to the interpreter is always right, so a conversion that covers no nodes guards only its obstacle.
struct Conversion {
  size_t end = 0;          ///< The first node that isn't covered.
  size_t plain_until = 0;  ///< No plan is worth looking for from `end` up to this node.
  std::optional<Obstacle> obstacle;
  Guards guards;
  Dataflow dataflow;
  size_t passes_done = 0;  ///< Over the dataflow. It is 0 unless that was resized.
  std::shared_ptr<const Origins> origins;
  Effects effects;
  std::optional<TapeEffects> tape;
  NodeHashes node_hashes;        ///< If the policy asks for them.
  std::shared_ptr<CallLog> log;  ///< Likewise, and if the calls tell all that the conversion did with sizes.

  bool has_failed() const { return obstacle && obstacle->cause == PlanEnd::Cause::Failure; }
};

/// The interpreter, run over symbolic tensors. All that a conversion knows lives in this object, and it changes
/// nothing that the model's code could see, so any number may run at once.
class Converter final : interpret::Interpreter, Recorder {
 public:
  /// Converts as many nodes of the region as one plan can cover, under the context's default dtype.
  static Conversion convert(const Environment& environment, const Region& region, FoldingPolicy policy = {});

 private:
  Converter(const Environment& environment, const Region& region, FoldingPolicy& policy);

  Conversion run(size_t end);
  void import_reads(const ir::Node& node);
  void bind_registers(size_t end);

  Value record(const ops::Operator& op, ops::Args args) override;
  void before_taping(const Tensor& x, Taping use) override { tape_.before_taping(x, use); }
  void before_evaluating(const Tensor& constant) override;
  Value emit(const ops::Operator& op, ops::Args args);
  Value edit(const ops::Operator& op, ops::Args args);

  Value call_operator(const ir::Node& node, CallArguments arguments) override;
  void after_node(const ir::Node& node, const interpret::Registers& registers) override;
  void inspect(std::span<const Value> values) override;
  Value constant(const Value& value) override { return importer_.from_code(value); }
  Value get_attr(const Value& object, const std::string& name) override;
  void set_attr(const Value& object, const std::string& name, Value value) override;
  Value call_foreign(nn::Module& module, std::string_view method, const Arguments& arguments) override;
  void begin_trip(int64_t trip, int64_t most_trips) override;

  const Region& region_;
  const FoldingPolicy& policy_;
  Importer importer_;
  Emitter emitter_;
  Exporter exporter_;
  TapeCapture tape_;
  ValueGuards value_guards_;
  NodeHashes node_hashes_;
  std::unique_ptr<CallLog> log_;
  interpret::Registers registers_;
  std::vector<bool> is_known_;        // By register: imported, or assigned by the region.
  std::map<Source, Value> assigned_;  // What the region has put in the slots of objects from outside.
  int64_t trips_ = 0;
};

}  // namespace rush::compiler
