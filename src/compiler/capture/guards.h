#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/function_ref.h"
#include "compiler/capture/folding_policy.h"
#include "compiler/capture/plan_end.h"
#include "core/overlap.h"
#include "program/interpreter/interpreter.h"

namespace rush::compiler {

/// What a tensor has to do with gradients.
enum class Tracking : uint8_t { None, Leaf, Computed };

inline Tracking tracking_of(const Tensor& x) {
  return !x.requires_grad() ? Tracking::None : x.is_leaf() ? Tracking::Leaf : Tracking::Computed;
}

/// One value that a conversion read: how to find it again, and what has to hold of it.
struct Read {
  enum class From : uint8_t {
    Source,  ///< `root` itself.
    Part,    ///< Item, dict value or slot `index` of what the read `parent` found.
    Code,    ///< `constant`, which the code or a built-in layer holds.
    Call,    ///< The result of the operator that `constant` names, for `operands`. It has no effects.
  };
  enum class Test : uint8_t {
    Equal,      ///< It is the scalar or the module `like`.
    Scalar,     ///< It is an int or a float, as `like` is.
    Weight,     ///< It is the same view of the same weight as `like`.
    Input,      ///< It is a tensor of `like`'s type, and not one that a plan would usually fold.
    AnyInput,   ///< It is a tensor of `like`'s type.
    Structure,  ///< It is a container or an object with the length, keys or class of `like`.
    Repeat,     ///< It is what the read `earlier` found.
    None,       ///< It may be anything.
  };

  /// What an earlier read found, or else `value`.
  struct Operand {
    std::optional<size_t> read;
    Value value;
  };

  From from;
  size_t parent = 0;
  size_t index = 0;
  Value constant;
  std::vector<Operand> operands;
  std::vector<std::string> keywords;
  const ops::Operator* overload = nullptr;  ///< If set, it takes the operands just as they are.
  std::optional<Source> root;
  Test test = Test::None;
  size_t earlier = 0;
  Value like;
  Tracking tracking = Tracking::None;  ///< A tensor must have this too.
};

/// What the reads found, in their order.
struct Found : std::vector<const Value*> {
  void start(size_t call_count) {
    clear();
    computed.clear();
    computed.reserve(call_count);
  }

  std::vector<Value> computed;        ///< Holds the results of calls.
  std::vector<Footprint> footprints;  ///< Of the inputs, while they are tested for overlaps.
};

/// Makes the call of a read that is one. `found` gives what an earlier read found.
Value make_call(const Read& read, FunctionRef<const Value&(size_t)> found);

/// Everything that a conversion relied on. Its plan may run exactly when all of it still holds.
struct Guards {
  /// The version counter of a weight, a module or a container that was taken as fixed.
  struct Watch {
    const uint64_t* counter;
    uint64_t version;
    const Storage* weight;  ///< Null unless it counts the versions of that.
    bool is_structural;     ///< It follows a module, or whether a weight is trained. So it bears on where plans end.
  };

  /// A member of a built-in layer. C++ can assign to that without advancing any counter.
  struct Setting {
    nn::Member member;
    Value like;
  };

  /// An input that the plan updates.
  struct Written {
    size_t read;
    const Storage* storage;  ///< The one that the conversion found there.
  };

  std::vector<Read> reads;
  std::vector<size_t> inputs;     ///< The read of each input of the dataflow.
  std::vector<Written> written;   ///< None may overlap another input, or be a weight that the plan folded.
  std::vector<size_t> edited;     ///< Containers that the plan changes. None may be one that it took as fixed.
  std::vector<size_t> untouched;  ///< Tensors that gradients have never concerned, and so have no `grad()`.
  std::vector<size_t> unwatched;  ///< Tensors that have no hook and don't retain their gradient.
  std::vector<size_t> distinct;   ///< Reads that found different things.
  /// Reads that a plan could be more specialised for: weights and scalars that are inputs, and what its obstacle read.
  std::vector<size_t> unspecialised;
  std::vector<Watch> watches;
  std::vector<std::shared_ptr<const void>> watched;  ///< Keeps the counters alive, but no module.
  std::vector<Setting> settings;
  std::optional<bool> grad_enabled;
  size_t call_count = 0;  ///< At least as many as the reads that are calls.

  /// Takes on what a longer conversion had read when it met an obstacle, so that the plan is made again where that may
  /// have gone. `reads` must be the first of that one's.
  void add_obstacle(const Guards& longer, PlanEnd::Cause cause);

  /// Whether nothing that was taken as fixed has changed. Nothing else may be asked unless it holds.
  bool is_current() const;
  /// The part of that which may be asked while another thread edits the modules, since it reads only counters.
  bool versions_hold() const;
  /// Fetches the values in order, up to and including the first whose test fails. Returns that read, or null.
  const Read* fetch(const interpret::Registers& registers, Found& found) const;
  /// Whether it is current, and all the rest holds.
  bool hold(const interpret::Registers& registers, Found& found) const;

  /// A hash of what the unspecialised reads found. It is 0 if they found nothing to specialise for.
  uint64_t fingerprint(const Found& found) const;

 private:
  const Read* fetch_until(size_t end, const interpret::Registers& registers, Found& found) const;
};

/// Adds to a hash what a plan would build in of a value, other than its weights and modules.
uint64_t add_shapes_and_numbers(uint64_t hash, const Value& value, int depth = 0);

/// One guard a line.
std::string to_string(const Guards& guards);

/// For scalars and modules. It is stricter than `==`: 1, 1.0 and True differ, as do the two zeros, and a NaN is itself.
bool identical(const Value& a, const Value& b);
/// Whether two containers or objects differ only in their parts.
bool same_structure(const Value& a, const Value& b);

/// The items of a tuple or a list, the values of a dict, or the slots of an object.
size_t part_count(const Value& whole);
const Value& part_of(const Value& whole, size_t index);

}  // namespace rush::compiler
