#pragma once

#include <atomic>
#include <functional>
#include <memory_resource>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/mutex.h"
#include "core/binding.h"
#include "ops/dispatch/operator.h"

namespace rush::ops {

template <typename Overload>
struct Match;

/// Operators by name. A table may lie over another, whose operators it can replace. Once filled, any thread may use it.
class OperatorTable {
 public:
  explicit OperatorTable(const OperatorTable* base = nullptr) : base_(base) {}

  static const OperatorTable& builtin();

  /// Overloads are tried in the order of adding.
  void add(Operator op);
  /// The same for one that is made when its name is first used, since reading every schema would take milliseconds.
  void add(std::string_view name, std::function<Operator()> make);
  /// Gives the overloads that `original` has so far a second name.
  void alias(std::string_view name, std::string_view original);

  /// Whether `call` knows the name, as itself or as a derived form.
  bool has(std::string_view name) const;
  std::vector<std::string> schemas() const;

  /// Chooses an overload, binds the arguments by its schema and dispatches it. `add_`, `__iand__`, `add(out=)` and
  /// `view_copy` are derived from `add`, `__and__`, `add` and `view` unless they are defined.
  Value call(std::string_view name, CallArguments arguments) const;

  /// The overload that takes the arguments, which `bound` receives in its order. Null if there is none.
  const Operator* resolve(std::string_view name, CallArguments arguments, std::vector<Value>& bound) const;

 private:
  /// Those of one name.
  class Overloads {
   public:
    explicit Overloads(std::pmr::memory_resource& memory) : makers(&memory) {}

    std::pmr::vector<std::function<Operator()>> makers;
    const std::vector<Operator>& get() const;

   private:
    mutable Mutex making_;
    mutable std::atomic<bool> is_made_{false};
    mutable std::vector<Operator> made_;
  };

  /// Names differ in their lengths or near their ends, and every call hashes one.
  struct NameHash {
    size_t operator()(std::string_view name) const noexcept;
  };

  bool defines(std::string_view name) const;
  Match<Operator> choose(std::string_view name, CallArguments arguments) const;
  Value call_derived(std::string_view name, CallArguments arguments) const;
  [[noreturn]] void refuse(std::string_view name, CallArguments arguments) const;

  const OperatorTable* base_;
  // Every process fills the built-in table before its first call, and that would otherwise be mostly `malloc`.
  std::pmr::monotonic_buffer_resource memory_;
  std::pmr::unordered_map<std::string_view, Overloads, NameHash> overloads_{&memory_};
};

}  // namespace rush::ops
