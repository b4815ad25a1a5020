#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "compiler/capture/converter.h"
#include "compiler/resizing/replay.h"

namespace rush::compiler {

/// A conversion with a log, whose dataflow has been through the passes that outlast resizing.
using Sample = Conversion;

/// Gives a region's conversion for new sizes without running its code, from two conversions at other sizes. It guesses
/// nothing: a replay of the calls that saw a changing size must show that the code would take the same path again.
/// docs/architecture.md has the argument. It is immutable, so any number of threads may use it.
class Resizer {
 public:
  /// Null if the two differ in more than numbers.
  static std::shared_ptr<const Resizer> between(const Sample& earlier, const Sample& later);

  /// Nothing if the region has to be converted. `found` is for scratch.
  std::optional<Conversion> resize(const Environment& environment, const Region& region, Found& found) const;

 private:
  struct InstructionPattern {
    Instruction like;  // Without its arguments and results.
    std::vector<Pattern> args;
    std::vector<Pattern> results;
  };

  /// A pattern that isn't fixed, and its place among the guards' reads or the effects' values.
  struct Placed {
    size_t place;
    Pattern pattern;
  };

  Resizer(const Sample& earlier, const Sample& later);

  void generalise(const Guards& earlier, const Guards& later, Generaliser& generaliser);
  void generalise(const Effects& earlier, const Effects& later, Generaliser& generaliser);
  void generalise(const Dataflow& earlier, const Dataflow& later, Generaliser& generaliser);
  Dataflow instantiate_dataflow(Bindings& bindings) const;

  PatternTable table_;
  Replay replay_;
  Conversion like_;  // With no dataflow, and with guards that don't test the `reads_`.
  std::vector<std::pair<Placed, Read::Test>> reads_;
  std::vector<Placed> values_;
  std::vector<Pattern> inputs_;
  std::vector<InstructionPattern> instructions_;
  std::vector<int64_t> outputs_;
};

}  // namespace rush::compiler
