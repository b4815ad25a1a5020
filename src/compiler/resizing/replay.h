#pragma once

#include <vector>

#include "compiler/capture/call_log.h"
#include "compiler/resizing/bindings.h"
#include "compiler/resizing/generaliser.h"
#include "ops/dispatch/table.h"

namespace rush::compiler {

/// The calls in which two logs differ. Of calls that are alike, such as those of a model's layers, it keeps only the
/// first: an operator sees no more than its arguments' types, so it would do the same for all of them.
class Replay {
 public:
  Replay() = default;
  /// Throws `Mismatch` unless the two conversions took the same path.
  Replay(const CallLog& earlier, const CallLog& later, Generaliser& generaliser, const PatternTable& table);

  /// Makes the calls again, given the bindings of the inputs, and so binds the other variables. It throws `Mismatch` as
  /// soon as an operator does anything else than before, and an Error if one fails.
  void run(const ops::OperatorTable& operators, ConstantPool& pool, Bindings& bindings) const;

 private:
  class Checker;

  struct Part {
    const ops::Operator* op;
    std::vector<Pattern> args;
    Pattern result;
    bool is_derived;  // Its results are constants that follow from its arguments as they stand.
  };

  struct Call {
    const ir::Node* node;
    std::vector<Pattern> args;
    Pattern result;
    bool grad_enabled;
    std::vector<Part> parts;
    bool reads_values = false;
  };

  static Call generalise(const CallLog::Call& earlier, const CallLog::Call& later, Generaliser& generaliser);
  static std::string key_of(const Call& call, const PatternTable& table);

  std::vector<Call> calls_;
};

}  // namespace rush::compiler
