#pragma once

#include <map>
#include <optional>
#include <unordered_map>
#include <unordered_set>

#include "compiler/capture/guards.h"

namespace rush::compiler {

/// Brings values from outside a region into its conversion, and guards each one. Scalars, modules and folded weights
/// come in as themselves. Anything else comes in as a *placeholder*: a symbolic tensor, a stand-in for a number that
/// keeps changing, or a container or an object of placeholders. A module isn't kept alive, since it owns the plans.
class Importer {
 public:
  explicit Importer(FoldingPolicy& policy);

  Value from_register(ir::Register r, const Value& value);
  Value from_module(const Value& module, size_t slot);
  /// For a module that is no Instance.
  Value from_layer(const nn::Module& layer, const std::string& name);
  /// For what the code holds: constants and default arguments.
  Value from_code(const Value& value);

  /// For an operator on numbers, some of which are placeholders. Each run makes the call before its first instruction.
  Value from_call(const std::string& name, std::span<const Value> arguments);

  /// Adds a call to the guards, and returns the number of its read. It must give the same number on each run, or any
  /// tensor. Nothing if it fails.
  std::optional<size_t> guard_call(Read call);

  /// Whether it is the placeholder of an int or a float.
  static bool is_scalar_input(const Value& value);
  bool has_scalar_inputs() const { return has_scalar_inputs_; }
  /// The read whose value `value` is the placeholder of.
  std::optional<size_t> read_behind(const Value& value) const;
  /// The real value that a read found.
  const Value& found(size_t read) const { return found_[read]; }
  /// Whether it is a placeholder, a container that came in as itself, or one that has been handed out.
  bool is_outside(const Value& value) const;
  /// Makes that hold of a container or an object that the region has made and handed out.
  void count_as_outside(const Value& value) { fixed_.insert(value.identity()); }

  /// The placeholders of the tensors, which are the dataflow's inputs.
  const std::vector<Tensor>& inputs() const { return inputs_; }
  std::optional<size_t> input_of(const Storage& storage) const;
  /// Notes a write to an input. Plans take inputs to be separate, so one that overlaps another ends the plan.
  void will_update(size_t input);
  /// Notes a write to a weight, which the policy then keeps from being folded.
  void will_update(const Storage& weight);
  /// Notes an edit of the placeholder of a list or a dict, before it is made.
  void will_edit(size_t read);
  /// Whether it had folded such a weight already, so that the conversion must begin again.
  bool has_folded_too_much() const { return has_folded_too_much_; }

  Guards& guards() { return guards_; }

 private:
  bool may_fold(const Tensor& x) const;
  bool is_fixed(const Value& value, int depth = 0) const;
  Value import(const Value& value, Read read, int depth);
  Value import_scalar(size_t read);
  Value import_tensor(const Tensor& tensor, size_t read);
  Value import_parts(const Value& whole, size_t read, int depth);
  Value take_as_fixed(const Value& value);
  void watch(const uint64_t& counter, std::shared_ptr<const void> owner, bool is_structural = false,
             const Storage* weight = nullptr);
  void require_separate(size_t a, size_t b) const;

  FoldingPolicy& policy_;
  bool has_folded_too_much_ = false;
  bool has_scalar_inputs_ = false;
  Guards guards_;
  std::vector<Value> found_;  // By read: the real value,
  std::vector<Value> given_;  // and what the conversion got for it.
  std::vector<Tensor> inputs_;
  std::unordered_map<const void*, size_t> read_of_real_;
  std::unordered_map<const void*, size_t> read_of_placeholder_;
  std::unordered_map<const Storage*, size_t> input_of_storage_;
  std::unordered_set<const void*> fixed_;
  std::unordered_set<const uint64_t*> counters_;
  std::map<Source, Value> state_;
};

}  // namespace rush::compiler
