#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "compiler/capture/emitter.h"

namespace rush::compiler {

/// Turns a read of integers that come straight from the inputs, such as `int(batch.max())`, into a guard. Each run
/// makes those few calls before the plan's first instruction, and the number is built in.
///
/// Force fields do that between their energy and its gradient, where the end of a plan would cut the tape in two.
class ValueGuards {
 public:
  ValueGuards(Importer& importer, const Emitter& emitter) : importer_(importer), emitter_(emitter) {}

  /// Hears of a call that drew no random numbers.
  void note(const std::string& name, CallArguments arguments, const Value& result);
  /// The result of the call, if it is such a read.
  std::optional<Value> read(const std::string& name, CallArguments arguments);

 private:
  struct Call {
    std::string name;
    std::vector<Value> arguments;
    std::vector<std::string> keywords;
    Value result;  // Held so that its address isn't used again.
    int count;     // Of the calls that it takes, with this one.
  };

  std::optional<int> calls_behind(const Value& value) const;
  std::optional<size_t> guard(const Call& call);

  Importer& importer_;
  const Emitter& emitter_;
  std::unordered_map<const void*, Call> calls_;  // By the identity of the result.
};

}  // namespace rush::compiler
