#pragma once

#include <map>
#include <set>
#include <string>

#include "compiler/capture/effects.h"
#include "compiler/capture/emitter.h"
#include "compiler/capture/guards.h"
#include "compiler/capture/importer.h"
#include "compiler/dataflow/dataflow.h"
#include "program/interpreter/interpreter.h"

namespace rush::convert {

/// A run of nodes to convert, and the values that the interpreter holds as it reaches them.
struct Region {
  const ir::Block& block;
  size_t begin;
  const interpret::Registers& registers;
  interpret::Site site;
  const std::set<Source>& restless;  ///< Values that have changed too often to be worth a plan each.
  const ir::Executor* home = nullptr;
};

/// Leaving a node to the interpreter is always right, so one that covers no nodes guards only its obstacle.
struct Conversion {
  size_t end = 0;  ///< The first node that isn't covered.
  /// Converting the node `end` threw an error, which interpreting it will report in its proper order.
  bool failed = false;
  bool needs_gradients = false;  ///< The node `end` does.
  std::string reason;            ///< Why it stops short of the block's end, if it does.
  interpret::Site obstacle{};    ///< Where that reason arose.
  Guards guards;
  Dataflow dataflow;
  Effects effects;
};

/// The interpreter, run over symbolic tensors. All that a conversion knows lives in this object, and it changes
/// nothing that the model's code could see, so any number may run at once.
class Converter final : interpret::Interpreter {
 public:
  /// Converts as many nodes of the region as one plan can cover, under the context's default dtype.
  static Conversion convert(const ops::OperatorTable& operators, const Region& region);

 private:
  struct Assigned {
    Value object;
    size_t slot;
    Value value;
  };

  Converter(const ops::OperatorTable& operators, const Region& region);

  Conversion run(size_t end);
  void import_reads(const ir::Node& node);
  Effects effects_until(size_t end);
  size_t recipe_for(const Value& value, Effects& effects, int depth);

  Value constant(const Value& value) override { return importer_.from_code(value); }
  Value get_attr(const Value& object, const std::string& name) override;
  void set_attr(const Value& object, const std::string& name, Value value) override;
  Value call_foreign(nn::Module& module, std::string_view method, const Arguments& arguments) override;
  void begin_trip(int64_t trip, int64_t most_trips) override;

  const Region& region_;
  Importer importer_;
  Emitter emitter_;
  interpret::Registers registers_;
  std::vector<bool> in_hand_;         // By register: imported, or assigned by the region.
  std::map<Source, size_t> overlay_;  // Positions in `assigned_`.
  std::vector<Assigned> assigned_;    // To attributes of objects from outside.
  std::unordered_map<const void*, size_t> recipe_of_;
  int64_t trips_ = 0;
};

}  // namespace rush::convert
