#pragma once

#include <compare>
#include <optional>
#include <vector>

#include "program/interpreter/interpreter.h"

namespace rush::convert {

/// Where a value from outside a region starts: a register, or a state slot of `module`.
struct Source {
  const ir::Instance* module;
  size_t index;

  friend auto operator<=>(const Source&, const Source&) = default;
};

/// One value that a conversion read: how to find it again, and what has to hold of it.
struct Read {
  enum class From : uint8_t {
    Register,  ///< Number `index`.
    Part,      ///< Item, dict value or slot `index` of what the read `parent` found.
    Pinned,    ///< `pinned`, which the code or a module holds for good.
  };
  enum class Test : uint8_t {
    Equal,   ///< It is the scalar or the module `like`.
    Weight,  ///< It is the same view of the same weight as `like`.
    Input,   ///< It is a tensor of `like`'s type, and no weight.
    Shape,   ///< It is a container or an object with the length, keys or class of `like`.
    Repeat,  ///< It is what the read `earlier` found.
  };

  From from;
  size_t parent = 0;
  size_t index = 0;
  Value pinned;
  std::optional<Source> root;
  Test test = Test::Equal;
  size_t earlier = 0;
  Value like;
};

/// What the reads found, in their order.
using Found = std::vector<const Value*>;

/// Everything that a conversion relied on. Its plan may run exactly when all of it still holds.
struct Guards {
  /// The version counter of a weight, a module or a container that was taken as fixed.
  struct Watch {
    const uint64_t* counter;
    uint64_t version;
    bool is_structural;  ///< It follows a module, or whether a weight is trained. So it bears on where plans end.
  };

  /// A member of a built-in layer, which C++ can assign unseen.
  struct Pin {
    nn::Member member;
    Value like;
  };

  std::vector<Read> reads;
  std::vector<size_t> inputs;    ///< The read of each input of the dataflow.
  std::vector<size_t> written;   ///< The reads of inputs that are updated, which may overlap no other input.
  std::vector<size_t> distinct;  ///< Reads that found different things.
  std::vector<Watch> watches;
  std::vector<std::shared_ptr<const void>> watched;  ///< Keeps the counters alive, but no module.
  std::vector<Pin> pins;
  std::optional<bool> grad_enabled;

  /// Takes on what else a longer conversion relied on when it had to stop, so that the plan is made again once the
  /// obstacle may have gone. `reads` must be the first of that one's.
  void add_obstacle(const Guards& longer, bool with_reads);

  /// Whether nothing that was taken as fixed has changed. Nothing else may be asked unless it holds.
  bool is_current() const;
  /// Fetches the values in order, and returns the first read whose test fails, or null.
  const Read* fetch(const interpret::Registers& registers, Found& found) const;
  bool hold(const interpret::Registers& registers, Found& found) const;
};

/// The items of a tuple or a list, the values of a dict, or the slots of an object.
size_t part_count(const Value& whole);
const Value& part_of(const Value& whole, size_t index);

}  // namespace rush::convert
