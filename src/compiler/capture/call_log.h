#pragma once

#include <vector>

#include "base/function_ref.h"
#include "ops/dispatch/operator.h"
#include "program/ir/graph.h"

namespace rush::compiler {

/// The calls of operators that one conversion made, from which a `Resizer` learns how it depends on sizes.
class CallLog {
 public:
  /// A call that reached the recorder. Lists and dicts are kept as they were at the time.
  struct Part {
    const ops::Operator* op;
    std::vector<Value> args;
    Value result;  ///< For an edit, that is paired with the edited container.
    bool reads_written;
  };

  /// The call that a node made, and those that its composite made in turn.
  struct Call {
    const ir::Node* node;
    std::vector<Value> args;
    Value result;
    bool grad_enabled;
    std::vector<Part> parts;
  };

  /// These two make the call with `run`. `reads_written` says that the conversion has written to one of the arguments.
  Value add_call(const ir::Node& node, ops::Args args, FunctionRef<Value()> run);
  Value add_part(const ops::Operator& op, ops::Args args, bool reads_written, FunctionRef<Value()> run);
  /// Notes that a write or a pass has read a constant's elements. No replay does that, so it must not depend on sizes.
  void add_evaluated(const Value& constant) { evaluated_.push_back(constant); }
  /// Whether the last part is a write.
  bool is_writing() const {
    return !calls_.empty() && !calls_.back().parts.empty() &&
           calls_.back().parts.back().op->kind == ops::Operator::Kind::Write;
  }
  void add_loop(int64_t most_trips) { loops_.push_back(most_trips); }

  /// False if it had to leave something out.
  bool is_whole() const { return is_whole_; }
  const std::vector<Call>& calls() const { return calls_; }
  const std::vector<Value>& evaluated() const { return evaluated_; }
  const std::vector<int64_t>& loops() const { return loops_; }

 private:
  Value copy_of(const Value& value, int depth = 0);
  std::vector<Value> copy_of(ops::Args args);

  std::vector<Call> calls_;
  std::vector<Value> evaluated_;
  std::vector<int64_t> loops_;
  int64_t items_ = 0;
  bool is_in_call_ = false;
  bool is_whole_ = true;
};

}  // namespace rush::compiler
